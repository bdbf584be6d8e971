// The search that Ctrl K opens.
document.addEventListener("DOMContentLoaded", () => {
  const palette = document.getElementById("palette");
  if (!palette) return;
  const input = palette.querySelector("input");
  const list = palette.querySelector(".found");
  const options = () => [...list.querySelectorAll("a")];
  const active = () => list.querySelector(".active");
  let searching = new AbortController();
  let shown = Promise.resolve();

  function activate(option) {
    for (const one of options()) {
      one.classList.toggle("active", one === option);
      one.ariaSelected = one === option;
    }
    input.setAttribute("aria-activedescendant", option?.id ?? "");
    option?.scrollIntoView({ block: "nearest" });
  }

  async function search(signal) {
    await new Promise((resolve) => setTimeout(resolve, 80));
    const address = `${palette.dataset.url}?${new URLSearchParams({ s: input.value })}`;
    try {
      const answer = await fetch(address, { signal, headers: { "HX-Request": "true" } });
      if (answer.status !== 200) throw new Error(answer.statusText);
      list.innerHTML = await answer.text();
    } catch {
      if (signal.aborted) return;
      list.innerHTML = '<p class="muted">The search got no answer. Reload the page.</p>';
    }
    activate(options()[0]);
  }

  input.addEventListener("input", () => {
    searching.abort();
    searching = new AbortController();
    activate(null);
    shown = search(searching.signal);
  });

  palette.addEventListener("keydown", async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, Tab: event.shiftKey ? -1 : 1 }[event.key];
    if (step) {
      event.preventDefault();
      activate(options().at((options().indexOf(active()) + step) % options().length));
    } else if (event.key === "Enter" && !event.isComposing) {
      // Enter means the results for what is typed now, which may still be on their way.
      await shown;
      active()?.click();
    }
  });
  list.addEventListener("pointermove", ({ target }) => target.closest("a") && activate(target.closest("a")));
  palette.addEventListener("click", ({ target }) => target === palette && palette.close());

  document.addEventListener("keydown", (event) => {
    if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!palette.open) palette.showModal();
    input.select();
  });
});
