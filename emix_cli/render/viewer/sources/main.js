// The viewer's state: which episode, which time, which unit and which view. Everything shown follows from those.

import { Address } from "./address.js";
import { Camera } from "./camera.js";
import { connectControls } from "./controls.js";
import { byId, clamp } from "./elements.js";
import { firstDifference, isAlive, lengthOf, NOBODY } from "./episodes.js";
import { cardOf } from "./inspector.js";
import { drawKey } from "./key.js";
import { listEpisodes, listUnits } from "./lists.js";
import { Panel } from "./panel.js";
import { storyOf } from "./story.js";
import { Timeline } from "./timeline.js";

const STEPS_PER_SECOND = 4;
const COLOURS =
  "card line ink faint agent on-agent enemy enemy-fill health shield wall floor high ramp cliff grid".split(" ");

/** A canvas needs the theme's own half of a colour, and only an element that wears it can tell that. */
function colourOf(name) {
  byId("data").style.color = `var(--${name})`;
  return getComputedStyle(byId("data")).color;
}

class Viewer {
  constructor({ episodes, outlines, remarks }) {
    Object.assign(this, { episodes, outlines, place: 0, time: 0, picked: NOBODY, speed: 1, isPlaying: false });
    Object.assign(this, { camera: new Camera(), address: new Address(this) });
    this.panels = episodes[0].map(() => new Panel(outlines, this));
    this.entries = listEpisodes(episodes, (place) => this.choose(place));
    byId("panels").append(...this.panels.map((panel) => panel.root));
    byId("remarks").textContent = remarks.join(" · ");
    const dark = matchMedia("(prefers-color-scheme: dark)");
    dark.addEventListener("change", () => this.setTheme(dark.matches));
    this.setTheme(dark.matches);
    this.address.follow();
    new ResizeObserver(() => this.redraw()).observe(byId("panels"));
    connectControls(this);
  }

  get episode() {
    return this.episodes[this.place];
  }

  get step() {
    return Math.floor(this.time);
  }

  /** At a link's destination. With no `place`, the page shows no episode. */
  arrive({ place, step = 0, picked = NOBODY, lack }) {
    this.open(place ?? this.place);
    this.show(step, picked);
    byId("notice").textContent = lack ?? "";
    document.body.classList.toggle("no-episode", place === undefined);
    if (place === undefined) this.entries[this.place].setAttribute("aria-pressed", false);
  }

  choose(wanted) {
    const place = clamp(wanted, 0, this.episodes.length - 1);
    if (place !== this.place || byId("notice").textContent) this.address.visit(() => this.open(place));
  }

  open(place) {
    if (place !== this.place && !this.camera.follows) this.look((camera) => camera.follow("fight"));
    this.place = place;
    const { episode } = this;
    for (const [index, entry] of this.entries.entries()) entry.setAttribute("aria-pressed", index === place);
    byId("episodes").scrollTop = this.entries[place].offsetTop - byId("episodes").clientHeight / 2;
    for (const [side, panel] of this.panels.entries()) panel.show(episode[side]);
    this.timelines = episode.map((take) => new Timeline(episode, take, (to) => this.seek(to)));
    byId("timelines").replaceChildren(...this.timelines.map((timeline) => timeline.root));
    this.seats = listUnits(episode[0], this);
    byId("stories").replaceChildren(...episode.map((take) => storyOf(take, episode.length > 1, this.show.bind(this))));
    drawKey(episode, this.outlines, this.colours);
    byId("scrubber").max = lengthOf(episode);
    const first = firstDifference(episode);
    const textContent = first ? `First differ: agent ${first.seat}, step ${first.step}` : "Their actions never differ";
    Object.assign(byId("difference"), { hidden: episode.length < 2, disabled: !first, textContent });
    this.show(0, this.picked < episode[0].units.length ? this.picked : NOBODY);
  }

  show(step, picked) {
    this.picked = picked;
    this.seek(step);
  }

  seek(step) {
    this.time = clamp(step, 0, lengthOf(this.episode));
    this.play(false);
  }

  play(isPlaying) {
    if (isPlaying && this.time >= lengthOf(this.episode)) this.time = 0;
    // A paused picture is a whole moment, so that it agrees with the numbers beside it.
    Object.assign(this, { isPlaying, time: this.step, ticked: null });
    byId("play").textContent = isPlaying ? "Pause" : "Play";
    this.describe();
  }

  pick(index) {
    this.picked = index;
    this.describe();
  }

  look(change) {
    change(this.camera);
    byId("follow").setAttribute("aria-pressed", this.camera.follows === "fight");
    byId("follow-unit").setAttribute("aria-pressed", this.camera.follows === "unit");
    this.redraw();
  }

  setTheme(isDark) {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    this.colours = Object.fromEntries(COLOURS.map((name) => [name, colourOf(name)]));
    drawKey(this.episode, this.outlines, this.colours);
    this.redraw();
  }

  /** All that changes only from one step to the next. */
  describe() {
    const { episode, step, picked } = this;
    byId("notice").textContent = "";
    document.body.classList.remove("no-episode");
    byId("scrubber").value = step;
    byId("clock").textContent = `step ${step} of ${lengthOf(episode)}`;
    for (const timeline of this.timelines) timeline.read(step);
    for (const [index, seat] of this.seats.entries()) {
      seat.classList.toggle("fallen", !episode.some((take) => isAlive(take.units[index], Math.min(step, take.length))));
      seat.setAttribute("aria-pressed", index === picked);
    }
    byId("stories").hidden = picked !== NOBODY;
    byId("story").setAttribute("aria-pressed", picked === NOBODY);
    byId("cards").replaceChildren(...(picked === NOBODY ? [] : [cardOf(episode, picked, step)]));
    this.address.note();
    this.redraw();
  }

  redraw() {
    this.frame ??= requestAnimationFrame((now) => this.tick(now));
  }

  tick(now) {
    this.frame = null;
    if (this.isPlaying) {
      const [before, length] = [this.step, lengthOf(this.episode)];
      const seconds = Math.min((now - (this.ticked ?? now)) / 1000, 0.25);
      this.time = Math.min(this.time + seconds * STEPS_PER_SECOND * this.speed, length);
      this.ticked = now;
      if (this.time === length) this.play(false);
      else if (this.step !== before) this.describe();
      this.redraw();
    }
    for (const panel of this.panels) panel.draw(this.time, this.camera, this.picked, this.colours);
    for (const timeline of this.timelines) timeline.moveTo(this.time);
  }
}

new Viewer(JSON.parse(byId("data").textContent));
