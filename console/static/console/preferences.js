// The accent colour, and telling the reader of news. Each choice stays in this browser.
(() => {
  const applyHue = () => localStorage.hue && document.documentElement.style.setProperty("--hue", localStorage.hue);
  applyHue();

  function chime() {
    // A browser lets a page make sound only once the reader has touched it.
    if (navigator.userActivation?.hasBeenActive === false) return;
    const audio = new AudioContext();
    [660, 880].forEach((frequency, n) => {
      const start = audio.currentTime + n * 0.12;
      const tone = new OscillatorNode(audio, { frequency });
      const volume = new GainNode(audio);
      volume.gain.setValueAtTime(0.12, start).exponentialRampToValueAtTime(0.001, start + 0.4);
      tone.connect(volume).connect(audio.destination);
      tone.start(start);
      tone.stop(start + 0.4);
    });
    setTimeout(() => audio.close(), 1000);
  }

  // Chrome on Android shows notifications only through a service worker.
  async function notify(options) {
    const registration = await navigator.serviceWorker.register(document.querySelector("[data-worker]").dataset.worker);
    while (!registration.active) {
      const worker = registration.installing ?? registration.waiting;
      await new Promise((resolve) => worker.addEventListener("statechange", resolve, { once: true }));
    }
    await registration.showNotification("Dispatcher", options);
  }

  function announce(owner, items) {
    // Shared by all tabs, so that each piece of news is told once. The first sight of the list is not news.
    const known = JSON.parse(localStorage[`known-${owner}`] ?? "null");
    localStorage[`known-${owner}`] = JSON.stringify(items.map((item) => item.key));
    const fresh = known ? items.filter((item) => !known.includes(item.key)) : [];
    if (!fresh.length) return;
    if (localStorage.sound) chime();
    if (localStorage.notify && window.Notification?.permission === "granted") {
      const body = fresh[0].text + (fresh.length > 1 ? ` And ${fresh.length - 1} more.` : "");
      notify({ body, tag: fresh[0].key, silent: !localStorage.sound, data: fresh[0].url });
    }
  }

  function showInSidebar({ enabled, counts }) {
    document.querySelectorAll("[data-count]").forEach((to) => (to.textContent = counts[to.dataset.count] || ""));
    const badge = document.querySelector("[data-power-badge]");
    Object.assign(badge, { hidden: false, textContent: enabled ? "On" : "Off", title: "Dispatch" });
    badge.className = `power-badge badge ${enabled ? "good" : ""}`;
  }

  document.addEventListener("htmx:afterSwap", ({ target }) => {
    if (target.id !== "news-poll") return;
    const { owner, items, ...sidebar } = JSON.parse(target.textContent);
    sessionStorage.sidebar = JSON.stringify(sidebar);
    showInSidebar(sidebar);
    announce(owner, items);
  });

  document.addEventListener("change", async ({ target }) => {
    const name = target.dataset.preference;
    if (!name) return;
    if (name === "notify" && target.checked) {
      target.checked = (await window.Notification?.requestPermission()) === "granted";
      document.getElementById("notify-refused").hidden = target.checked;
    }
    localStorage[name] = target.checked ? target.value : "";
    if (name === "sound" && target.checked) chime();
    applyHue();
  });

  document.addEventListener("DOMContentLoaded", () => {
    for (const input of document.querySelectorAll("[data-preference]")) {
      if (localStorage[input.dataset.preference] === input.value) input.checked = true;
    }
    // The last counts stand in until the poll answers. The login page, which has no sidebar, forgets them.
    if (!document.getElementById("news-poll")) sessionStorage.removeItem("sidebar");
    else if (sessionStorage.sidebar) showInSidebar(JSON.parse(sessionStorage.sidebar));
  });
})();
