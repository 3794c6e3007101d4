// What part of the ground is shown. A view is a centre, and a scale in pixels for each cell.

import { clamp } from "./elements.js";
import { isAlive, isBattle } from "./episodes.js";

const MARGIN = 1.4;
const LEAST_SPAN = 8;
const STEPS_EITHER_SIDE = 2;
const SCALES = [4, 300];

function boundsAt(take, step) {
  if (!isBattle(take)) return [0.5, 0.5, take.terrain.length - 0.5, take.terrain.length - 0.5];
  const living = take.units.filter((unit) => isAlive(unit, step));
  const shown = living.length ? living : take.units;
  const [xs, ys] = ["x", "y"].map((axis) => shown.map((unit) => unit[axis][step] ?? unit[axis].at(-1)));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

function overNeighbours(bounds, combine) {
  return bounds.map((own, step) => {
    const near = bounds.slice(Math.max(step - STEPS_EITHER_SIDE, 0), step + STEPS_EITHER_SIDE + 1);
    return own.map((_, side) =>
      combine(
        near.map((each) => each[side]),
        side,
      ),
    );
  });
}

/** Bounds that hold the living at each moment. They are widened and then averaged, so that they move gently. */
export function followingBounds(take) {
  const exact = Array.from({ length: take.length + 1 }, (_, step) => boundsAt(take, step));
  const widened = overNeighbours(exact, (values, side) => (side < 2 ? Math.min : Math.max)(...values));
  return overNeighbours(widened, (values) => values.reduce((sum, value) => sum + value) / values.length);
}

export function followingView(bounds, time, width, height) {
  const step = Math.floor(time);
  const next = bounds[step + 1] ?? bounds[step];
  const [left, bottom, right, top] = bounds[step].map((value, side) => value + (next[side] - value) * (time - step));
  const [wide, tall] = [right - left, top - bottom].map((span) => Math.max(span + 2 * MARGIN, LEAST_SPAN));
  return { x: (left + right) / 2, y: (bottom + top) / 2, scale: Math.min(width / wide, height / tall) };
}

export const panned = (view, dx, dy) => ({ ...view, x: view.x - dx / view.scale, y: view.y + dy / view.scale });

/** The point that lies (dx, dy) pixels from the centre stays where it is. */
export function zoomed(view, factor, dx = 0, dy = 0) {
  const scale = clamp(view.scale * factor, ...SCALES);
  return panned({ ...panned(view, -dx, -dy), scale }, dx, dy);
}
