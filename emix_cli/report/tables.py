"""A report's tables, as plain text that any format can carry."""

import re
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from emix_cli.envs.battle.opponents.names import MEMBERS
from emix_cli.render.style import figure_title
from emix_cli.report.comparisons import LEVEL, Comparison, bold_cells, improvements, places_of
from emix_cli.report.conditions import Conditions
from emix_cli.report.grids import Cell, ScoreGrid
from emix_cli.report.remarks import Remarked
from emix_cli.report.results import LeftOut, in_brief
from emix_cli.report.rounding import rounded, short_count
from emix_cli.report.statistics import Estimate, mean_and_deviation
from emix_cli.spec.origin import as_assignments

MISSING = "-"
TOO_FEW_SEEDS = 3
NO_GAIN = 0.5  # as a probability of improvement


class Bold(Remarked):
    """A difference that a test supports."""


class Table(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # those after them are numbers


def spread(values: Sequence[float | None], form: str) -> str:
    mean, deviation = mean_and_deviation(values)
    if mean is None:
        return MISSING
    text = rounded(mean, form)
    # A mean that needed more digits has a deviation that needs them too.
    form = form if "g" in form else re.sub(r"\d+", str(len(text.partition(".")[2])), form)
    return text if deviation is None else f"{text} ± {deviation:{form}}"


def p_text(p_value: float) -> str:
    return rounded(p_value, ".3f", LEVEL) if p_value >= 0.001 else "< 0.001"


def estimate_texts(estimate: Estimate, form: str, threshold: float = 0) -> list[str]:
    """The value, and its interval."""
    value, *ends = (rounded(number, form, threshold) for number in (estimate.value, *(estimate.interval or ())))
    return [value, " to ".join(ends) or MISSING]


def _by_task_and_method(grid: ScoreGrid, title: str, note: str, text_of: Callable[[str, str, Cell], str]) -> Table:
    rows = [
        [
            task,
            *(text_of(task, m, grid.cells[task, m]) if (task, m) in grid.cells else MISSING for m in grid.methods),
        ]
        for task in grid.tasks
    ]
    return Table(f"{title}: {grid.kind.source}", f"{note} {grid.conditions()}", ["Task", *grid.methods], rows)


def final_scores(grid: ScoreGrid, comparisons: list[Comparison], best: bool, untested: list[str]) -> Table:
    bold = bold_cells(comparisons)

    def text_of(task: str, method: str, cell: Cell) -> str:
        score = spread((grid.kind.scale * cell.scores).tolist(), grid.form(task))
        runs = f"{len(cell.results)} \N{MULTIPLICATION SIGN} {short_count(cell.spec.budget)}"
        return (Bold if (task, method) in bold else Remarked)(score, runs)

    first = next(iter(grid.cells.values())).results[0]
    scored = f"{'best' if best else 'last'} checkpoint on {first.score.episodes:,} fresh"
    if not first.is_fresh:
        scored = f"last evaluation during training, of {first.score.episodes:,}"
    note = (
        f"Each run's {scored} "
        "episodes: mean ± standard deviation over seeds (seeds \N{MULTIPLICATION SIGN} steps). Bold marks a cell that "
        f"wins all its Mann-Whitney tests at the {LEVEL:.0%} level."
    )
    common = as_assignments({key: value for key, value in grid.common.items() if key not in Conditions._fields})
    remarks = [f"Every run that uses them has {', '.join(common)}."] if common else []
    for name, recipe in grid.recipes.items():
        remarks.append(f"{name} sets {', '.join(as_assignments(recipe)) or 'none of the settings that differ'}.")
    named = dict.fromkeys((c.method, c.other, c.differences) for c in comparisons if c.differences)
    remarks += [f"{method} is tested against {other} as a whole: {how}." for method, other, how in named]
    return _by_task_and_method(grid, grid.kind.measure, " ".join([note, *remarks, *untested]), text_of)


def by_opponent(grid: ScoreGrid) -> Table:
    """Empty where no run was scored against a pool."""

    def text_of(cell: Cell | None, member: str) -> str:
        rates = [result.score.by_opponent.get(member) for result in cell.results] if cell else []
        return spread([None if rate is None else 100 * rate for rate in rates], ".1f")

    rows = [
        [task, member, *(text_of(grid.cells.get((task, method)), member) for method in grid.methods)]
        for task in grid.tasks
        for member in MEMBERS
    ]
    rows = [row for row in rows if set(row[2:]) != {MISSING}]
    title = f"Win rate (%) against each member of a pool: {grid.kind.source}"
    note = f"The final score's episodes, split. {grid.conditions(product([row[0] for row in rows], grid.methods))}"
    return Table(title, note, ["Task", "Member", *grid.methods], rows, 2)


def over_training(grid: ScoreGrid) -> Table:
    def text_of(task: str, method: str, cell: Cell) -> str:
        areas = [grid.kind.scale * area for area in cell.over_training]
        return spread(areas, grid.form(task)) if areas else "unmeasured"

    note = "The area under each run's learning curve, over its length. Higher means that it learned sooner."
    if not all(cell.over_training for cell in grid.cells.values()):
        note += " A cell is unmeasured if a run's first steps, such as its warm-up, were never scored on its task."
    return _by_task_and_method(grid, f"{grid.kind.measure}, averaged over training", note, text_of)


def measured_surprise(grid: ScoreGrid, key: str, title: str, form: str) -> Table:
    """Empty where no run has it."""

    def text_of(task: str, method: str, cell: Cell) -> str:
        return spread([getattr(result.score, key) for result in cell.results], form)

    note = (
        "The squared error of a fresh model that predicts each agent's next observation, deaths included, summed "
        "over the team. It is fitted to other episodes of the same policy."
    )
    table = _by_task_and_method(grid, title, note, text_of)
    return table._replace(rows=[row for row in table.rows if set(row[1:]) != {MISSING}])


def observed_surprise(grid: ScoreGrid) -> Table:
    def text_of(task: str, method: str, cell: Cell) -> str:
        return spread([result.score.observed_surprise for result in cell.results], ".3f")

    note = (
        "The mean squared change in a living agent's observation. It counts the agent's own walking, and skips deaths."
    )
    return _by_task_and_method(grid, "Observed surprise", note, text_of)


def logged_figures(grid: ScoreGrid) -> Table:
    rows = [
        [figure_title(figure), method, task, spread([result.last_logged(figure) for result in cell.results], "z.4g")]
        for figure, methods in grid.methods_logging().items()
        for method in methods
        for task, cell in grid.column(method).items()
    ]
    note = "What each method logged of its own, at the end of training: mean ± standard deviation over seeds."
    note += f" {grid.conditions((task, method) for _, method, task, _ in rows)}"
    return Table(f"Logged figures: {grid.kind.source}", note, ["Figure", "Method", "Task", "Value"], rows, 3)


def across_tasks(grid: ScoreGrid, means: dict[str, Estimate]) -> Table:
    note = "The mean of the middle half of all runs, for methods that have every task, with a stratified bootstrap."
    note += " Tasks weigh alike, however many seeds each has."
    if grid.kind.metric != "win_rate":
        note += " Returns are scaled from 0 for a task's worst run to 100 for its best."
    note += f" {grid.conditions(product(grid.tasks, means))}"
    rows = [[method, *estimate_texts(estimate, ".1f")] for method, estimate in means.items()]
    return Table(f"Interquartile mean: {grid.kind.source}", note, ["Method", "Mean", "95% interval"], rows)


def improvement(grid: ScoreGrid, comparisons: list[Comparison]) -> Table:
    rows = [
        [*pair, str(n_tasks), *estimate_texts(estimate, ".2f", NO_GAIN)]
        for pair, (n_tasks, estimate) in improvements(grid, comparisons).items()
    ]
    note = "The chance that a run of the first beats one of the second, on a task picked at random. 0.5 is no gain."
    note += f" {grid.conditions(places_of(comparisons))}"
    header = ["Method", "Against", "Tasks", "Probability", "95% interval"]
    return Table(f"Probability of improvement: {grid.kind.source}", note, header, rows, 2)


def tests(grid: ScoreGrid, comparisons: list[Comparison]) -> Table:
    rows = []
    for c in comparisons:
        gain = Estimate(c.difference, c.interval).times(grid.kind.scale)
        difference, interval = estimate_texts(gain, "+" + grid.form(c.task))
        p_values = map(p_text, (c.p_value, c.adjusted_p_value))
        rows.append([c.task, c.method, c.other, Bold(difference) if c.winner else difference, interval, *p_values])
    has_few = any(len(grid.cells[place].results) <= TOO_FEW_SEEDS for place in places_of(comparisons))
    few = "Three seeds a side can't show a difference. " * has_few
    note = (
        "The tests are two-sided, on final scores, and adjusted within each task by Benjamini and Hochberg's method. "
        "The interval is Welch's, and is not adjusted. "
        f"{few}{grid.conditions(places_of(comparisons))}"
    )
    header = ["Task", "Method", "Against", "Difference", "95% interval", "p", "Adjusted p"]
    return Table(f"Mann-Whitney tests: {grid.kind.source}", note, header, rows, 3)


def omissions(left_out: list[LeftOut]) -> Table:
    rows = [[*each] for each in in_brief(left_out)]
    return Table("Runs left out", "None of these counts in any figure.", ["Run", "Why"], rows, 2)


def unscored(runs: list[LeftOut]) -> Table:
    note = "These count everywhere else."
    return Table("Runs not scored under a disturbance", note, ["Run", "Why"], list(map(list, runs)), 2)
