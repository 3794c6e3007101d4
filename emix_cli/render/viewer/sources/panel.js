// One policy's view of the field, with its caption.

import { courseOf } from "./camera.js";
import { element, total } from "./elements.js";
import { Field } from "./field.js";

const LEAST_DRAG = 4;
const ZOOM_PER_PIXEL = 0.002;
const MARKS = { Victory: "✓ ", Defeat: "✗ " };

export class Panel {
  /** `viewer` hears of what is done on the canvas, through `look(change)` and `pick(index)`. */
  constructor(outlines, viewer) {
    this.canvas = element("canvas", { role: "img", "aria-label": "The field" });
    this.field = new Field(this.canvas, outlines);
    this.method = element("strong", { class: "method" });
    this.source = element("span", { class: "source faint" });
    this.status = element("span", { class: "status" });
    const caption = element("div", { class: "caption" }, this.method, this.source, this.status);
    this.root = element("section", { class: "panel" }, caption, element("div", { class: "stage" }, this.canvas));
    this.listen(viewer);
  }

  show(take) {
    this.take = take;
    this.course = courseOf(take);
    this.method.textContent = take.method;
    this.source.textContent = `${take.title} · ${take.source}`;
    this.source.title = this.source.textContent;
  }

  /** A take that has ended keeps its last picture. */
  draw(clock, camera, picked, colours) {
    const { take, canvas } = this;
    const time = Math.min(clock, take.length);
    this.view = camera.viewOf(this.course, take.units[picked], time, canvas.clientWidth, canvas.clientHeight);
    if (this.view.scale > 0) this.field.draw(take, time, this.view, picked, colours);
    const ending = time === take.length ? `${MARKS[take.ending] ?? ""}${take.ending} · ` : "";
    this.status.textContent = `${ending}return ${total(take.reward.slice(0, Math.floor(time))).toFixed(1)}`;
  }

  /** A finger that moves up or down scrolls the page, so only one that sets off sideways pans. */
  listen(viewer) {
    const { canvas } = this;
    const pointers = new Map();
    let dragged = 0;
    const fromCentre = (event) => [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, fromCentre(event));
      dragged = 0;
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!pointers.has(event.pointerId)) return;
      const [before, now] = [pointers.get(event.pointerId), fromCentre(event)];
      const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
      const apart = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
      const [dx, dy] = now.map((at, axis) => at - before[axis]);
      pointers.set(event.pointerId, now);
      dragged += Math.hypot(dx, dy);
      if (other) viewer.look((camera) => camera.magnify(apart(now) / apart(before), ...other));
      else if (dragged > LEAST_DRAG && (event.pointerType !== "touch" || Math.abs(dx) > 2 * Math.abs(dy))) {
        viewer.look((camera) => camera.pan(camera.view ?? this.view, dx, dy));
      }
    });
    canvas.addEventListener("pointerup", (event) => {
      const isClick = pointers.delete(event.pointerId) && dragged <= LEAST_DRAG;
      if (isClick) viewer.pick(this.field.unitAt(event.offsetX, event.offsetY));
    });
    canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
    const onWheel = (event) => {
      event.preventDefault();
      viewer.look((camera) => camera.magnify(Math.exp(-event.deltaY * ZOOM_PER_PIXEL), ...fromCentre(event)));
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
  }
}
