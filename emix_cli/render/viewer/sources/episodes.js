// Reading an episode's record. A take is one policy's play of an episode. Step n leads from moment n to moment n + 1.

export const NOBODY = -1;
export const FIRST_ATTACK = 6;

export const isAlive = (unit, step) => step < unit.life;
export const agentsOf = (take) => take.units.filter((unit) => unit.isAgent);
export const nameOf = (unit) => `${unit.kind} ${unit.number}`;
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
  const army = take.units.filter((unit) => unit.isAgent === ofAgents);
  const battle = isBattle(take);
  const full = army.reduce((sum, unit) => sum + (battle ? unit.maxHealth + unit.maxShield : 1), 0);
  const left = (unit, step) => (!isAlive(unit, step) ? 0 : battle ? unit.health[step] + unit.shield[step] : 1);
  return Array.from({ length: take.length + 1 }, (_, step) => army.reduce((sum, u) => sum + left(u, step), 0) / full);
}

export function surpriseOf(take) {
  const agents = agentsOf(take);
  return take.reward.map((_, step) => agents.reduce((sum, agent) => sum + (agent.turns[step]?.surprise ?? 0), 0));
}

/** The first step in which two policies' actions differ, or null. */
export function firstDifference([left, right]) {
  if (!right) return null;
  const [ours, theirs] = [agentsOf(left), agentsOf(right)];
  for (let step = 0; step < Math.max(left.length, right.length); step++) {
    if (ours.some((agent, seat) => agent.turns[step]?.action !== theirs[seat].turns[step]?.action)) return step;
  }
  return null;
}
