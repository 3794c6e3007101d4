// What the picked unit is, sees, weighs and suffers at one step. Each policy has a column, and no row ever moves.

import { element, figure } from "./elements.js";
import { eventsOf, inReach, isAlive, isBattle, lastStepOf, nameOf, sumsBy } from "./episodes.js";
import { CHOOSERS, fateOf } from "./story.js";

// These have room for two lines. The minor facts come last, so their length moves nothing.
const LONG_FACTS = ["Hit by", "Hits"];
const MINOR_FACTS = ["Place", "Cooldown", "Surprise", "Sees", "Reaches"];

/** As in "0–3, 7". */
function ranges(numbers) {
  const ends = numbers.filter((number) => !numbers.includes(number + 1));
  const starts = numbers.filter((number) => !numbers.includes(number - 1));
  return starts.map((start, run) => (start === ends[run] ? start : `${start}–${ends[run]}`)).join(", ");
}

/** Numbers by side, as in "enemies 0, 3; agents 1". */
function listed(take, indices) {
  const sides = [false, true].map((isAgent) => {
    const numbers = indices.filter((index) => take.units[index].isAgent === isAgent).map((i) => take.units[i].number);
    return numbers.length ? `${isAgent ? "agents" : isBattle(take) ? "enemies" : "prey"} ${ranges(numbers)}` : "";
  });
  return sides.filter(Boolean).join("; ") || "nobody";
}

/** Those at the other end of a unit's hits or heals, with the amounts. */
function partners(take, index, kind, role, ...steps) {
  const own = eventsOf(take, ...steps).filter((event) => event.kind === kind && event[role] === index);
  const sums = sumsBy(role === "source" ? "target" : "source", own);
  return sums.map(([other, sum]) => `${nameOf(take.units[other])} (${Number(sum.toFixed(1))})`).join(", ") || "nobody";
}

/** Undefined stands for a fact that the unit has at other steps. */
function factsOf(take, index, step) {
  const unit = take.units[index];
  const [turn, now] = [unit.turns?.[step], (text) => (isAlive(unit, step) ? text() : undefined)];
  const facts = {};
  if (unit.isAgent) {
    facts.Action = turn && unit.actionNames[turn.action];
    if (unit.turns.some((each) => each.chosenBy))
      facts["Chosen by"] = turn && (CHOOSERS[turn.chosenBy] ?? "the policy");
  }
  if (isBattle(take)) {
    facts.Health = now(() => `${unit.health[step]} of ${unit.maxHealth}`);
    if (unit.maxShield) facts.Shield = now(() => `${unit.shield[step]} of ${unit.maxShield}`);
    if (!unit.heals)
      facts.Cooldown = now(() => (unit.cooldown[step] ? `${unit.cooldown[step].toFixed(2)} s` : "ready"));
  }
  if (take.knowsHits) {
    facts["Hit by"] = partners(take, index, "hit", "target", step);
    facts[unit.heals ? "Heals" : "Hits"] = partners(take, index, unit.heals ? "heal" : "hit", "source", step);
    const isMended = partners(take, index, "heal", "target", 0, take.length) !== "nobody";
    if (isMended) facts["Healed by"] = partners(take, index, "heal", "target", step);
  }
  facts.Place = now(() => `${unit.x[step].toFixed(2)}, ${unit.y[step].toFixed(2)}`);
  if (unit.isAgent) {
    facts.Sees = turn && listed(take, turn.sees);
    if (isBattle(take)) facts.Reaches = turn && listed(take, inReach(take, unit, turn));
    if (take.hasSurprise) facts.Surprise = turn && figure(turn.surprise);
  }
  return facts;
}

function lifeOf(take, index) {
  const unit = take.units[index];
  if (unit.isAbsent) return "This episode's army lacks it.";
  const fate = unit.life > take.length ? "Lives to the end." : `Step ${lastStepOf(unit)}: ${fateOf(take, unit)}.`;
  return take.knowsHits ? `${fate} In all, hit by ${partners(take, index, "hit", "target", 0, take.length)}.` : fate;
}

function tableOf(kind, heads, rows) {
  const head = heads.length ? [element("tr", {}, ...heads.map((text) => element("th", {}, text)))] : [];
  return element("table", { class: kind }, ...head, ...rows);
}

function factsTable(episode, index, step, areMinor) {
  const columns = episode.map((take) => factsOf(take, index, Math.min(step, take.length)));
  const names = [...new Set(columns.flatMap(Object.keys))].filter((name) => MINOR_FACTS.includes(name) === areMinor);
  const rows = names.map((name) => {
    const text = (facts) => element("div", { "data-fact": name }, facts[name] ?? "–");
    const cells = columns.map((facts) => element("td", {}, text(facts)));
    return element("tr", { class: LONG_FACTS.includes(name) ? "long" : "" }, element("th", {}, name), ...cells);
  });
  return tableOf(
    areMinor ? "facts minor" : "facts",
    episode.length > 1 ? ["", ...episode.map((take) => take.method)] : [],
    rows,
  );
}

/** Values are drawn from the worst one up, since they often lie close together. */
function outputCell(take, turn, action) {
  const output = turn?.outputs?.[turn.options.indexOf(action)];
  const [played, mark] = turn?.action !== action ? ["", ""] : turn.chosenBy ? ["forced", "!"] : ["chosen", "✓"];
  const parts = [element("b", { title: played }, mark), element("span", { class: "output" }, figure(output))];
  const cell = element("td", { class: played, "data-action": action }, ...parts);
  if (output === undefined) return cell;
  const [low, high] = take.outputsAreProbabilities ? [0, 1] : [Math.min(...turn.outputs), Math.max(...turn.outputs)];
  cell.style.setProperty("--share", `${high > low ? (100 * (output - low)) / (high - low) : 100}%`);
  return cell;
}

/** Every action that the agent ever has in the episode. A dash marks one that it lacks now. */
function actionsTable(episode, index, step) {
  const agents = episode.map((take) => take.units[index]);
  const actions = new Set(agents.flatMap((agent) => agent.turns.flatMap((turn) => turn.options)));
  const rows = [...actions]
    .sort((a, b) => a - b)
    .map((action) => {
      const cells = episode.map((take, side) => outputCell(take, agents[side].turns[step], action));
      return element("tr", {}, element("th", { class: "action" }, agents[0].actionNames[action]), ...cells);
    });
  const heads = episode.map((take) => (take.outputsAreProbabilities ? "Probability" : "Value"));
  return tableOf("actions", ["Action", ...heads], rows);
}

export function cardOf(episode, index, step) {
  const unit = episode[0].units[index];
  const named = (take) => `${episode.length > 1 ? `${take.method}. ` : ""}${lifeOf(take, index)}`;
  const hasOutputs = episode.some((take) => take.units[index].turns?.some((turn) => turn.outputs));
  return element(
    "section",
    { class: "card" },
    element("h3", {}, `${unit.isAgent ? "Agent" : "Enemy"}: ${nameOf(unit)}`),
    ...episode.map((take) => element("p", { class: "life" }, named(take))),
    factsTable(episode, index, step, false),
    ...(hasOutputs ? [actionsTable(episode, index, step)] : []),
    factsTable(episode, index, step, true),
  );
}
