// One dialog serves every row of the Team page.
document.addEventListener("click", ({ target }) => {
  const row = target.closest?.('[data-opens="place"]')?.dataset;
  if (!row) return;
  const form = document.querySelector("#place form");
  const { title, reports_to: manager } = form.elements;
  form.action = row.url;
  form.querySelector("h2").textContent = `Title and manager of ${row.agent}`;
  [title.value, manager.value] = [row.title, row.manager];
  // The options are in the tree's order, so those below the agent follow it. Choosing one would make a cycle.
  let ownDepth = Infinity;
  for (const option of manager.options) {
    const depth = Number(option.dataset.depth ?? 0);
    if (depth <= ownDepth) ownDepth = option.value === row.agent ? depth : Infinity;
    option.disabled = depth >= ownDepth;
  }
});
