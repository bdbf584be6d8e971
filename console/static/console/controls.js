// Buttons, menus and dialogs. Every listener is on the document, so that it outlives a live update.
(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const on = (type, selector, handle) =>
    document.addEventListener(type, (event) => {
      const element = event.target.closest?.(selector);
      if (element) handle(element, event);
    });

  on("click", "[data-opens]", (button) => document.getElementById(button.dataset.opens).showModal());
  on("click", "[data-closes]", (button) => button.closest("dialog").close());
  on("click", "[data-dismiss]", (button) => button.closest(".toast").remove());

  const showMenu = (open) => {
    document.body.classList.toggle("menu-open", open);
    document.querySelector("button[data-menu]")?.setAttribute("aria-expanded", open);
    if (open) document.querySelector(".brand").focus();
  };
  on("click", "[data-menu]", () => showMenu(!document.body.classList.contains("menu-open")));

  const closePopups = (inside) => all(".menu-holder[open]").forEach((menu) => (menu.open = menu.contains(inside)));
  document.addEventListener("click", (event) => closePopups(event.target));
  document.addEventListener("keydown", (event) => {
    const field = event.target.closest?.("input, textarea, select");
    if (event.key === "Escape") {
      closePopups(null);
      showMenu(false);
    } else if (event.key === "/" && !field && document.querySelector(".search input")) {
      event.preventDefault();
      document.querySelector(".search input").focus();
    } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && field?.matches("textarea")) {
      field.form?.requestSubmit();
    }
  });

  on("click", "[data-copy]", async (button) => {
    const code = button.previousElementSibling;
    const label = button.lastElementChild;
    try {
      await navigator.clipboard.writeText(code.textContent);
      label.textContent = "Copied";
    } catch {
      // The clipboard is closed to pages served without TLS from another machine.
      getSelection().selectAllChildren(code);
      label.textContent = "Press Ctrl C";
    }
    setTimeout(() => (label.textContent = "Copy"), 2000);
  });

  const echo = () => all("[data-echo]").forEach((to) => (to.textContent = document.getElementById(to.dataset.echo).value));
  document.addEventListener("input", echo);
  on("input", "[data-outdates]", (form) => document.getElementById(form.dataset.outdates).replaceChildren());

  on("htmx:afterRequest", "#import", (form, { detail }) => {
    if (!detail.successful) document.getElementById("dry-run").innerHTML = form.querySelector("template").innerHTML;
  });

  on("change", "#changelist-form", (form, { target }) => {
    const boxes = all(".action-select");
    const across = form.elements.select_across;
    if (target.matches("thead input") || (target === across && across.checked)) {
      boxes.forEach((box) => (box.checked = target.checked));
    }
    const count = boxes.filter((box) => box.checked).length;
    if (across && count < boxes.length) across.checked = false;
    form.querySelector("thead input").checked = count === boxes.length;
    form.querySelector("[data-selected]").textContent = across?.checked ? "Selected:" : `${count} selected`;
  });

  on("click", "[data-project]", (project) => {
    const first = document.querySelector('[data-project][aria-pressed="true"]');
    (first ?? project).setAttribute("aria-pressed", !first);
    if (!first || first === project) return;
    const dialog = document.getElementById("link");
    dialog.querySelector('[name="one"]').value = first.dataset.project;
    dialog.querySelector('[name="other"]').value = project.dataset.project;
    dialog.showModal();
  });

  // A second click while the first is on its way would add a card twice, or rotate away a token just shown.
  on("submit", 'form[method="post"]', (form, event) => {
    if (Date.now() - form.dataset.sentAt < 3000) return event.preventDefault();
    // A date that is half typed would be sent as none.
    const unreadable = [...form.elements].find((field) => field.validity.badInput);
    if (unreadable && !unreadable.reportValidity()) return event.preventDefault();
    form.dataset.sentAt = Date.now();
    // A login in another tab has replaced the token that this page was drawn with.
    const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/);
    if (token) form.elements.csrfmiddlewaretoken.value = token[1];
  });

  // Another tab may have switched the workspace, and this form must not change that one.
  on("formdata", 'form[method="post"]', (form, { formData }) => {
    const drawnFor = document.querySelector("[data-drawn-for]")?.dataset.drawnFor;
    if (drawnFor && !form.matches(".workspaces form")) formData.set("drawn_for", drawnFor);
  });

  document.addEventListener("DOMContentLoaded", () => {
    echo();
    all(".tabs [aria-current]").forEach((tab) => (tab.parentNode.scrollLeft = tab.offsetLeft - innerWidth / 2));
    setTimeout(() => all(".toast:not(.error, .warning)").forEach((toast) => toast.remove()), 6000);
    // Reloading a page that shows a new secret must not post again and replace it.
    all("[data-reload-to]").forEach((page) => history.replaceState(null, "", page.dataset.reloadTo));
  });
})();
