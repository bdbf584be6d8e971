// A run's output, followed while its section is open and the run is live. Lines are only ever added as text.
(() => {
  const MOST_BATCHES = 2000;
  const following = new WeakSet();
  const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

  function append(pane, lines) {
    const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 30;
    if (!pane.dataset.after && lines[0].n > 1) pane.append(`… ${lines[0].n - 1} earlier lines. “dispatcher logs” prints those that are kept.\n`);
    pane.append(lines.map((line) => `${line.text.replace(/\x1b\[[0-9;]*[A-Za-z]/g, "")}\n`).join(""));
    pane.dataset.after = lines.at(-1).n;
    if (isAtEnd && pane.childNodes.length > MOST_BATCHES) pane.firstChild.remove();
    if (isAtEnd) pane.scrollTop = pane.scrollHeight;
  }

  async function follow(pane) {
    following.add(pane);
    // An agent's last lines can arrive just after its result, so an ended run is asked a few more times.
    for (let triesLeft = 3; triesLeft && pane.isConnected && pane.parentNode.open; await pause(1000)) {
      if (document.hidden) continue;
      const address = `${pane.dataset.output}?after=${pane.dataset.after ?? ""}`;
      const answer = await fetch(address, { headers: { "HX-Request": "true" } }).catch(() => null);
      if (answer?.status !== 200) continue;
      const { lines, live } = await answer.json();
      if (lines.length) append(pane, lines);
      else if (!live) triesLeft -= 1;
    }
    following.delete(pane);
  }

  function followOpenPanes() {
    for (const pane of document.querySelectorAll("details[open] > [data-output]")) following.has(pane) || follow(pane);
  }

  // A section that is drawn open also sends `toggle`, but while the page loads that can come before its pane exists.
  for (const type of ["toggle", "DOMContentLoaded"]) document.addEventListener(type, followOpenPanes, true);
})();
