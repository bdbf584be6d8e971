// Polling that never gets in the reader's way, and times that keep themselves current.
(() => {
  let clockError = 0;
  let pointerIsDown = false;
  let restore = () => {};

  function span(seconds) {
    const [d, h, m, s] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
    return d ? [`${d}d`, `${h}h`] : h ? [`${h}h`, `${m}m`] : m ? [`${m}m`, `${s}s`] : [`${s}s`];
  }

  const WORDINGS = {
    ago: (at, seconds) => (seconds < 2 ? "just now" : `${span(seconds)[0]} ago`),
    since: (at, seconds) => span(seconds).join(" "),
    clock: (at) => at.toLocaleTimeString([], { hour: "numeric", minute: "2-digit" }),
    day: (at) => at.toLocaleDateString([], { month: "short", day: "numeric" }),
  };

  function tick() {
    for (const time of document.querySelectorAll("time[data-as]")) {
      const at = new Date(time.dateTime);
      const words = WORDINGS[time.dataset.as](at, Math.max(0, (Date.now() - clockError - at) / 1000));
      if (time.textContent !== words) time.textContent = words;
      time.title ||= at.toLocaleString();
    }
  }

  function isInUse(region) {
    const selection = getSelection();
    return (
      pointerIsDown ||
      region.querySelector('dialog[open], textarea:focus, [data-station][aria-pressed="true"]') ||
      (!selection.isCollapsed && region.contains(selection.anchorNode))
    );
  }

  // What the reader has scrolled to, opened and focused, which new HTML would lose.
  function remember(region) {
    const find = (selector) => [...region.querySelectorAll(selector)];
    const scrolled = find("[data-keeps-scroll]").map((one) => [one.id, one.scrollLeft, one.scrollTop]);
    const opened = find("details[id][open]").map((one) => one.id);
    const seen = new Set(find("[data-entry]").map((one) => one.dataset.entry));
    const focused = region.querySelector("a:focus, button:focus, summary:focus");
    const alike = () => find(focused.tagName).filter((one) => one.href === focused.href);
    const place = focused && alike().indexOf(focused);
    return () => {
      scrolled.forEach(([id, left, top]) => document.getElementById(id)?.scrollTo(left, top));
      opened.forEach((id) => document.getElementById(id)?.setAttribute("open", ""));
      find("[data-entry]").forEach((one) => one.classList.toggle("fresh", !seen.has(one.dataset.entry)));
      // htmx refocuses what has an id. A button without one might now be another card's.
      if (focused && !focused.id && !focused.matches("button")) alike()[place]?.focus({ preventScroll: true });
    };
  }

  const isPoll = (event) => event.detail.requestConfig.elt.matches("[data-stamp]");

  document.addEventListener("htmx:configRequest", (event) => {
    const { elt, headers } = event.detail;
    if (elt.matches("[data-stamp]")) headers["X-Stamp"] = elt.dataset.stamp;
    // The pulse goes on in a hidden tab, since that is when a notification helps.
    const isWanted = elt.id === "pulse" && (localStorage.notify || localStorage.sound);
    if (document.hidden && !isWanted && elt.matches('[data-stamp], [hx-trigger^="every"]')) event.preventDefault();
  });

  document.addEventListener("htmx:beforeSwap", (event) => {
    const { target, xhr } = event.detail;
    if (!isPoll(event)) return;
    if (xhr.status === 404) location.reload();
    if (xhr.status !== 200) return;
    if (target.id === "live" && isInUse(target)) {
      event.detail.shouldSwap = false;
      return;
    }
    target.dataset.stamp = xhr.getResponseHeader("X-Stamp");
    restore = remember(target);
  });

  document.addEventListener("htmx:afterSwap", (event) => {
    if (event.target.matches("[data-stamp]")) restore();
    tick();
  });

  document.addEventListener("htmx:afterRequest", (event) => {
    const { status } = event.detail.xhr;
    document.getElementById("offline").hidden = status > 0 && status < 500;
  });

  document.addEventListener("pointerdown", () => (pointerIsDown = true));
  for (const type of ["pointerup", "pointercancel", "contextmenu"]) {
    document.addEventListener(type, () => (pointerIsDown = false));
  }

  document.addEventListener("DOMContentLoaded", () => {
    // Ages are by the server's clock. A page that came back from the history has an old reading of it.
    const error = Date.now() - document.querySelector("[data-now]")?.dataset.now * 1000;
    const isFresh = performance.getEntriesByType("navigation")[0]?.type !== "back_forward";
    clockError = isFresh && Math.abs(error) > 5000 ? error : 0;
    tick();
    setInterval(tick, 1000);
  });
})();
