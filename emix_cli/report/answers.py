"""What a report comes to, in plain sentences: who leads on each task, by how much, and how surely."""

from collections import Counter, defaultdict
from typing import NamedTuple

from emix_cli.report.comparisons import Comparison
from emix_cli.report.conditions import contrasted, listed
from emix_cli.report.grids import ScoreGrid
from emix_cli.report.rounding import rounded
from emix_cli.report.statistics import Estimate
from emix_cli.report.tables import estimate_texts, p_text

CLEAR, UNDECIDED, UNTESTED = "clear lead", "undecided", "untested"


class Standing(NamedTuple):
    method: str
    score: str
    share: float  # of the longest possible bar


class Answer(NamedTuple):
    task: str
    verdict: str
    text: str
    standings: list[Standing]  # the best first


class Findings(NamedTuple):
    """Of one table."""

    title: str
    overview: str
    answers: list[Answer]


def _seeds(counts: set[int]) -> str:
    return f"{' or '.join(map(str, sorted(counts)))} seed{'s' * (counts != {1})}"


def _how_surely(grid: ScoreGrid, test: Comparison, leader: str) -> str:
    lead = Estimate(test.difference, test.interval).times(grid.kind.scale * (1 if test.method == leader else -1))
    interval = f"the 95% interval is {estimate_texts(lead, '+' + grid.form(test.task))[1]}, and " * bool(lead.interval)
    evidence = f"{interval}the adjusted p is {p_text(test.adjusted_p_value).replace('<', 'under')}"
    if test.winner:
        return f"That lead is significant: {evidence}."
    needed = f" About {test.seeds_needed:,} fresh seeds each would decide it." if test.seeds_needed else ""
    return f"Chance could explain that: {evidence}.{needed}"


def _other_wins(grid: ScoreGrid, tests: list[Comparison]) -> list[str]:
    beaten = defaultdict[tuple[str, str], list[str]](list)
    for test in tests:
        if winner := test.winner:
            loser = test.other if winner == test.method else test.method
            unlike = contrasted({method: grid.cells[test.task, method].spec.conditions for method in (winner, loser)})
            beaten[winner, f", where {unlike}" if unlike else ""].append(loser)
    return [f"{who} is significantly ahead of {listed(losers)}{unlike}." for (who, unlike), losers in beaten.items()]


def _answer(grid: ScoreGrid, task: str, tests: list[Comparison]) -> Answer:
    cells = {method: grid.cells[task, method] for method in grid.methods if (task, method) in grid.cells}
    means = {method: grid.kind.scale * float(cell.scores.mean()) for method, cell in cells.items()}
    is_rate, form = grid.kind.metric == "win_rate", grid.form(task)
    low, high = (0, 100) if is_rate else (min(0, *means.values()), max(0, *means.values()))
    standings = [
        Standing(method, rounded(mean, form) + "%" * is_rate, (mean - low) / (high - low or 1))
        for method, mean in sorted(means.items(), key=lambda pair: -pair[1])
    ]
    first, *others = standings
    seeds = _seeds({len(cells[each.method].results) for each in standings[:2]})
    scores = f"{first.method} {'wins' if is_rate else 'has a return of'} {first.score}"
    if not others:
        return Answer(task, UNTESTED, f"{scores}, over {seeds}. No other method has this task.", standings)
    pair = first.method, others[0].method
    gap = means[pair[0]] - means[pair[1]]
    lead = f"leads {pair[1]} by {rounded(gap, form)}{' points' * is_rate}" if gap else f"is level with {pair[1]}"
    unlike = contrasted({method: cells[method].spec.conditions for method in pair})
    sentences = [f"{scores} and {lead}, over {seeds} each{f', where {unlike}' if unlike else ''}."]
    test = next((each for each in tests if {each.method, each.other} == set(pair)), None)
    if not test:
        sentences.append("No test compares those two.")
    elif gap:
        sentences.append(_how_surely(grid, test, pair[0]))
    sentences += _other_wins(grid, [each for each in tests if each is not test])
    return Answer(task, UNTESTED if not test else CLEAR if test.winner else UNDECIDED, " ".join(sentences), standings)


def findings_of(grid: ScoreGrid, comparisons: list[Comparison]) -> Findings:
    answers = [_answer(grid, task, [each for each in comparisons if each.task == task]) for task in grid.tasks]
    leads = Counter(answer.standings[0].method for answer in answers if answer.verdict == CLEAR)
    runs, tasks = sum(len(cell.results) for cell in grid.cells.values()), len(answers)
    scope = f"These are the results of {runs:,} run{'s' * (runs > 1)} on {tasks} task{'s' * (tasks > 1)}."
    clear = [f"{method} on {count}" for method, count in leads.most_common()]
    verdict = f"A method is significantly ahead of the next best: {listed(clear)}." if leads else ""
    verdict = verdict or "On no task is the best method shown to be ahead of the next best." * bool(comparisons)
    return Findings(f"{grid.kind.measure}: {grid.kind.source}", f"{scope} {verdict}".strip(), answers)
