// The buttons and the keys.

import { panned, zoomed } from "./camera.js";
import { byId, clamp } from "./elements.js";
import { agentsOf, firstDifference, lengthOf, NOBODY } from "./episodes.js";

const ZOOM = 1.3;
const PAN_PIXELS = 60;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

function changeSpeed(by) {
  const speed = byId("speed");
  speed.selectedIndex = clamp(speed.selectedIndex + by, 0, speed.length - 1);
}

function pickNext(viewer, by) {
  const count = agentsOf(viewer.episode[0]).length;
  const isAgent = viewer.picked !== NOBODY && viewer.picked < count;
  viewer.pick(isAgent ? (viewer.picked + by + count) % count : by > 0 ? 0 : count - 1);
}

export function connectControls(viewer) {
  const view = () => viewer.view ?? viewer.panels[0].view;
  const buttons = {
    play: () => viewer.play(!viewer.isPlaying),
    back: () => viewer.seek(Math.ceil(viewer.time) - 1),
    forward: () => viewer.seek(viewer.step + 1),
    "zoom-in": () => viewer.look(zoomed(view(), ZOOM)),
    "zoom-out": () => viewer.look(zoomed(view(), 1 / ZOOM)),
    follow: () => viewer.look(viewer.view ? null : view()),
    difference: () => viewer.seek(firstDifference(viewer.episode)),
    theme: () => viewer.setTheme(document.documentElement.dataset.theme !== "dark"),
  };
  const keys = {
    " ": buttons.play,
    ArrowLeft: buttons.back,
    ArrowRight: buttons.forward,
    ArrowUp: () => viewer.open(viewer.place - 1),
    ArrowDown: () => viewer.open(viewer.place + 1),
    Home: () => viewer.seek(0),
    End: () => viewer.seek(lengthOf(viewer.episode)),
    "[": () => changeSpeed(-1),
    "]": () => changeSpeed(1),
    ",": () => pickNext(viewer, -1),
    ".": () => pickNext(viewer, 1),
    Escape: () => viewer.pick(NOBODY),
    "+": buttons["zoom-in"],
    "=": buttons["zoom-in"],
    "-": buttons["zoom-out"],
    f: buttons.follow,
    F: buttons.follow,
  };
  for (const [id, press] of Object.entries(buttons)) byId(id).addEventListener("click", press);
  byId("scrubber").addEventListener("input", (event) => viewer.seek(event.target.valueAsNumber));
  // A button that the mouse has pressed gives the space bar back. One that was reached by Tab keeps it.
  document.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
  document.addEventListener("keydown", (event) => {
    const isTheirs = event.target.matches(event.key === " " ? "button, select, summary" : "select");
    if (isTheirs || event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
    event.preventDefault();
    const pan = event.shiftKey && ARROWS[event.key];
    if (pan) viewer.look(panned(view(), pan[0] * PAN_PIXELS, pan[1] * PAN_PIXELS));
    else keys[event.key]();
  });
}
