// Reviewing: the keys that go from card to card, and the comments on a diff's lines that go into a rejection.
(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // A line's comment is a draft. Its name holds the run, the place and the code, so it needs no diff on the page.
  function draftName(line) {
    const { old, new: now } = line.firstElementChild.dataset;
    const place = `${line.closest(".file").dataset.path}:${now || `${old} (removed)`}`;
    return `note ${line.closest(".run").id} ${place}\n> ${line.lastElementChild.textContent.trim().slice(0, 200)}`;
  }

  function notes() {
    const start = `note ${document.querySelector(".commentable")?.id} `;
    return Object.entries(drafts.all()).filter(([name, text]) => name.startsWith(start) && text.trim())
      .map(([name, text]) => ({ name, text: `${name.slice(start.length)}\n${text.trim()}` }));
  }

  function boxUnder(line) {
    if (!line.nextElementSibling?.matches(".line-note")) {
      const box = make("textarea", { rows: 2, placeholder: "What should change here? It goes into the rejection.", ariaLabel: "Comment on this line" });
      box.dataset.draft = draftName(line);
      box.value = drafts.all()[box.dataset.draft] ?? "";
      line.after(make("div", { className: "line-note" }));
      line.nextElementSibling.append(box);
    }
    return line.nextElementSibling.firstElementChild;
  }

  function showNotes() {
    const list = document.getElementById("notes");
    const count = document.getElementById("note-count");
    if (!count) return;
    const found = notes();
    count.textContent = found.length || "";
    list.replaceChildren(...found.flatMap(({ name, text }) => {
      const field = make("input", { type: "hidden", name: "note", value: text });
      field.dataset.draft = name;
      return [make("p", { className: "verbatim quoted", textContent: text }), field];
    }));
  }

  function restoreBoxes() {
    const names = new Set(notes().map((note) => note.name));
    if (names.size) all(".commentable .line").filter((line) => names.has(draftName(line))).forEach(boxUnder);
    showNotes();
  }

  function focusNext(selector, step) {
    const items = all(selector).filter((item) => item.checkVisibility());
    const at = items.indexOf(document.activeElement);
    const item = items[at < 0 ? 0 : at + step];
    item?.focus({ preventScroll: true });
    item?.scrollIntoView({ block: "center" });
  }

  document.addEventListener("click", (event) => {
    const line = event.target.closest(".commentable :is(.added, .removed, .context) > button")?.parentNode;
    if (line) boxUnder(line).focus();
    const losesNotes = event.target.closest("[data-approves]") && notes().length;
    if (losesNotes && !confirm("Your comments on lines are sent only with a rejection. Approve without them?")) event.preventDefault();
  });
  document.addEventListener("input", ({ target }) => target.closest(".line-note") && showNotes());
  document.addEventListener("focusout", ({ target }) => {
    // Later, so that the lines do not move under the click that took the focus.
    if (target.closest(".line-note") && !target.value) setTimeout(() => target.value || target.parentNode.remove(), 300);
  });
  for (const type of ["DOMContentLoaded", "htmx:afterSwap"]) document.addEventListener(type, restoreBoxes);
  document.addEventListener("redrawn", showNotes);

  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    const withControl = event.ctrlKey || event.metaKey;
    if (target.closest(".line-note")) {
      if (key === "Escape") target.parentNode.previousElementSibling.firstElementChild.focus();
      if (key === "Enter" && withControl) document.getElementById("do-reject")?.click();
    }
    if (withControl || event.altKey || target.closest("input, textarea, select") || document.querySelector("dialog[open]")) return;
    const control = /^[a-z]$/.test(key) && document.querySelector(`[data-key="${key}"]`);
    if (control) {
      event.preventDefault();
      // A key that is held down must not approve one card after another.
      if (!event.repeat) control.click();
    } else if (key === "j" || key === "k") focusNext("[data-row]", key === "j" ? 1 : -1);
    else if (key === "n" || key === "p") focusNext(".line:is(.added, .removed) > button", key === "n" ? 1 : -1);
  });
})();
