// The marks of which the field and its key are made. The sides differ by shape as well as by colour.

import { sideOf } from "./episodes.js";

const TOP = -Math.PI / 2;
const BODY_SHARE = 0.76;
const LEAST_RINGED_RADIUS = 9;
const LEAST_FONT = 8;
const HEAD = 7;

export class Pen {
  constructor(canvas, outlines) {
    Object.assign(this, { canvas, outlines, context: canvas.getContext("2d") });
  }

  begin(colours) {
    const { canvas, context } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.colours = colours;
    Object.assign(context, { lineJoin: "round", textAlign: "center", textBaseline: "middle" });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
  }

  stroke(colour, width, dashes = [], alpha = 1) {
    Object.assign(this.context, { strokeStyle: this.colours[colour], lineWidth: width, globalAlpha: alpha });
    this.context.setLineDash(dashes);
    this.context.stroke();
  }

  fill(colour, alpha = 1) {
    Object.assign(this.context, { fillStyle: this.colours[colour], globalAlpha: alpha });
    this.context.fill();
  }

  path(points, isClosed = false) {
    this.context.beginPath();
    for (const point of points) this.context.lineTo(...point);
    if (isClosed) this.context.closePath();
  }

  rectangles(boxes) {
    this.context.beginPath();
    for (const box of boxes) this.context.rect(...box);
  }

  arc(centre, radius, from = 0, to = 1) {
    this.context.beginPath();
    this.context.arc(...centre, radius, TOP + 2 * Math.PI * from, TOP + 2 * Math.PI * to);
  }

  write(text, [x, y], size, colour) {
    const font = `700 ${Math.round(size)}px system-ui, sans-serif`;
    Object.assign(this.context, { font, globalAlpha: 1, fillStyle: this.colours[colour] });
    this.context.fillText(text, x, y + 0.05 * size);
  }

  /** Health and then shield run round the unit's own edge, where they cover no neighbour. */
  rings(centre, radius, health, shield, alpha = 1) {
    const width = Math.max(0.15 * radius, 1.4);
    this.arc(centre, radius);
    this.fill("card", alpha);
    for (const [colour, from, to, share] of [
      ["line", 0, 1, 1],
      ["health", 0, health, 1],
      ["shield", health, health + shield, 0.55],
    ]) {
      this.arc(centre, radius - width / 2, from, to);
      this.stroke(colour, share * width, [], alpha);
    }
  }

  cooldown(centre, radius, share, alpha = 1) {
    // In a crowd of small units, it would join each to its neighbours.
    if (radius < LEAST_RINGED_RADIUS) return;
    this.arc(centre, radius + 1, 0, share);
    this.stroke("faint", 1.5, [], alpha);
  }

  body(unit, centre, size, facing, alpha = 1) {
    const [radius, ground] = [BODY_SHARE * size, unit.isAgent ? "agent" : "enemy-fill"];
    const [cos, sin] = [Math.cos, Math.sin].map((part) => part(facing) * radius);
    const corner = ([along, aside]) => [centre[0] + along * cos - aside * sin, centre[1] - along * sin - aside * cos];
    this.path(this.outlines[unit.glyph].map(corner), true);
    this.fill(ground, alpha);
    this.stroke(sideOf(unit), Math.max(0.11 * radius, 1), [], alpha);
  }

  /** It has a ground of its own, which a narrow or a pale shape would not give it. */
  number(unit, centre, radius) {
    const size = Math.max(radius * (unit.number < 10 ? 0.8 : 0.65), LEAST_FONT);
    if (radius < 0.7 * LEAST_FONT) return;
    this.arc(centre, 0.55 * size);
    this.fill(unit.isAgent ? "agent" : "enemy-fill");
    this.write(unit.number, centre, size, unit.isAgent ? "on-agent" : "ink");
  }

  /** An agent leaves a cross, and an enemy a dotted ring. */
  remains(unit, [x, y], radius) {
    const arm = Math.max(0.45 * radius, 3);
    for (const slope of unit.isAgent ? [-1, 1] : []) {
      this.path([-arm, arm].map((along) => [x + along, y + along * slope]));
      this.stroke("agent", 2, [], 0.7);
    }
    if (!unit.isAgent) {
      this.arc([x, y], Math.max(1.3 * arm, 0.8 * LEAST_FONT));
      this.stroke("enemy", 1, [2, 2], 0.7);
    }
    if (unit.number !== undefined) this.write(unit.number, [x + (unit.isAgent ? arm + 6 : 0), y], LEAST_FONT, "faint");
  }

  trail(points, isPicked) {
    this.path(points);
    this.stroke("agent", isPicked ? 3 : 2, [1, 4], isPicked ? 0.8 : 0.4);
  }

  /** From `start` to `end` pixels along a ray. A hit ends in an arrow, a heal in a dot, and a mere shot in nothing. */
  event(kind, source, origin, angle, start, end, alpha = 1) {
    const colour = kind === "heal" ? "health" : sideOf(source);
    this.context.save();
    this.context.translate(...origin);
    this.context.rotate(angle);
    this.path([start, end].map((along) => [along, 0]));
    this.stroke(colour, kind === "shot" ? 0.8 : 1.8, source.isAgent ? [] : [5, 3], alpha);
    if (kind === "heal") this.arc([end, 0], HEAD / 2);
    const head = [0, 0.5, -0.5].map((aside) => [end - 2 * HEAD * Math.abs(aside), HEAD * aside]);
    if (kind === "hit") this.path(head, true);
    if (kind !== "shot") {
      this.fill(source.isAgent ? colour : "card", alpha);
      this.stroke(source.isAgent ? "ink" : colour, source.isAgent ? 0.7 : 1.5, [], alpha);
    }
    this.context.restore();
  }
}
