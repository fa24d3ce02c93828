// Starts the page.

import { fetchCluster, KeyError } from "./api.js";
import { startChat } from "./chat.js";
import { showCluster, showNoCluster } from "./cluster.js";
import { byId } from "./dom.js";
import { askForKey, recallKey } from "./key_form.js";

const POLL_MS = 1000;

/** A narrow screen shows one view at a time. */
function offerViews() {
  const views = ["chat", "cluster"];
  const buttons = views.map((view) => byId(`show-${view}`, HTMLButtonElement));
  buttons.forEach((button, index) => {
    button.addEventListener("click", () => {
      document.body.dataset.view = views[index];
      for (const one of buttons) one.setAttribute("aria-pressed", `${one === button}`);
    });
  });
}

/** @returns {Promise<void>} */
async function watchCluster() {
  try {
    showCluster(await fetchCluster());
  } catch (error) {
    const locked = error instanceof KeyError;
    showNoCluster(locked ? "Locked" : "Offline", error instanceof Error ? error.message : "");
    if (locked) return askForKey().then(watchCluster);
  }
  // A hidden tab gets no frames, and so leaves the server alone.
  setTimeout(() => requestAnimationFrame(watchCluster), POLL_MS);
}

recallKey();
offerViews();
startChat();
watchCluster();
