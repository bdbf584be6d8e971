// Typed text outlives a reload, a refusal and a new login. It is kept in this tab until the server has taken it.
// A field takes part by naming its draft in `data-draft`.
const drafts = (() => {
  const store = () => `drafts-${document.querySelector("[data-user]")?.dataset.user}`;
  const all = () => JSON.parse(sessionStorage[store()] ?? "{}");
  const fields = (within) => [...within.querySelectorAll("[data-draft]")];

  function set(name, text) {
    sessionStorage[store()] = JSON.stringify({ ...all(), [name]: text || undefined });
  }

  function restore() {
    const kept = all();
    for (const field of fields(document)) field.value ||= kept[field.dataset.draft] ?? "";
  }

  // The page after a form says how it went: an error toast is a refusal, and any other means that it was taken.
  function settle({ names, dialog, page, scrolled }) {
    const toast = document.querySelector(".toast");
    const refusal = document.querySelector(".toast.error");
    if (page === location.href) requestAnimationFrame(() => scrollTo(0, scrolled));
    if (toast && !refusal) names.forEach((name) => set(name, ""));
    if (!refusal) return;
    const shown = new Set(fields(document).map((field) => field.dataset.draft));
    const homeless = names.filter((name) => !shown.has(name) && all()[name]);
    const opener = names.length && document.querySelector(`[data-opens="${dialog}"]`);
    if (opener) {
      // Behind the dialog, the toast could not be read.
      const words = Object.assign(refusal.querySelector("p"), { className: "notice bad", role: "alert" });
      document.querySelector(`#${dialog} h2`).after(words);
      refusal.remove();
      setTimeout(() => opener.click());
    } else if (homeless.length) {
      const textContent = homeless.map((name) => all()[name]).join("\n\n");
      refusal.querySelector("p").append(" You had written:", Object.assign(document.createElement("q"), { textContent }));
    }
  }

  document.addEventListener("input", ({ target }) => target.dataset.draft && set(target.dataset.draft, target.value));
  document.addEventListener("submit", ({ target: form, submitter }) => {
    if (submitter?.matches("[data-logs-out]")) return sessionStorage.clear();
    const names = fields(form).map((field) => field.dataset.draft);
    const dialog = form.closest("dialog")?.id;
    sessionStorage.sent = JSON.stringify({ names, dialog, page: location.href, scrolled: scrollY });
  });
  document.addEventListener("redrawn", restore);
  document.addEventListener("DOMContentLoaded", () => {
    const sent = JSON.parse(sessionStorage.sent ?? "null");
    sessionStorage.removeItem("sent");
    if (sent) settle(sent);
    restore();
  });

  return { all, set };
})();

// A whole form is kept only across a new login or an outage, so that one which was cancelled does not come back.
(() => {
  const formOf = () => document.querySelector("form[data-outlives-login]");
  const place = () => {
    const { user, drawnFor } = document.querySelector("[data-user]").dataset;
    return `${user} ${parseInt(drawnFor)} ${location.pathname}`;
  };
  let isTouched = false;

  function fill(form, values) {
    // These say what the form first showed, so that a save still changes only what the person changed.
    form.querySelectorAll('[name^="initial-"]').forEach((field) => field.remove());
    for (const field of form.querySelectorAll('[name]:not(button, [type="file"], [type="hidden"])')) {
      const own = values.filter(([name]) => name === field.name).map(([, value]) => value);
      if (field.type === "checkbox") field.checked = own.includes(field.value);
      else if (own.length) field.value = own[0];
    }
    for (const [name, value] of values.filter(([name]) => name.startsWith("initial-"))) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
    const textContent = "What you had typed is back. It is not saved yet.";
    (form.querySelector(".stack") ?? form).prepend(Object.assign(document.createElement("p"), { className: "notice warn", role: "status", textContent }));
    form.dispatchEvent(new Event("input", { bubbles: true }));
  }

  document.addEventListener("input", ({ target }) => (isTouched ||= Boolean(formOf()?.contains(target))));
  document.addEventListener("submit", ({ submitter }) => submitter?.matches("[data-logs-out]") && formOf()?.remove());
  addEventListener("pagehide", () => {
    const form = formOf();
    if (!form || !(isTouched || form.querySelector("[role=alert]"))) return;
    const values = [...new FormData(form)].filter(([, value]) => typeof value === "string");
    sessionStorage.form = JSON.stringify({ place: place(), values });
  });
  document.addEventListener("DOMContentLoaded", () => {
    if (document.querySelector("main.login")) return (sessionStorage.interrupted = true);
    const kept = sessionStorage.interrupted && JSON.parse(sessionStorage.form ?? "null");
    ["form", "interrupted"].forEach((name) => sessionStorage.removeItem(name));
    if (kept && formOf() && kept.place === place()) fill(formOf(), kept.values);
  });
})();
