// The buttons and the keys.

import { byId, clamp } from "./elements.js";
import { fallenOf, firstDifference, lastStepOf, lengthOf, NOBODY } from "./episodes.js";

const ZOOM = 1.3;
const PAN_PIXELS = 60;
const SPEEDS = [0.25, 0.5, 1, 2, 4];
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

function setSpeed(viewer, place) {
  viewer.speed = SPEEDS[clamp(place, 0, SPEEDS.length - 1)];
  byId("speed").textContent = `${viewer.speed}×`;
}

/** Of a list that goes round, from the item at `place`, or from outside it. */
const nextOf = (items, place, by) => items.at((place < 0 ? Math.min(by, 0) : place + by) % items.length);

function pickNext(viewer, isAgent, by) {
  const { units } = viewer.episode[0];
  const side = [...units.keys()].filter((index) => units[index].isAgent === isAgent && !units[index].isAbsent);
  viewer.pick(nextOf(side, side.indexOf(viewer.picked), by));
}

function showNextDeath(viewer, by) {
  const deaths = viewer.episode.flatMap((take) => fallenOf(take).map((u) => [lastStepOf(u), take.units.indexOf(u)]));
  const order = ([step, index], [otherStep, other]) => by * (step - otherStep || index - other);
  const [next] = deaths.filter((death) => order(death, [viewer.step, viewer.picked]) > 0).sort(order);
  if (next) viewer.show(...next);
}

/** Many keyboards type brackets with AltGr or Option, which a browser reports as Alt, or as Control and Alt. */
function isTheBrowsers(event) {
  if (event.key === "Escape") return byId("keys").matches(":popover-open");
  if (event.key === " " && event.target.matches("button")) return true;
  return event.metaKey || (event.altKey ? !"[]<>".includes(event.key) : event.ctrlKey);
}

export function connectControls(viewer) {
  const view = () => viewer.camera.view ?? viewer.panels[0].view;
  const follow = (subject) => viewer.look((c) => (c.follows === subject ? c.hold(view()) : c.follow(subject)));
  const speed = () => SPEEDS.indexOf(viewer.speed);
  const buttons = {
    play: () => viewer.play(!viewer.isPlaying),
    back: () => viewer.seek(Math.ceil(viewer.time) - 1),
    forward: () => viewer.seek(viewer.step + 1),
    speed: () => setSpeed(viewer, (speed() + 1) % SPEEDS.length),
    "zoom-in": () => viewer.look((camera) => camera.magnify(ZOOM)),
    "zoom-out": () => viewer.look((camera) => camera.magnify(1 / ZOOM)),
    follow: () => follow("fight"),
    "follow-unit": () => {
      if (viewer.picked === NOBODY) pickNext(viewer, true, 1);
      follow("unit");
    },
    difference: () => viewer.show(...Object.values(firstDifference(viewer.episode))),
    story: () => viewer.pick(NOBODY),
    theme: () => viewer.setTheme(document.documentElement.dataset.theme !== "dark"),
  };
  const keys = {
    " ": buttons.play,
    ArrowLeft: buttons.back,
    ArrowRight: buttons.forward,
    ArrowUp: () => viewer.choose(viewer.place - 1),
    ArrowDown: () => viewer.choose(viewer.place + 1),
    Home: () => viewer.seek(0),
    End: () => viewer.seek(lengthOf(viewer.episode)),
    "[": () => setSpeed(viewer, speed() - 1),
    "]": () => setSpeed(viewer, speed() + 1),
    ",": () => pickNext(viewer, true, -1),
    ".": () => pickNext(viewer, true, 1),
    "<": () => pickNext(viewer, false, -1),
    ">": () => pickNext(viewer, false, 1),
    p: () => showNextDeath(viewer, -1),
    n: () => showNextDeath(viewer, 1),
    Escape: buttons.story,
    "+": buttons["zoom-in"],
    "=": buttons["zoom-in"],
    "-": buttons["zoom-out"],
    f: buttons.follow,
    u: buttons["follow-unit"],
  };
  for (const [id, press] of Object.entries(buttons)) byId(id).addEventListener("click", press);
  byId("scrubber").addEventListener("input", (event) => viewer.seek(event.target.valueAsNumber));
  // A button that the mouse has pressed gives the space bar back. One that was reached by Tab keeps it.
  document.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
  document.addEventListener("keydown", (event) => {
    const press = keys[event.key] ?? keys[event.key.toLowerCase()];
    if (!press || isTheBrowsers(event)) return;
    event.preventDefault();
    const pan = event.shiftKey && ARROWS[event.key];
    if (pan) viewer.look((camera) => camera.pan(view(), pan[0] * PAN_PIXELS, pan[1] * PAN_PIXELS));
    else press();
  });
}
