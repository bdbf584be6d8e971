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
