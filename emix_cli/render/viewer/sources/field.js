// Drawing one moment on a canvas, with the shots, hits and heals of the step that begins there.

import { eventsOf, inReach, isAlive, isBattle, NOBODY, placeOf } from "./episodes.js";
import { Pen } from "./pen.js";

const GROUND = { floor: /\.+/g, high: /\^+/g, ramp: /\/+/g, cliff: /c+/g };
const GRID_SHARE = 1.5;
const TRAIL_STEPS = 8;
const PICKING_PIXELS = 8;
// A line stops this share of a radius short of a unit's middle, where its number is.
const LINE_GAP = 0.5;

export class Field {
  constructor(canvas, outlines) {
    Object.assign(this, { canvas, pen: new Pen(canvas, outlines) });
  }

  pixel([x, y]) {
    const { view, width, height } = this;
    return [width / 2 + (x - view.x) * view.scale, height / 2 - (y - view.y) * view.scale];
  }

  /** Never larger than life on a battlefield, so that neighbours don't cover each other. */
  radiusOf(unit) {
    return unit.radius * this.view.scale * (isBattle(this.take) ? 1 : GRID_SHARE);
  }

  draw(take, time, view, picked, colours) {
    const { pen, canvas } = this;
    const step = Math.floor(time);
    Object.assign(this, { take, view, step, picked, width: canvas.clientWidth, height: canvas.clientHeight });
    this.places = take.units.map((unit) => this.pixel(placeOf(unit, time)));
    this.turn = take.units[picked]?.turns?.[step];
    pen.begin(colours);
    this.drawGround();
    if (this.turn) this.drawSight();
    const present = [...take.units.entries()].filter(([, unit]) => !unit.isAbsent);
    for (const [index, unit] of present) this.drawPast(unit, index);
    // Fliers and colossi go first, so that they hide nobody.
    const living = present.filter(([, unit]) => isAlive(unit, step)).sort(([, a], [, b]) => b.isAbove - a.isAbove);
    for (const [index, unit] of living) this.drawUnit(unit, index);
    for (const event of eventsOf(take, step)) this.drawEvent(event);
    for (const [index, unit] of living) this.drawNumber(unit, index, living);
    const reach = this.turn ? inReach(take, take.units[picked], this.turn) : [];
    for (const [index, unit] of present.filter(([each]) => each === picked || reach.includes(each))) {
      pen.arc(this.places[index], this.radiusOf(unit) + (index === picked ? 3 : 1));
      pen.stroke("ink", index === picked ? 2.5 : 1, index === picked ? [] : [3, 3]);
    }
  }

  drawGround() {
    const { pen, take } = this;
    const [[left, bottom], { scale }] = [this.pixel([0, 0]), this.view];
    pen.rectangles([[0, 0, this.width, this.height]]);
    pen.fill("wall");
    for (const [colour, cells] of Object.entries(GROUND)) {
      const box = (run, y) => [left + run.index * scale, bottom - y * scale, run[0].length * scale, -scale];
      pen.rectangles(take.terrain.flatMap((row, y) => [...row.matchAll(cells)].map((run) => box(run, y))));
      pen.fill(colour);
    }
    const [wide, tall] = [take.terrain[0].length * scale, take.terrain.length * scale];
    const columns = Array.from(take.terrain[0], (_, x) => [left + x * scale, bottom, 1, -tall]);
    pen.rectangles([...columns, ...take.terrain.map((_, y) => [left, bottom - y * scale, wide, 1])]);
    pen.fill("grid");
  }

  drawSight() {
    const { pen, picked } = this;
    const [unit, centre, { scale }] = [this.take.units[picked], this.places[picked], this.view];
    if (isBattle(this.take)) {
      pen.arc(centre, unit.reach * scale);
      pen.stroke("ink", 1.2, [3, 3], 0.6);
      pen.arc(centre, unit.sight * scale);
    } else {
      const side = unit.window * scale;
      pen.rectangles([[centre[0] - side / 2, centre[1] - side / 2, side, side]]);
    }
    pen.fill("agent", 0.08);
    pen.stroke("agent", 1.2, [], 0.7);
  }

  /** Where it fell, or else an agent's recent path. */
  drawPast(unit, index) {
    const { pen, step } = this;
    if (!isAlive(unit, step)) pen.remains(unit, this.places[index], this.radiusOf(unit));
    else if (unit.isAgent) {
      const first = index === this.picked ? 0 : Math.max(step - TRAIL_STEPS, 0);
      const past = Array.from({ length: step + 1 - first }, (_, later) => this.pixel(placeOf(unit, first + later)));
      pen.trail([...past, this.places[index]], index === this.picked);
    }
  }

  drawUnit(unit, index) {
    const { pen, step, turn } = this;
    const [centre, radius] = [this.places[index], this.radiusOf(unit)];
    const alpha = turn && index !== this.picked && !turn.sees.includes(index) ? 0.35 : 1;
    if (isBattle(this.take)) {
      const full = unit.maxHealth + unit.maxShield;
      pen.rings(centre, 0.95 * radius, unit.health[step] / full, unit.shield[step] / full, alpha);
      if (unit.cooldown[step] > 0) pen.cooldown(centre, radius, Math.min(unit.cooldown[step] / unit.period, 1), alpha);
    }
    pen.body(unit, centre, 0.95 * radius, unit.facing[step], alpha);
  }

  /** A unit that is above another has its number on its rim. */
  drawNumber(unit, index, living) {
    const [[x, y], radius] = [this.places[index], this.radiusOf(unit)];
    const isBelow = ([other]) => other !== index && this.apart(other, x, y) < radius;
    if (unit.isAbove && living.some(isBelow)) this.pen.number(unit, [x, y - radius], 0.6 * radius);
    else this.pen.number(unit, [x, y], radius);
  }

  drawEvent({ kind, source, target }) {
    const { picked, places } = this;
    const [dx, dy] = places[target].map((at, axis) => at - places[source][axis]);
    const [start, short] = [source, target].map((index) => LINE_GAP * this.radiusOf(this.take.units[index]));
    const alpha = [NOBODY, source, target].includes(picked) ? 1 : 0.3;
    const end = Math.hypot(dx, dy) - short;
    this.pen.event(kind, this.take.units[source], places[source], Math.atan2(dy, dx), start, end, alpha);
  }

  apart(index, x, y) {
    return Math.hypot(this.places[index][0] - x, this.places[index][1] - y);
  }

  /** The unit under a pixel of the latest picture, or NOBODY. The living come before the dead. */
  unitAt(x, y) {
    const gaps = this.take.units.map((unit, index) => {
      const apart = this.apart(index, x, y);
      if (unit.isAbsent || apart > this.radiusOf(unit) + PICKING_PIXELS) return Infinity;
      return apart + (isAlive(unit, this.step) ? 0 : PICKING_PIXELS);
    });
    return Math.min(...gaps) < Infinity ? gaps.indexOf(Math.min(...gaps)) : NOBODY;
  }
}
