// The viewer's state: which episode, which time, which unit and which view. Everything shown follows from those.

import { connectControls } from "./controls.js";
import { byId, clamp, element } from "./elements.js";
import { agentsOf, firstDifference, isAlive, isBattle, lengthOf, NOBODY, nameOf } from "./episodes.js";
import { cardOf, invitation } from "./inspector.js";
import { Panel } from "./panel.js";
import { Timeline } from "./timeline.js";

const STEPS_PER_SECOND = 4;
const COLOURS =
  "card line ink faint agent on-agent enemy enemy-fill health shield wall floor high ramp cliff grid".split(" ");

function summaryOf(take) {
  const won = take.ending === "Victory";
  const verdict = !isBattle(take) || take.ending === "Unfinished" ? "" : won ? "✓ won" : "✗ lost";
  return [
    element("span", { class: `verdict ${won ? "" : "lost"}`, title: take.ending }, verdict),
    element("span", { class: "return", title: "Return" }, take.return?.toFixed(1) ?? "–"),
    element("span", { class: "length faint" }, `${take.length} steps`),
  ];
}

class Viewer {
  constructor({ episodes, outlines, remarks }) {
    Object.assign(this, { episodes, time: 0, picked: NOBODY, view: null, isPlaying: false });
    this.panels = episodes[0].map(() => new Panel(outlines, this));
    byId("panels").append(...this.panels.map((panel) => panel.root));
    byId("remarks").textContent = remarks.join(" · ");
    this.listEpisodes();
    const dark = matchMedia("(prefers-color-scheme: dark)");
    dark.addEventListener("change", () => this.setTheme(dark.matches));
    this.setTheme(dark.matches);
    this.followLink();
    addEventListener("hashchange", () => this.followLink());
    new ResizeObserver(() => this.redraw()).observe(byId("panels"));
    connectControls(this);
  }

  get episode() {
    return this.episodes[this.place];
  }

  get step() {
    return Math.floor(this.time);
  }

  listEpisodes() {
    const { episodes } = this;
    this.entries = episodes.map((episode, place) => {
      const number = element("span", { class: "number" }, episode[0].number);
      const entry = element("button", { class: "episode", type: "button" }, number, ...episode.flatMap(summaryOf));
      entry.addEventListener("click", () => this.open(place));
      return entry;
    });
    byId("episodes").append(...this.entries.map((entry) => element("li", {}, entry)));
    const wins = episodes[0].map((_, side) => episodes.filter((episode) => episode[side].ending === "Victory").length);
    const count = `${episodes.length} episode${episodes.length > 1 ? "s" : ""}`;
    byId("tally").textContent = isBattle(episodes[0][0]) ? `${count}, ${wins.join(" and ")} won` : count;
  }

  followLink() {
    const link = new URLSearchParams(location.hash.slice(1));
    const number = (key) => Number.parseInt(link.get(key), 10);
    const place = this.episodes.findIndex((episode) => episode[0].number === number("episode"));
    const [step, agent, enemy] = ["step", "agent", "enemy"].map(number);
    this.open(Math.max(place, 0), step || 0);
    this.pick(this.episode[0].units.findIndex((unit) => unit.number === (unit.isAgent ? agent : enemy)));
  }

  /** Browsers limit how often a page may do this, so it waits until the steps have stopped changing. */
  writeLink() {
    clearTimeout(this.linking);
    this.linking = setTimeout(() => {
      const unit = this.episode[0].units[this.picked];
      const picked = unit ? `&${unit.isAgent ? "agent" : "enemy"}=${unit.number}` : "";
      // A page inside a notebook has no address of its own.
      if (location.protocol === "about:") return;
      history.replaceState(null, "", `#episode=${this.episode[0].number}&step=${this.step}${picked}`);
    }, 120);
  }

  open(place, step = 0) {
    this.place = clamp(place, 0, this.episodes.length - 1);
    const { episode } = this;
    const difference = firstDifference(episode);
    this.entries.forEach((entry, index) => {
      entry.setAttribute("aria-pressed", index === this.place);
    });
    this.entries[this.place].scrollIntoView({ block: "nearest", inline: "nearest", container: "nearest" });
    this.panels.forEach((panel, side) => {
      panel.show(episode[side]);
    });
    this.timelines = episode.map((take) => new Timeline(episode, take, (to) => this.seek(to)));
    byId("timelines").replaceChildren(...this.timelines.map((timeline) => timeline.root));
    this.seats = agentsOf(episode[0]).map((agent, seat) => {
      const button = element("button", { type: "button", title: nameOf(agent) }, agent.number);
      button.addEventListener("click", () => this.pick(seat === this.picked ? NOBODY : seat));
      return button;
    });
    byId("roster").replaceChildren(...this.seats);
    byId("scrubber").max = lengthOf(episode);
    const text = difference === null ? "Their actions never differ" : `They first differ at step ${difference}`;
    Object.assign(byId("difference"), { hidden: episode.length < 2, disabled: difference === null, textContent: text });
    this.picked = this.picked < episode[0].units.length ? this.picked : NOBODY;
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

  /** Null follows the fight. */
  look(view) {
    this.view = view;
    byId("follow").setAttribute("aria-pressed", !view);
    this.redraw();
  }

  setTheme(isDark) {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    const style = getComputedStyle(document.documentElement);
    this.colours = Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    this.redraw();
  }

  /** All that changes only from one step to the next. */
  describe() {
    const { episode, step, picked } = this;
    byId("scrubber").value = step;
    byId("clock").textContent = `step ${step} of ${lengthOf(episode)}`;
    for (const timeline of this.timelines) timeline.read(step);
    this.seats.forEach((button, seat) => {
      const isInPlay = episode.some((take) => isAlive(take.units[seat], Math.min(step, take.length)));
      button.classList.toggle("fallen", !isInPlay);
      button.setAttribute("aria-pressed", seat === picked);
    });
    const card = (take) => cardOf(take, picked, Math.min(step, take.length), episode.length > 1);
    byId("cards").replaceChildren(...(picked === NOBODY ? [invitation()] : episode.map(card)));
    this.writeLink();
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
      this.time = Math.min(this.time + seconds * STEPS_PER_SECOND * byId("speed").value, length);
      this.ticked = now;
      if (this.time === length) this.play(false);
      else if (this.step !== before) this.describe();
      this.redraw();
    }
    for (const panel of this.panels) panel.draw(this.time, this.view, this.picked, this.colours);
    for (const timeline of this.timelines) timeline.moveTo(this.time);
  }
}

new Viewer(JSON.parse(byId("data").textContent));
