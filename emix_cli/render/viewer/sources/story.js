// How an episode went, in sentences, with a list of its deaths.

import { button, counted, element, percent, total } from "./elements.js";
import {
  agentsOf,
  eventsOf,
  fallenOf,
  fullNameOf,
  isBattle,
  lastStepOf,
  NOBODY,
  sideOf,
  strengthOf,
  sumsBy,
} from "./episodes.js";

export const CHOOSERS = { teammate: "a teammate", attacker: "the attacker", noise: "noise" };
const VERDICTS = { Victory: "Won", Defeat: "Lost", "Time limit": "Lost on time" };

export function fateOf(take, unit) {
  if (!isBattle(take)) return "left the grid";
  if (unit.killedBy !== NOBODY) return `killed by ${fullNameOf(take.units[unit.killedBy])}`;
  return take.knowsHits ? "burst in its own attack" : "died";
}

function survivorsOf(take, ofAgents) {
  const count = take.units.filter((unit) => unit.isAgent === ofAgents && unit.life > take.length).length;
  const who = ofAgents ? counted(count, "agent") : counted(count, "enemy", "enemies");
  if (!count) return `No ${ofAgents ? "agent" : "enemy"} was left.`;
  return `${who} ${count > 1 ? "were" : "was"} left, with ${percent(strengthOf(take, ofAgents).at(-1))} of that army's health.`;
}

function turningPointOf(take) {
  const [ours, theirs] = [true, false].map((ofAgents) => strengthOf(take, ofAgents));
  const leads = ours.map((share, step) => Math.sign(share - theirs[step]));
  const since = leads.findLastIndex((lead) => lead !== leads.at(-1)) + 1;
  if (!leads.at(-1)) return "";
  return `From step ${since} on, the agents had the ${leads.at(-1) > 0 ? "larger" : "smaller"} share of their health left.`;
}

function blowsOf(take) {
  const hits = eventsOf(take, 0, take.length).filter((event) => event.kind === "hit");
  const [dealt, taken] = [true, false].map((side) => hits.filter((hit) => take.units[hit.source].isAgent === side));
  const [ours, theirs] = [dealt, taken].map((own) => Math.round(total(own.map((hit) => hit.amount))));
  const [worst] = sumsBy("source", taken);
  const most = worst ? ` Of that, ${fullNameOf(take.units[worst[0]])} dealt the most, ${Math.round(worst[1])}.` : "";
  const idle = agentsOf(take).filter((agent) => !agent.isAbsent && !agent.heals);
  const numbers = idle
    .filter((agent) => !dealt.some((hit) => hit.source === agent.number))
    .map((agent) => agent.number);
  const harmless =
    numbers.length && ours ? ` Agent${numbers.length > 1 ? "s" : ""} ${numbers.join(", ")} dealt none.` : "";
  return `The agents dealt ${ours} damage and took ${theirs}.${most}${harmless}`;
}

function forcedOf(take) {
  const turns = agentsOf(take).flatMap((agent) => agent.turns);
  const counts = Object.entries(CHOOSERS).map(([key, name]) => [name, turns.filter((t) => t.chosenBy === key).length]);
  return counts.filter(([, count]) => count).map(([name, count]) => `${counted(count, "action")} came from ${name}.`);
}

/** `show(step, index)` goes to a death. */
export function storyOf(take, namesPolicy, show) {
  const verdict = (isBattle(take) && VERDICTS[take.ending]) || take.ending;
  const title = `${namesPolicy ? `${take.method}: ` : ""}${verdict} after ${counted(take.length, "step")}`;
  const sentences = isBattle(take) ? [survivorsOf(take, true), survivorsOf(take, false), turningPointOf(take)] : [];
  const deaths = fallenOf(take).map((unit) => {
    const go = () => show(lastStepOf(unit), take.units.indexOf(unit));
    const who = element("b", { class: sideOf(unit) }, `${unit.isAgent ? "✕" : "◌"} ${fullNameOf(unit)}`);
    const text = element("span", {}, who, ` ${fateOf(take, unit)}`);
    return element("li", {}, button({}, go, element("span", { class: "faint" }, `step ${lastStepOf(unit)}`), text));
  });
  const paragraphs = [sentences, [take.knowsHits ? blowsOf(take) : "", ...forcedOf(take)]].map((p) => p.join(" "));
  return element(
    "section",
    { class: "card story" },
    element("h2", {}, title),
    ...paragraphs.filter((text) => text.trim()).map((text) => element("p", {}, text)),
    element("ol", { class: "deaths", "aria-label": "Deaths" }, ...deaths),
  );
}
