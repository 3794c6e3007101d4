// The page's address keeps the episode, the step and the unit. Each episode that is opened is an entry in the history.

import { lengthOf, NOBODY, sideOf } from "./episodes.js";

const WRITING_DELAY = 120;

/** Where a link leads, and what it names that the page lacks. */
function destination(hash, episodes) {
  const link = new URLSearchParams(hash.slice(1));
  const names = (key, number) => link.get(key) === `${number}`;
  const place = link.has("episode") ? episodes.findIndex(([take]) => names("episode", take.number)) : 0;
  if (place < 0) return { lack: `This page has no episode ${link.get("episode")}. Choose one from the list.` };
  const [episode, side] = [episodes[place], link.has("agent") ? "agent" : "enemy"];
  const picked = episode[0].units.findIndex((unit) => sideOf(unit) === side && names(side, unit.number));
  const step = Number(link.get("step"));
  const hasStep = Number.isInteger(step) && step >= 0 && step <= lengthOf(episode);
  const lacking = !hasStep ? "step" : link.has(side) && picked === NOBODY ? side : null;
  const lack = lacking && `Episode ${episode[0].number} has no ${lacking} ${link.get(lacking)}.`;
  return { place, picked, lack, step: hasStep ? step : 0 };
}

export class Address {
  constructor(viewer) {
    this.viewer = viewer;
    addEventListener("hashchange", () => location.hash !== this.known && this.follow());
  }

  follow() {
    this.known = location.hash;
    this.viewer.arrive(destination(location.hash, this.viewer.episodes));
    // The link stays as it was given, until the user moves on.
    this.forget();
  }

  forget() {
    clearTimeout(this.timer);
    this.pending = null;
  }

  write(how) {
    const { pending } = this;
    this.forget();
    // A page in a notebook has no address of its own. A link that has just been opened is about to be followed.
    if (!pending || location.protocol === "about:" || location.hash !== this.known) return;
    history[how](null, "", pending);
    this.known = location.hash;
  }

  /** Browsers limit how often a page may change its address, so this waits until the steps have stopped changing. */
  note() {
    const { episode, step, picked } = this.viewer;
    const unit = episode[0].units[picked];
    this.forget();
    this.pending = `#episode=${episode[0].number}&step=${step}${unit ? `&${sideOf(unit)}=${unit.number}` : ""}`;
    this.timer = setTimeout(() => this.write("replaceState"), WRITING_DELAY);
  }

  /** Back then returns to what was shown before `move`. */
  visit(move) {
    this.write("replaceState");
    move();
    this.write("pushState");
  }
}
