// The buttons that choose an episode and a unit.

import { button, byId, counted, element } from "./elements.js";
import { fullNameOf, isBattle, NOBODY, sideOf } from "./episodes.js";

const hasVerdict = (take) => isBattle(take) && take.ending !== "Unfinished";
const isWon = (take) => take.ending === "Victory";

function summaryOf(take) {
  const verdict = hasVerdict(take) ? (isWon(take) ? "won, " : "lost, ") : "";
  return `${take.method}: ${verdict}return ${take.return?.toFixed(1) ?? "–"}, ${counted(take.length, "step")}`;
}

/** An entry has a mark for each policy, in the order of the tally. */
export function listEpisodes(episodes, open) {
  const entries = episodes.map((episode, place) => {
    const marks = episode.map((take) => {
      if (!hasVerdict(take)) return element("span", { class: "faint" }, take.return?.toFixed(0) ?? "–");
      return element("span", { class: isWon(take) ? "faint" : "lost" }, isWon(take) ? "✓" : "✗");
    });
    const title = [`Episode ${episode[0].number}`, ...episode.map(summaryOf)].join("\n");
    const number = element("span", { class: "number" }, episode[0].number);
    return button({ class: "episode", title, "aria-label": title }, () => open(place), number, ...marks);
  });
  byId("episodes").append(...entries);
  const wins = episodes[0].map((take, side) => {
    const mark = episodes[0].length > 1 ? ` (${side ? "right" : "left"} mark)` : "";
    return ` ${take.method}${mark} won ${episodes.filter((episode) => isWon(episode[side])).length}.`;
  });
  const meaning = isBattle(episodes[0][0]) ? `.${wins.join("")}` : ", with their returns.";
  byId("tally").textContent = counted(episodes.length, "episode") + meaning;
  return entries;
}

export function listUnits(take, viewer) {
  const seats = take.units.map((unit, index) => {
    const [name, pick] = [fullNameOf(unit), () => viewer.pick(index === viewer.picked ? NOBODY : index)];
    return button({ class: sideOf(unit), title: name, "aria-label": name }, pick, unit.number);
  });
  for (const side of ["agent", "enemy"]) {
    const own = seats.filter((_, index) => sideOf(take.units[index]) === side && !take.units[index].isAbsent);
    byId(`${side}-roster`).replaceChildren(...own);
  }
  return seats;
}
