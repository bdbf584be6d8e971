// Polling that never gets in the reader's way, and times that keep themselves current.
(() => {
  let clockError = 0;
  let pointerIsDown = false;

  function span(seconds) {
    const [d, h, m, s] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
    return d ? [`${d}d`, `${h}h`] : h ? [`${h}h`, `${m}m`] : m ? [`${m}m`, `${s}s`] : [`${s}s`];
  }

  const WORDINGS = {
    ago: (at, seconds) => (seconds < 2 ? "just now" : `${span(seconds)[0]} ago`),
    since: (at, seconds) => span(seconds).join(" "),
    clock: (at) => at.toLocaleTimeString([], { hour: "numeric", minute: "2-digit" }),
    moment: (at) => at.toLocaleString([], { weekday: "short", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" }),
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
      region.querySelector('dialog[open], [data-project][aria-pressed="true"]') ||
      (!selection.isCollapsed && region.contains(selection.anchorNode))
    );
  }

  // Changes the page in place, so that what is focused, scrolled, unfolded or typed stays so.
  function patch(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.data !== fresh.data) old.data = fresh.data;
    } else if (!old.matches("[hx-preserve], textarea")) {
      for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
        if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
        if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
        else old.removeAttribute(name);
      }
      patchChildren(old, fresh);
    }
  }

  // A node stands for the next old one with its tag and id. Those that stay are not moved, which would blur them.
  function patchChildren(parent, fresh) {
    const kind = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
    const unused = new Map();
    for (const node of parent.childNodes) {
      // White space is left out: matching it would move the elements around it.
      if (node.nodeType === Node.TEXT_NODE && parent.childElementCount && !node.data.trim()) continue;
      unused.set(kind(node), [...(unused.get(kind(node)) ?? []), node]);
    }
    const wanted = [...fresh.childNodes].map((node) => {
      const isSpace = node.nodeType === Node.TEXT_NODE && !node.data.trim();
      const old = !isSpace && unused.get(kind(node))?.shift();
      if (old) patch(old, node);
      else if (node.matches?.(".timeline li")) node.classList.add("fresh");
      return old || node;
    });
    const staying = new Set(wanted);
    [...parent.childNodes].forEach((node) => staying.has(node) || node.remove());
    wanted.forEach((node, at) => parent.childNodes[at] === node || parent.insertBefore(node, parent.childNodes[at] ?? null));
  }

  function redraw(region, html) {
    const focused = document.activeElement;
    const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content;
    // A box must not vanish while it is being typed in. Sending it then says what has happened.
    const isTyping = focused.matches(".composer textarea") && focused.value;
    if (isTyping && !fresh.querySelector(`[data-draft="${focused.dataset.draft}"]`)) return;
    patchChildren(region, fresh);
    // A card that has moved to another column is a new element with the same id.
    if (document.activeElement !== focused) document.getElementById(focused.id)?.focus({ preventScroll: true });
    [...region.children].forEach((child) => htmx.process(child));
    document.dispatchEvent(new Event("redrawn"));
    tick();
  }

  const isPoll = (event) => event.detail.requestConfig.elt.matches("[data-stamp]");

  document.addEventListener("htmx:configRequest", (event) => {
    const { elt, headers } = event.detail;
    // A poll can end in a reload, which would take away a secret that is shown only once.
    if (document.querySelector("[data-reload-to]")) event.preventDefault();
    headers["X-Workspace"] = document.querySelector("[data-drawn-for]").dataset.drawnFor;
    if (elt.matches("[data-stamp]")) headers["X-Stamp"] = elt.dataset.stamp;
    // The sidebar's poll goes on in a hidden tab, since that is when a notification helps.
    const isWanted = elt.id === "news-poll" && (localStorage.notify || localStorage.sound);
    if (document.hidden && !isWanted && elt.matches('[data-stamp], [hx-trigger^="every"]')) event.preventDefault();
  });

  document.addEventListener("htmx:beforeSwap", (event) => {
    const { target, xhr } = event.detail;
    if (!isPoll(event)) return;
    if (xhr.status === 404) location.reload();
    if (xhr.status !== 200) return;
    const isPage = target.id === "live";
    event.detail.shouldSwap = !isPage;
    if (isPage && isInUse(target)) return;
    target.dataset.stamp = xhr.getResponseHeader("X-Stamp");
    if (isPage) redraw(target, xhr.responseText);
  });

  document.addEventListener("htmx:afterSwap", tick);

  document.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
    const isDown = xhr.status === 0 || xhr.status >= 500;
    const textContent = `${xhr.getResponseHeader("X-Failure") ?? "No answer"}. Reconnecting…`;
    Object.assign(document.getElementById("offline"), { hidden: !isDown, textContent });
    document.body.classList.toggle("offline", isDown);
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
