// Drawing one moment on a canvas. Agents are solid and enemies hollow, so that the sides differ by more than colour.

import { inReach, isAlive, isBattle, NOBODY, placeOf } from "./episodes.js";

const GROUND = { ".": "floor", "^": "high", "/": "ramp", c: "cliff" };
const BODY_SHARE = 0.76;
const LEAST_RADIUS = 8;
const TRAIL_STEPS = 8;
const TOP = -Math.PI / 2;

export class Field {
  constructor(canvas, outlines) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    this.outlines = outlines;
  }

  pixel([x, y]) {
    const { view, canvas } = this;
    return [canvas.clientWidth / 2 + (x - view.x) * view.scale, canvas.clientHeight / 2 - (y - view.y) * view.scale];
  }

  radiusOf(unit) {
    return Math.max(unit.radius * this.view.scale, LEAST_RADIUS);
  }

  stroke(colour, width, dashes = [], alpha = 1) {
    Object.assign(this.pen, { strokeStyle: this.colours[colour], lineWidth: width, globalAlpha: alpha });
    this.pen.setLineDash(dashes);
    this.pen.stroke();
  }

  fill(colour, alpha = 1) {
    Object.assign(this.pen, { fillStyle: this.colours[colour], globalAlpha: alpha });
    this.pen.fill();
  }

  path(points) {
    this.pen.beginPath();
    for (const point of points) this.pen.lineTo(...point);
  }

  arc(centre, radius, from = 0, to = 1) {
    this.pen.beginPath();
    this.pen.arc(...centre, radius, TOP + 2 * Math.PI * from, TOP + 2 * Math.PI * to);
  }

  draw(take, time, view, picked, colours) {
    const { canvas, pen } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    Object.assign(this, { take, view, colours, step: Math.floor(time) });
    Object.assign(pen, { lineJoin: "round", textAlign: "center", textBaseline: "middle" });
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.places = take.units.map((unit) => this.pixel(placeOf(unit, time)));
    this.drawGround();
    const turn = take.units[picked]?.turns?.[this.step];
    if (turn) this.drawSight(picked);
    take.units.forEach((unit, index) => {
      this.drawTraces(unit, index, index === picked);
    });
    const reach = turn ? inReach(take, take.units[picked], turn) : [];
    take.units.forEach((unit, index) => {
      if (!isAlive(unit, this.step)) return;
      const isUnseen = turn && index !== picked && !turn.sees.includes(index);
      this.drawUnit(unit, this.places[index], isUnseen ? 0.35 : 1);
      if (index !== picked && !reach.includes(index)) return;
      this.arc(this.places[index], this.radiusOf(unit) + 3);
      this.stroke("ink", index === picked ? 2.5 : 1.2, index === picked ? [] : [3, 3]);
    });
  }

  drawGround() {
    const { pen, take, view, canvas } = this;
    pen.beginPath();
    pen.rect(0, 0, canvas.clientWidth, canvas.clientHeight);
    this.fill("wall");
    const [left, bottom] = this.pixel([0, 0]);
    for (const [cell, colour] of Object.entries(GROUND)) {
      pen.beginPath();
      take.terrain.forEach((row, y) => {
        for (const run of row.matchAll(new RegExp(`[${cell === "^" ? "\\^" : cell}]+`, "g"))) {
          pen.rect(left + run.index * view.scale, bottom - y * view.scale, run[0].length * view.scale, -view.scale);
        }
      });
      this.fill(colour);
    }
    const [wide, tall] = [take.terrain[0].length * view.scale, take.terrain.length * view.scale];
    pen.beginPath();
    for (let x = 0; x <= wide + 1; x += view.scale) pen.rect(left + x, bottom, 1, -tall);
    for (let y = 0; y <= tall + 1; y += view.scale) pen.rect(left, bottom - y, wide, 1);
    this.fill("grid");
  }

  drawSight(index) {
    const [unit, centre, scale] = [this.take.units[index], this.places[index], this.view.scale];
    if (isBattle(this.take)) {
      this.arc(centre, unit.reach * scale);
      this.stroke("ink", 1.2, [3, 3], 0.6);
      this.arc(centre, unit.sight * scale);
    } else {
      const side = unit.window * scale;
      this.pen.beginPath();
      this.pen.rect(centre[0] - side / 2, centre[1] - side / 2, side, side);
    }
    this.fill("agent", 0.08);
    this.stroke("agent", 1.2, [], 0.7);
  }

  /** Where it fell; or else an agent's recent path, and the line to its target. */
  drawTraces(unit, index, isPicked) {
    const { step, places } = this;
    const [side, [x, y]] = [unit.isAgent ? "agent" : "enemy", places[index]];
    if (unit.isAbsent) return;
    if (!isAlive(unit, step)) {
      const arm = 0.45 * this.radiusOf(unit);
      for (const slope of [-1, 1]) {
        this.path([-arm, arm].map((along) => [x + along, y + along * slope]));
        this.stroke(side, 2, [], 0.45);
      }
      return;
    }
    if (unit.isAgent) {
      const first = isPicked ? 0 : Math.max(step - TRAIL_STEPS, 0);
      const past = Array.from({ length: step + 1 - first }, (_, later) => this.pixel(placeOf(unit, first + later)));
      this.path([...past, [x, y]]);
      this.stroke("agent", isPicked ? 3 : 2, [1, 4], isPicked ? 0.8 : 0.35);
    }
    const target = unit.target?.[step] ?? NOBODY;
    if (target === NOBODY || !isAlive(this.take.units[target], step)) return;
    this.path([[x, y], places[target]]);
    const width = isPicked ? 3 : unit.isAgent ? 1.8 : 1.2;
    this.stroke(unit.heals ? "health" : side, width, unit.isAgent ? [] : [5, 4], unit.isAgent || isPicked ? 0.9 : 0.55);
  }

  /** Health and then shield run round the unit's own edge, where they cover no neighbour. */
  drawRings(unit, centre, radius, alpha) {
    const [step, full, width] = [this.step, unit.maxHealth + unit.maxShield, Math.max(0.15 * radius, 1.6)];
    const [health, shield] = [unit.health[step] / full, unit.shield[step] / full];
    this.arc(centre, radius);
    this.fill("card", alpha);
    this.arc(centre, radius - width / 2);
    this.stroke("line", width, [], alpha);
    this.arc(centre, radius - width / 2, 0, health);
    this.stroke("health", width, [], alpha);
    this.arc(centre, radius - width / 2, health, health + shield);
    this.stroke("shield", 0.55 * width, [], alpha);
  }

  drawUnit(unit, centre, alpha) {
    const { pen, step } = this;
    const battle = isBattle(this.take);
    const radius = this.radiusOf(unit) * (battle ? BODY_SHARE : 1.15);
    if (battle) this.drawRings(unit, centre, this.radiusOf(unit), alpha);
    const [cos, sin] = [Math.cos, Math.sin].map((part) => part(unit.facing[step]) * radius);
    const corner = ([along, aside]) => [centre[0] + along * cos - aside * sin, centre[1] - along * sin - aside * cos];
    this.path(this.outlines[unit.glyph].map(corner));
    pen.closePath();
    this.fill(unit.isAgent ? "agent" : "enemy-fill", alpha);
    this.stroke(unit.isAgent ? "agent" : "enemy", Math.max(0.11 * radius, 1.2), [], alpha);
    // A narrow shape would leave a small unit's number without a ground.
    this.arc(centre, Math.max(0.52 * radius, LEAST_RADIUS - 2));
    this.fill(unit.isAgent ? "agent" : "enemy-fill", alpha);
    if (battle && unit.cooldown[step] > 0) {
      this.arc(centre, this.radiusOf(unit) + 1, 0, Math.min(unit.cooldown[step] / unit.period, 1));
      this.stroke("faint", 1.5, [], alpha);
    }
    const size = Math.max(radius * (unit.number < 10 ? 1.05 : 0.85), 9);
    Object.assign(pen, { font: `700 ${size}px system-ui, sans-serif`, globalAlpha: alpha });
    pen.fillStyle = this.colours[unit.isAgent ? "on-agent" : "ink"];
    pen.fillText(unit.number, centre[0], centre[1] + 0.05 * size);
  }

  /** The living unit under a pixel of the latest picture, or NOBODY. */
  unitAt(x, y) {
    const gaps = this.take.units.map((unit, index) => {
      const apart = Math.hypot(this.places[index][0] - x, this.places[index][1] - y);
      return isAlive(unit, this.step) && apart < this.radiusOf(unit) + LEAST_RADIUS ? apart : Infinity;
    });
    return Math.min(...gaps) < Infinity ? gaps.indexOf(Math.min(...gaps)) : NOBODY;
  }
}
