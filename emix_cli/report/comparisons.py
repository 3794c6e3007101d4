"""What a table's methods come to, against each other and across its tasks."""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from emix_cli.base.errors import known_name
from emix_cli.report import statistics
from emix_cli.report.grids import RESUMED, Cell, ScoreGrid
from emix_cli.report.statistics import Estimate, Values

LEVEL = 0.05


class Comparison(NamedTuple):
    task: str
    method: str  # of the reference
    other: str
    difference: float  # of the means
    chance: float  # that its run beats one of the other
    p_value: float
    adjusted_p_value: float
    interval: tuple[float, float] | None  # 95%, of the difference
    differences: str  # in their settings, where both are named configurations
    seeds_needed: int | None  # for each side, where it is undecided and the seeds so far allow an estimate

    @property
    def places(self) -> list[tuple[str, str]]:
        return [(self.task, self.method), (self.task, self.other)]

    @property
    def winner(self) -> str | None:
        """Only where the test supports a difference, and the means agree with the ranks."""
        if self.adjusted_p_value >= LEVEL or self.difference * (self.chance - 0.5) <= 0:
            return None
        return self.method if self.difference > 0 else self.other


def _names(grid: ScoreGrid) -> dict[str, list[str]]:
    """The columns that each name stands for. A method's name or title stands for all of its own."""
    names = {method.lower(): [method] for method in grid.methods}
    for cell in grid.cells.values():
        names |= dict.fromkeys(
            (cell.spec.origin.title.lower(), cell.spec.algo.lower()), grid.methods_of(cell.spec.algo)
        )
    names |= {algo.lower(): grid.methods_of(algo) for algo in grid.algos}
    return names | {method.lower(): [method] for (_, method), cell in grid.cells.items() if _are_named(cell)}


def refuse_unknown_reference(grids: list[ScoreGrid], reference: str) -> None:
    if not any(reference.lower() in _names(grid) for grid in grids):
        known_name("reference", reference, [name for grid in grids for name in (*grid.algos, *grid.methods)])


def reference_columns(grid: ScoreGrid, reference: str | None) -> list[str]:
    """Empty where the grid lacks the `reference` that was asked for."""
    return _names(grid).get((reference or grid.default_reference).lower(), [])


def _candidates(grid: ScoreGrid, task: str, references: list[str]) -> list[tuple[str, str]]:
    """Each column of the reference against each other method, and the reference's variants against each other."""
    present = [method for method in grid.methods if (task, method) in grid.cells]
    ours = [method for method in references if method in present]
    variants = list(combinations(ours, 2))
    # Along one setting, the first variant stands for the rest. That keeps the family of tests small.
    firsts = {(later, *_differences(grid, task, (first, later))): first for first, later in reversed(variants)}
    pairs = [(method, other) for method in ours for other in present if other not in ours]
    return pairs + [pair for pair in variants if firsts[pair[1], *_differences(grid, task, pair)] == pair[0]]


def _differences(grid: ScoreGrid, task: str, pair: tuple[str, str]) -> list[str]:
    return grid.cells[task, pair[0]].unequal_settings(grid.cells[task, pair[1]])


def _are_named(*cells: Cell) -> bool:
    return all(cell.spec.origin.configuration for cell in cells)


def _unequal(grid: ScoreGrid, task: str, pair: tuple[str, str]) -> list[str]:
    """Named configurations are compared as wholes. For variants of a method, a test can speak for only one setting."""
    ours, theirs = (grid.cells[task, method] for method in pair)
    differences = _differences(grid, task, pair)
    if _are_named(ours, theirs):
        return [difference for difference in differences if difference == RESUMED]
    return [] if ours.spec.algo == theirs.spec.algo and len(differences) == 1 else differences


def why_untested(grid: ScoreGrid, reference: str | None, comparisons: list[Comparison]) -> list[str]:
    """A sentence for the whole grid, or one for each method that is in no test."""
    references = reference_columns(grid, reference)
    if not references:
        return [f"Nothing is tested, since these runs have no {reference}."]
    if len(grid.methods) == 1:
        return [f"Nothing is tested, since {grid.methods[0]} is the only method."]
    tested, reasons = {method for c in comparisons for method in (c.method, c.other)}, []
    advice = list[str]()
    for method in (method for method in grid.methods if method not in tested):
        pairs = [(task, pair) for task in grid.tasks for pair in _candidates(grid, task, references) if method in pair]
        if pairs:
            task, pair = min(pairs, key=lambda found: len(_unequal(grid, *found)))
            other, keys = pair[method == pair[0]], ", ".join(_unequal(grid, task, pair))
            reasons.append(f"{method} is not tested, since it differs from {other} in {keys}.")
            advice = ["To test methods with settings of their own, name each under 'configurations' in a study."]
        elif method != references[0]:
            reasons.append(f"{method} is not tested, since it shares no task with {references[0]}.")
    return reasons + advice


def compare(grid: ScoreGrid, reference: str | None = None) -> list[Comparison]:
    comparisons, references = [], reference_columns(grid, reference)
    for task in grid.tasks:
        pairs = [pair for pair in _candidates(grid, task, references) if not _unequal(grid, task, pair)]
        scores = [(grid.cells[task, method].scores, grid.cells[task, other].scores) for method, other in pairs]
        p_values = [statistics.mann_whitney(*both) for both in scores]
        for pair, (ours, theirs), *ps in zip(pairs, scores, p_values, statistics.adjusted(p_values), strict=True):
            chance = float(statistics.chance_to_beat(ours, theirs))
            (difference, interval), cells = statistics.difference(ours, theirs), [grid.cells[task, m] for m in pair]
            differences = cells[0].how_it_differs(cells[1]) if _are_named(*cells) else ""
            comparison = Comparison(task, *pair, difference, chance, ps[0], ps[1], interval, differences, None)
            needed = None if comparison.winner else statistics.seeds_needed(ours, theirs, LEVEL)
            comparisons.append(comparison._replace(seeds_needed=needed))
    return comparisons


def places_of(comparisons: Iterable[Comparison]) -> list[tuple[str, str]]:
    return [place for comparison in comparisons for place in comparison.places]


def bold_cells(comparisons: list[Comparison]) -> set[tuple[str, str]]:
    """Those that won every comparison that they were in."""
    entered = [((c.task, method), c.winner == method) for c in comparisons for method in (c.method, c.other)]
    return {cell for cell, _ in entered} - {cell for cell, won in entered if not won}


def _normalised(grid: ScoreGrid, task: str, method: str) -> Values:
    """Win rates in percent. Returns from 0 for the task's worst run to 100 for its best."""
    scores = grid.cells[task, method].scores
    if grid.kind.metric == "win_rate":
        return 100 * scores
    everyone = np.concatenate([cell.scores for (name, _), cell in grid.cells.items() if name == task])
    return np.asarray(100 * (scores - everyone.min()) / (np.ptp(everyone) or 1))


def interquartile_means(grid: ScoreGrid) -> dict[str, Estimate]:
    """Of the methods that have every task, since means over different tasks can't be compared."""
    complete = [method for method in grid.methods if len(grid.column(method)) == len(grid.tasks)]
    return {m: statistics.interquartile_mean([_normalised(grid, task, m) for task in grid.tasks]) for m in complete}


def improvements(grid: ScoreGrid, comparisons: list[Comparison]) -> dict[tuple[str, str], tuple[int, Estimate]]:
    """For each pair, how many tasks it was compared on, and the probability of improvement over them."""
    results = {}
    for pair in dict.fromkeys((c.method, c.other) for c in comparisons):
        tasks = [c.task for c in comparisons if (c.method, c.other) == pair]
        ours, theirs = ([grid.cells[task, method].scores for task in tasks] for method in pair)
        results[pair] = len(tasks), statistics.probability_of_improvement(ours, theirs)
    return results
