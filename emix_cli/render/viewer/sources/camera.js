// What part of the ground is shown. A view is a centre, and a scale in pixels for each cell.

import { clamp, total } from "./elements.js";
import { eventsOf, isAlive, isBattle, placeOf } from "./episodes.js";

const MARGIN = 1.2;
const LEAST_SPAN = 8;
const STEPS_EITHER_SIDE = 2;
const SCALES = [4, 300];
const ZOOMS = [0.25, 8];

function boundsOf(units, step) {
  const [xs, ys] = [0, 1].map((axis) => units.map((unit) => placeOf(unit, step)[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

function livingBounds(take, step) {
  if (!isBattle(take)) return [0.5, 0.5, take.terrain.length - 0.5, take.terrain.length - 0.5];
  const living = take.units.filter((unit) => isAlive(unit, step));
  return boundsOf(living.length ? living : take.units, step);
}

/** The place of the unit that is hit in this step or the soonest after, or else of the last one that was. */
function hotSpot(take, step) {
  const isBusy = (events) => events.length > 0;
  const next = take.events.findIndex((events, later) => later >= step && isBusy(events));
  const [event] = eventsOf(take, next < 0 ? take.events.findLastIndex(isBusy) : next);
  return placeOf(take.units[event?.target ?? 0], step);
}

function overNeighbours(rows, combine) {
  return rows.map((own, step) => {
    const near = rows.slice(Math.max(step - STEPS_EITHER_SIDE, 0), step + STEPS_EITHER_SIDE + 1);
    const column = (side) => near.map((each) => each[side]);
    return own.map((_, side) => combine(column(side), side));
  });
}

/** For each moment, bounds that hold the living and then the hot spot. They are averaged, so that they move gently. */
export function courseOf(take) {
  const moments = Array.from({ length: take.length + 1 }, (_, step) => livingBounds(take, step));
  const widened = overNeighbours(moments, (values, side) => (side < 2 ? Math.min : Math.max)(...values));
  const rows = widened.map((bounds, step) => [...bounds, ...hotSpot(take, step)]);
  return overNeighbours(rows, (values) => total(values) / values.length);
}

export class Camera {
  /** It `follows` the "fight" or the picked "unit", at `zoom` times the scale that fits all. Or it has a fixed `view`. */
  constructor() {
    this.zoom = 1;
    this.follow("fight");
  }

  follow(subject) {
    Object.assign(this, { follows: subject, view: null });
  }

  hold(view) {
    Object.assign(this, { follows: null, view });
  }

  pan(view, dx, dy) {
    this.hold({ ...view, x: view.x - dx / view.scale, y: view.y + dy / view.scale });
  }

  /** In a fixed view, the point that lies (dx, dy) pixels from the centre stays where it is. */
  magnify(factor, dx = 0, dy = 0) {
    if (this.follows) this.zoom = clamp(this.zoom * factor, ...ZOOMS);
    else {
      this.pan(this.view, -dx, -dy);
      this.pan({ ...this.view, scale: clamp(this.view.scale * factor, ...SCALES) }, dx, dy);
    }
  }

  viewOf(course, unit, time, width, height) {
    if (this.view) return this.view;
    const step = Math.floor(time);
    const next = course[step + 1] ?? course[step];
    const [left, bottom, right, top, ...hot] = course[step].map((at, side) => at + (next[side] - at) * (time - step));
    const [wide, tall] = [right - left, top - bottom].map((span) => Math.max(span + 2 * MARGIN, LEAST_SPAN));
    const scale = this.zoom * Math.min(width / wide, height / tall);
    // Once the living no longer fit, the view leans towards the hot spot as far as they let it.
    const slack = [wide - width / scale, tall - height / scale].map((spare) => Math.max(spare / 2, 0));
    const middle = [(left + right) / 2, (bottom + top) / 2];
    const centre = middle.map((at, axis) => clamp(hot[axis], at - slack[axis], at + slack[axis]));
    const [x, y] = this.follows === "unit" && unit ? placeOf(unit, time) : centre;
    return { x, y, scale };
  }
}
