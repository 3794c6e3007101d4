// One policy's view of the field, with its caption and its key.

import { followingBounds, followingView, panned, zoomed } from "./camera.js";
import { element } from "./elements.js";
import { isBattle } from "./episodes.js";
import { Field } from "./field.js";

const LEAST_DRAG = 4;
const ZOOM_PER_PIXEL = 0.002;
const MARKS = { Victory: "✓ ", Defeat: "✗ " };

function keyTo(take) {
  const entries = isBattle(take)
    ? {
        agent: "● agent",
        enemy: "○ enemy",
        health: "◠ health",
        shield: "◠ shield, thinner",
        faint: "◠ cooldown, outside",
      }
    : { agent: "◆ predator", enemy: "○ prey" };
  const marks = Object.entries(entries).map(([kind, text]) => {
    return element("span", { class: "faint" }, element("b", { class: kind }, text[0]), text.slice(1));
  });
  return isBattle(take) ? [...marks, element("span", { class: "faint" }, "— target")] : marks;
}

export class Panel {
  /** `viewer` hears of what is done on the canvas, through `look(view)` and `pick(index)`. */
  constructor(outlines, viewer) {
    this.canvas = element("canvas", { role: "img", "aria-label": "The field" });
    this.field = new Field(this.canvas, outlines);
    this.method = element("strong", { class: "method" });
    this.source = element("span", { class: "source faint" });
    this.status = element("span", { class: "status" });
    this.key = element("div", { class: "key" });
    const caption = element("div", { class: "caption" }, this.method, this.source, this.status);
    const stage = element("div", { class: "stage" }, this.canvas);
    this.root = element("section", { class: "panel" }, caption, stage, this.key);
    this.listen(viewer);
  }

  show(take) {
    this.take = take;
    this.bounds = followingBounds(take);
    this.method.textContent = take.method;
    this.source.textContent = `${take.title} · ${take.source}`;
    this.source.title = this.source.textContent;
    this.key.replaceChildren(...keyTo(take));
  }

  /** A take that has ended keeps its last picture. */
  draw(clock, view, picked, colours) {
    const { take, canvas } = this;
    const time = Math.min(clock, take.length);
    this.view = view ?? followingView(this.bounds, time, canvas.clientWidth, canvas.clientHeight);
    if (this.view.scale > 0) this.field.draw(take, time, this.view, picked, colours);
    const earned = take.reward.slice(0, Math.floor(time)).reduce((sum, reward) => sum + reward, 0);
    const ending = time === take.length ? `${MARKS[take.ending] ?? ""}${take.ending} · ` : "";
    this.status.textContent = `${ending}return ${earned.toFixed(1)}`;
  }

  listen(viewer) {
    const { canvas } = this;
    const pointers = new Map();
    let dragged = 0;
    const fromCentre = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
    const look = (view) => {
      this.view = view;
      viewer.look(view);
    };
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, fromCentre(event));
      dragged = 0;
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!pointers.has(event.pointerId)) return;
      const [before, now] = [pointers.get(event.pointerId), fromCentre(event)];
      const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
      const apart = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
      pointers.set(event.pointerId, now);
      dragged += Math.hypot(now[0] - before[0], now[1] - before[1]);
      if (other) look(zoomed(this.view, apart(now) / apart(before), ...other));
      else if (dragged > LEAST_DRAG) look(panned(this.view, now[0] - before[0], now[1] - before[1]));
    });
    canvas.addEventListener("pointerup", (event) => {
      pointers.delete(event.pointerId);
      if (dragged <= LEAST_DRAG) viewer.pick(this.field.unitAt(event.offsetX, event.offsetY));
    });
    canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
    const onWheel = (event) => {
      event.preventDefault();
      look(zoomed(this.view, Math.exp(-event.deltaY * ZOOM_PER_PIXEL), ...fromCentre(event)));
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
  }
}
