// The lines of the plan picture. They are drawn here because only the browser knows where the cards have wrapped to.
document.addEventListener("DOMContentLoaded", () => {
  // In pixels. A larger gap has another row of cards in it.
  const NEXT_ROW = 46;

  function line(from, to, origin) {
    const [a, b] = [from.getBoundingClientRect(), to.getBoundingClientRect()];
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    const point = (x, y) => `${x - origin.left} ${y - origin.top}`;
    if (b.top - a.bottom < NEXT_ROW) {
      const [x1, x2, middle] = [a.left + 18, b.left + 18, (a.bottom + b.top) / 2];
      path.setAttribute("d", `M${point(x1, a.bottom)}C${point(x1, middle)} ${point(x2, middle)} ${point(x2, b.top)}`);
    } else {
      // It goes down beside the cards, since a line behind a card would seem to end there.
      const [side, y1, y2] = [from.parentNode.getBoundingClientRect().left - 12, a.bottom + 4, b.top - 4];
      const corners = [[a.left + 18, a.bottom], [a.left + 14, y1], [side + 6, y1], [side, y1 + 6], [side, y2 - 6], [side + 6, y2], [b.left + 14, y2], [b.left + 18, b.top]];
      path.setAttribute("d", `M${corners.map(([x, y]) => point(x, y)).join("L")}`);
    }
    path.classList.toggle("met", from.matches(".done, .cancelled"));
    path.classList.toggle("lit", [from, to].some((node) => node.matches(":hover, :focus")));
    return path;
  }

  function draw() {
    const svg = document.getElementById("plan-lines");
    if (!svg) return;
    const origin = svg.getBoundingClientRect();
    const blockers = (node) => node.dataset.after.split(" ").flatMap((id) => document.getElementById(id) ?? []);
    const nodes = [...document.querySelectorAll(".node")];
    svg.replaceChildren(...nodes.flatMap((node) => blockers(node).map((from) => line(from, node, origin))));
  }

  if (!document.getElementById("live")) return;
  new ResizeObserver(draw).observe(document.getElementById("live"));
  for (const type of ["redrawn", "focusin", "pointerover"]) document.addEventListener(type, draw);
});
