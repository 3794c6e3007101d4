// The key under the field. It is drawn by the field's own pen, so the two always agree.

import { byId, element } from "./elements.js";
import { eventsOf, isBattle, sideOf } from "./episodes.js";
import { Pen } from "./pen.js";

const MIDDLE = [12, 10];
const [AGENT, ENEMY] = [{ isAgent: true }, { isAgent: false }];
const line = (kind, source) => (pen) => pen.event(kind, source, [0, 10], 0, 1, 21);

function entriesOf(episode) {
  const entries = {};
  for (const unit of episode[0].units.filter((each) => !each.isAbsent)) {
    entries[isBattle(episode[0]) ? `${sideOf(unit)} ${unit.kind}` : unit.kind] = (pen) => pen.body(unit, MIDDLE, 10, 0);
  }
  entries["fallen agent"] = (pen) => pen.remains(AGENT, MIDDLE, 10);
  entries["fallen enemy"] = (pen) => pen.remains(ENEMY, MIDDLE, 10);
  entries.trail = (pen) => pen.trail([[2, 10], MIDDLE, [22, 10]], true);
  if (!isBattle(episode[0])) return entries;
  const kinds = episode.flatMap((take) => eventsOf(take, 0, take.length)).map((event) => event.kind);
  return {
    ...entries,
    "health, then shield": (pen) => pen.rings(MIDDLE, 9, 0.5, 0.35),
    cooldown: (pen) => pen.cooldown([8, 12], 9, 0.3),
    ...(episode[0].knowsHits && { "agent's hit": line("hit", AGENT), "enemy's hit": line("hit", ENEMY) }),
    ...(kinds.includes("shot") && {
      [episode[0].knowsHits ? "shot, no hit yet" : "agent's shot"]: line("shot", AGENT),
    }),
    ...(kinds.includes("heal") && { heal: line("heal", AGENT) }),
  };
}

export function drawKey(episode, outlines, colours) {
  const entries = Object.entries(entriesOf(episode)).map(([text, draw]) => ({ text, draw, canvas: element("canvas") }));
  byId("key").replaceChildren(...entries.map(({ text, canvas }) => element("li", {}, canvas, text)));
  for (const { draw, canvas } of entries) {
    const pen = new Pen(canvas, outlines);
    pen.begin(colours);
    draw(pen);
  }
}
