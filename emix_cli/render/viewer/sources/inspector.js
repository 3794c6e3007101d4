// What the picked unit is, sees and weighs at one step.

import { element, figure } from "./elements.js";
import { inReach, isAlive, isBattle, NOBODY, nameOf } from "./episodes.js";

const CHOOSERS = { teammate: "a teammate", attacker: "the attacker", noise: "noise" };

/** Numbers by side, as in "enemies 0, 3; agents 1". */
function listed(take, indices) {
  const sides = [false, true].map((isAgent) => {
    const numbers = indices.filter((index) => take.units[index].isAgent === isAgent).map((i) => take.units[i].number);
    return numbers.length ? `${isAgent ? "agents" : isBattle(take) ? "enemies" : "prey"} ${numbers.join(", ")}` : "";
  });
  return sides.filter(Boolean).join("; ") || "nobody";
}

function factsOf(take, unit, step) {
  const facts = { Place: `${unit.x[step].toFixed(2)}, ${unit.y[step].toFixed(2)}` };
  const turn = unit.turns?.[step];
  if (isBattle(take)) {
    const target = unit.target[step] ?? NOBODY;
    facts.Health = `${unit.health[step]} of ${unit.maxHealth}`;
    if (unit.maxShield) facts.Shield = `${unit.shield[step]} of ${unit.maxShield}`;
    if (!unit.heals) facts.Cooldown = unit.cooldown[step] ? `${unit.cooldown[step].toFixed(2)} s` : "ready";
    facts.Target = target === NOBODY ? "nobody" : nameOf(take.units[target]);
  }
  if (turn) {
    facts.Sees = listed(take, turn.sees);
    if (isBattle(take)) facts.Reaches = listed(take, inReach(take, unit, turn));
    if (take.hasSurprise) facts.Surprise = figure(turn.surprise);
    if (!turn.outputs || turn.chosenBy) facts.Action = unit.actionNames[turn.action];
    if (turn.chosenBy) facts["Chosen by"] = CHOOSERS[turn.chosenBy];
  }
  const rows = Object.entries(facts).flatMap(([name, text]) => [
    element("dt", {}, name),
    element("dd", { "data-fact": name }, text),
  ]);
  return element("dl", {}, ...rows);
}

/** The available actions, best first. Values are drawn from the worst one up, since they often lie close together. */
function actionsOf(take, unit, turn) {
  const ranked = turn.options.map((action, place) => [action, turn.outputs[place]]).sort((a, b) => b[1] - a[1]);
  const [low, high] = take.outputsAreProbabilities ? [0, 1] : [ranked.at(-1)[1], ranked[0][1]];
  const [played, mark] = turn.chosenBy ? ["forced", "!"] : ["chosen", "✓"];
  const rows = ranked.map(([action, output]) => {
    const bar = element("div", { class: "bar" });
    bar.style.width = `${high > low ? (100 * (output - low)) / (high - low) : 100}%`;
    return element(
      "tr",
      { class: action === turn.action ? played : "" },
      element("td", { "aria-label": action === turn.action ? played : "" }, action === turn.action ? mark : ""),
      element("td", { class: "action" }, unit.actionNames[action]),
      element("td", { class: "gauge" }, bar),
      element("td", { class: "output" }, figure(output)),
    );
  });
  const head = element(
    "tr",
    {},
    element("th", { colspan: 2 }, "Action"),
    element("th", { colspan: 2, class: "output" }, take.outputsAreProbabilities ? "Probability" : "Value"),
  );
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows));
}

export function cardOf(take, picked, step, namesPolicy) {
  const unit = take.units[picked];
  const title = `${unit.isAgent ? "Agent" : "Enemy"}: ${nameOf(unit)}`;
  const parts = [...(namesPolicy ? [element("h2", {}, take.method)] : []), element("h3", {}, title)];
  if (isAlive(unit, step)) {
    const turn = unit.turns?.[step];
    parts.push(factsOf(take, unit, step), ...(turn?.outputs ? [actionsOf(take, unit, turn)] : []));
  } else if (unit.isAbsent) {
    parts.push(element("p", { class: "faint" }, "This episode's army lacks it."));
  } else {
    const fate = isBattle(take) ? "It died" : "It left the grid";
    parts.push(element("p", { class: "faint" }, `${fate} in step ${Math.max(unit.life - 1, 0)}.`));
  }
  return element("section", { class: "card" }, ...parts);
}

export const invitation = () =>
  element(
    "p",
    { class: "card faint" },
    "Pick an agent here or on the field to see what it sees, what it can reach and what it chooses.",
  );
