// Every page works without this. It keeps live pages fresh, and plays a past window.
"use strict";

const PLAY_STEP_S = 3;
const PLAY_PAUSE_MS = 150;
const offline = document.getElementById("offline");
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
let freshAt = new Date();

// Changes only what differs, so that focus, scrolling and a link under the finger stay put.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE || !old.cloneNode().isEqualNode(fresh.cloneNode())) {
    return old.replaceWith(fresh);
  }
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, at) => (olds[at] ? patch(olds[at], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

async function refresh(id, url) {
  let cause = "The service does not answer.";
  try {
    const answer = await fetch(new URL(url, location.origin), { signal: AbortSignal.timeout(15000) });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (answer.ok) {
      patch(document.getElementById(id), page.getElementById(id));
      freshAt = new Date();
      offline.hidden = true;
      return true;
    }
    cause = page.querySelector("main p")?.textContent ?? cause;
  } catch {
    // Told below.
  }
  offline.textContent = `✕ Not updated since ${freshAt.toISOString().slice(11, 19)} UTC. ${cause}`;
  offline.hidden = false;
  return false;
}

async function follow(region) {
  for (;;) {
    await pause(Number(region.dataset.refreshMs));
    if (!document.hidden) await refresh(region.id, location.pathname + location.search);
  }
}

async function reloadOnceBack(region) {
  do await pause(Number(region.dataset.reloadMs));
  while (!(await fetch(location.origin + location.pathname).catch(() => null))?.ok);
  location.reload();
}

function scrub(form) {
  const slider = form.elements.at_s;
  const button = document.getElementById("play");
  let shown = slider.value;
  let busy = false;
  let playing = null;

  async function show() {
    if (busy) return;
    busy = true;
    while (shown !== slider.value) {
      shown = slider.value;
      await refresh("moment", `${location.pathname}?${new URLSearchParams(new FormData(form))}`);
    }
    busy = false;
  }

  function stop() {
    playing = null;
    button.textContent = "Play";
  }

  async function play() {
    const turn = (playing = {});
    button.textContent = "Pause";
    if (slider.value === slider.max) slider.value = 0;
    while (playing === turn) {
      await Promise.all([show(), pause(PLAY_PAUSE_MS)]);
      if (slider.value === slider.max) stop();
      else if (playing === turn) slider.valueAsNumber += PLAY_STEP_S;
    }
  }

  slider.addEventListener("input", () => (stop(), show()));
  button.addEventListener("click", () => (playing ? stop() : play()));
  button.hidden = false;
}

document.querySelectorAll("[data-refresh-ms]").forEach(follow);
document.querySelectorAll("[data-reload-ms]").forEach(reloadOnceBack);
document.querySelectorAll("#scrubber").forEach(scrub);
