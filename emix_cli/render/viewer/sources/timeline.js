// One take's figures on time axes. Takes that stand side by side share their scales.

import { clamp, element, figure, percent, shape } from "./elements.js";
import {
  fallenOf,
  firstDifference,
  fullNameOf,
  isBattle,
  lastStepOf,
  lengthOf,
  sideOf,
  strengthOf,
  surpriseOf,
} from "./episodes.js";

const CHARTS = [
  { key: "reward", title: () => "Reward", series: (take) => ({ "reward filled": take.reward }) },
  {
    key: "strength",
    title: (take) => (isBattle(take) ? "Health" : "On the grid"),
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
const PENS = { agent: "— agents ", enemy: "╌ enemy " };
const brief = (value) => `${Number(value.toPrecision(2))}`;

/** The deaths of one side in one step form a pile. */
const pilesOf = (take) => [...Map.groupBy(fallenOf(take), (unit) => `${lastStepOf(unit)} ${unit.isAgent}`).values()];

export class Timeline {
  constructor(episode, take, seek) {
    Object.assign(this, { take, seek, length: lengthOf(episode), difference: firstDifference(episode) });
    Object.assign(this, { cursors: [], readings: [] });
    this.root = element("section", { class: "timeline", "aria-label": `${take.method} over time` });
    if (episode.length > 1) this.root.append(element("b", { class: "method" }, take.method));
    for (const chart of CHARTS) this.addSeries(chart, episode);
    this.addDeaths(episode);
  }

  across(step) {
    return `${(100 * step) / this.length}%`;
  }

  upright(step, kind) {
    return shape("line", { class: kind, x1: this.across(step), x2: this.across(step), y1: "0", y2: "100%" });
  }

  /** `ends` are the figures at its top and bottom. */
  addChart(title, readings, ends, ...marks) {
    const chart = shape("svg", { class: "chart" }, ...marks);
    if (this.difference) chart.append(this.upright(this.difference.step, "first-difference"));
    this.cursors.push(chart.appendChild(this.upright(0, "cursor")));
    const seek = (event) => {
      const box = chart.getBoundingClientRect();
      this.seek(Math.round(clamp((event.clientX - box.left) / box.width, 0, 1) * this.length));
    };
    chart.addEventListener("click", seek);
    chart.addEventListener(
      "pointermove",
      (event) => event.pointerType === "mouse" && event.buttons === 1 && seek(event),
    );
    const scale = (kind, texts) => element("div", { class: kind }, ...texts.map((text) => element("span", {}, text)));
    const label = element("figcaption", {}, element("span", { class: "faint" }, title), ...readings);
    const steps = scale("steps", [0, `step ${this.length}`]);
    this.root.append(element("figure", {}, label, scale("scale", ends), chart, steps));
  }

  addSeries({ key, title, series, format }, episode) {
    const all = episode.flatMap((take) => Object.values(series(take)).flat());
    if (!all.length) return;
    const low = all.reduce((least, value) => Math.min(least, value ?? 0), 0);
    const high = all.reduce((most, value) => Math.max(most, value ?? 0), 0);
    const [plot, readings] = [
      { viewBox: `0 0 ${this.length} 1`, preserveAspectRatio: "none", overflow: "visible" },
      [],
    ];
    const lines = Object.entries(series(this.take)).map(([kind, values]) => {
      const point = (value, step) => `${step},${high > low ? (high - (value ?? 0)) / (high - low) : 1}`;
      const ends = kind.endsWith("filled") ? [point(0, 0), point(0, values.length - 1)] : ["", ""];
      const text = element("b", { "data-reading": key });
      readings.push(element("span", { class: kind }, PENS[kind] ?? "", text));
      this.readings.push((step) => {
        text.textContent = (format ?? figure)(values[step]);
      });
      return shape("polyline", { class: `series ${kind}`, points: [ends[0], ...values.map(point), ends[1]].join(" ") });
    });
    this.addChart(title(this.take), readings, [high, low].map(format ?? brief), shape("svg", plot, ...lines));
  }

  /** Each death is a block at its step. The agents' pile up from the middle, and the enemy's hang down. */
  addDeaths(episode) {
    const most = Math.max(1, ...episode.flatMap(pilesOf).map((pile) => pile.length));
    const marks = pilesOf(this.take).flatMap((pile) =>
      pile.map((unit, level) => {
        const y = `${50 + (50 * (unit.isAgent ? -level - 1 : level)) / most}%`;
        const place = { class: `death ${sideOf(unit)}`, x: this.across(lastStepOf(unit)), y, height: `${50 / most}%` };
        return shape("rect", { ...place, width: this.across(0.8) }, shape("title", {}, fullNameOf(unit)));
      }),
    );
    const key = [true, false].map((isAgent) => {
      const count = fallenOf(this.take).filter((unit) => unit.isAgent === isAgent).length;
      return element("span", { class: sideOf({ isAgent }) }, isAgent ? `▲ agents ${count}` : `▽ enemy ${count}`);
    });
    const middle = shape("line", { class: "middle", x1: 0, x2: "100%", y1: "50%", y2: "50%" });
    this.addChart(isBattle(this.take) ? "Deaths" : "Catches", key, [most, most], middle, ...marks);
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
