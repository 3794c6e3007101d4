// Reading an episode's record. A take is one policy's play of an episode. Step n leads from moment n to moment n + 1.

import { total } from "./elements.js";

export const NOBODY = -1;
export const FIRST_ATTACK = 6;

export const isAlive = (unit, step) => step < unit.life;
export const agentsOf = (take) => take.units.filter((unit) => unit.isAgent);
export const nameOf = (unit) => `${unit.kind} ${unit.number}`;
export const sideOf = (unit) => (unit.isAgent ? "agent" : "enemy");
export const fullNameOf = (unit) => `${sideOf(unit)} ${nameOf(unit)}`;
export const lastStepOf = (unit) => Math.max(unit.life - 1, 0);
export const isBattle = (take) => take.units[0].maxHealth !== undefined;
export const lengthOf = (episode) => Math.max(...episode.map((take) => take.length));

/** Between two moments, a unit is drawn on the straight line from one place to the next. */
export function placeOf(unit, time) {
  const last = unit.x.length - 1;
  const from = Math.min(Math.floor(time), last);
  const [to, share] = [Math.min(from + 1, last), time - from];
  return [unit.x, unit.y].map((axis) => axis[from] + (axis[to] - axis[from]) * share);
}

/** The units at which an agent may aim in this turn. */
export function inReach(take, unit, turn) {
  const aims = isBattle(take) ? turn.options.filter((action) => action >= FIRST_ATTACK) : [];
  return aims.map((action) => unit.firstTarget + action - FIRST_ATTACK);
}

/** For each moment, the share of a side's health and shields that is left. On a grid, of its members. */
export function strengthOf(take, ofAgents) {
  const army = take.units.filter((unit) => unit.isAgent === ofAgents && !unit.isAbsent);
  const battle = isBattle(take);
  const full = total(army.map((unit) => (battle ? unit.maxHealth + unit.maxShield : 1)));
  const left = (unit, step) => (!isAlive(unit, step) ? 0 : battle ? unit.health[step] + unit.shield[step] : 1);
  return Array.from({ length: take.length + 1 }, (_, step) => total(army.map((unit) => left(unit, step))) / full);
}

export function surpriseOf(take) {
  const agents = agentsOf(take);
  return take.reward.map((_, step) => total(agents.map((agent) => agent.turns[step]?.surprise ?? 0)));
}

/** The shots, hits and heals of the steps from `first` to `last`, as the simulator gave them. */
export const eventsOf = (take, first, last = first) =>
  take.events
    .slice(first, last + 1)
    .flat()
    .map(([kind, source, target, amount]) => ({ kind, source, target, amount }));

/** Pairs of a unit's index and the sum of its events as their `role`, with the largest first. */
export function sumsBy(role, events) {
  const groups = Map.groupBy(events, (event) => event[role]);
  const sums = [...groups].map(([index, own]) => [index, total(own.map((event) => event.amount))]);
  return sums.sort((a, b) => b[1] - a[1]);
}

/** In the order in which they fell. */
export const fallenOf = (take) =>
  take.units.filter((unit) => !unit.isAbsent && unit.life <= take.length).sort((a, b) => a.life - b.life);

/** The first step in which two policies' actions differ and the first agent whose do, or null. */
export function firstDifference([left, right]) {
  if (!right) return null;
  const [ours, theirs] = [agentsOf(left), agentsOf(right)];
  for (let step = 0; step < Math.max(left.length, right.length); step++) {
    const seat = ours.findIndex((agent, own) => agent.turns[step]?.action !== theirs[own].turns[step]?.action);
    if (seat !== NOBODY) return { step, seat };
  }
  return null;
}
