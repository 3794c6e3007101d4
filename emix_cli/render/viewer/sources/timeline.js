// One take's figures on a time axis. Takes that stand side by side share their scales.

import { clamp, element, figure, shape } from "./elements.js";
import { firstDifference, isBattle, lengthOf, nameOf, strengthOf, surpriseOf } from "./episodes.js";

const TICK_GAPS = [1, 2, 5, 10, 20, 50, 100, 200, 500];
const MOST_TICKS = 8;
const percent = (share) => `${Math.round(100 * share)}%`;

const ROWS = [
  { key: "reward", title: () => "Reward", series: (take) => ({ "reward filled": take.reward }) },
  {
    key: "strength",
    title: (take) => (isBattle(take) ? "Armies' health" : "Still on the grid"),
    series: (take) => ({ agent: strengthOf(take, true), enemy: strengthOf(take, false) }),
    format: percent,
  },
  { key: "value", title: () => "Team's value", series: (take) => (take.value ? { value: take.value } : {}) },
  {
    key: "surprise",
    title: () => "Surprise",
    series: (take) => (take.hasSurprise ? { "surprise filled": surpriseOf(take) } : {}),
  },
];

export class Timeline {
  constructor(episode, take, seek) {
    this.take = take;
    this.length = lengthOf(episode);
    this.difference = firstDifference(episode);
    this.seek = seek;
    this.cursors = [];
    this.readings = [];
    this.root = element("section", { class: "timeline", "aria-label": `${take.method} over time` });
    for (const row of ROWS) this.addRow(row, episode);
    this.addDeaths();
    this.addAxis(episode.length > 1 ? take.method : "Step");
  }

  across(step) {
    return `${(100 * step) / this.length}%`;
  }

  upright(step, kind) {
    return shape("line", { class: kind, x1: this.across(step), x2: this.across(step), y1: "-8%", y2: "108%" });
  }

  addChart(label, kind, ...marks) {
    const chart = shape("svg", { class: `chart ${kind}` }, ...marks);
    if (kind !== "axis") {
      if (this.difference !== null) chart.append(this.upright(this.difference, "first-difference"));
      this.cursors.push(chart.appendChild(this.upright(0, "cursor")));
    }
    const seek = (event) => {
      const box = chart.getBoundingClientRect();
      if (event.buttons) this.seek(Math.round(clamp((event.clientX - box.left) / box.width, 0, 1) * this.length));
    };
    chart.addEventListener("pointerdown", seek);
    chart.addEventListener("pointermove", seek);
    this.root.append(element("div", { class: "label" }, ...label), chart);
  }

  addRow({ key, title, series, format = figure }, episode) {
    const all = episode.flatMap((take) => Object.values(series(take)).flat());
    if (!all.length) return;
    const low = all.reduce((least, value) => Math.min(least, value ?? 0), 0);
    const high = all.reduce((most, value) => Math.max(most, value ?? 0), low + 1e-9);
    const [plot, reading] = [{ viewBox: `0 0 ${this.length} 1`, preserveAspectRatio: "none" }, []];
    const lines = Object.entries(series(this.take)).map(([kind, values]) => {
      const point = (value, step) => `${step},${(high - (value ?? 0)) / (high - low)}`;
      const ends = kind.endsWith("filled") ? [point(0, 0), point(0, values.length - 1)] : ["", ""];
      const text = element("span", { class: `reading ${kind}`, "data-reading": key });
      reading.push(...(reading.length ? [" vs "] : []), text);
      this.readings.push((step) => {
        text.textContent = format(values[step]);
      });
      return shape("polyline", { class: `series ${kind}`, points: [ends[0], ...values.map(point), ends[1]].join(" ") });
    });
    const label = [element("span", { class: "faint" }, title(this.take)), element("span", {}, ...reading)];
    this.addChart(
      label,
      key === "strength" ? key : `of-${key}`,
      shape("svg", { ...plot, overflow: "visible" }, ...lines),
    );
  }

  /** A death is marked at the step in which it came. */
  addDeaths() {
    const fallen = this.take.units.filter((unit) => !unit.isAbsent && unit.life <= this.take.length);
    const marks = fallen.map((unit) => {
      const [side, y, mark] = unit.isAgent ? ["agent", "25%", "●"] : ["enemy", "75%", "×"];
      const place = { class: `death ${side}`, x: this.across(Math.max(unit.life - 1, 0)), y };
      return shape("text", place, mark, shape("title", {}, `${side} ${nameOf(unit)}`));
    });
    const key = [element("span", { class: "agent" }, "● agent "), element("span", { class: "enemy" }, "× enemy")];
    const title = element("span", { class: "faint" }, isBattle(this.take) ? "Deaths" : "Catches");
    this.addChart([title, element("span", {}, ...key)], "deaths", ...marks);
  }

  addAxis(title) {
    const gap = TICK_GAPS.find((each) => this.length / each <= MOST_TICKS) ?? this.length;
    const steps = Array.from({ length: Math.floor(this.length / gap) + 1 }, (_, tick) => tick * gap);
    const ticks = steps.map((step) => shape("text", { class: "faint", x: this.across(step), y: "40%" }, step));
    this.addChart([element("span", { class: "faint method" }, title)], "axis", ...ticks);
  }

  moveTo(time) {
    for (const cursor of this.cursors) {
      cursor.setAttribute("x1", this.across(time));
      cursor.setAttribute("x2", this.across(time));
    }
  }

  read(step) {
    for (const read of this.readings) read(Math.min(step, this.take.length));
  }
}
