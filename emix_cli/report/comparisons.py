"""What a table's methods come to, against each other and across its tasks."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from emix_cli.errors import known_name
from emix_cli.report import statistics
from emix_cli.report.boards import Board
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

    @property
    def winner(self) -> str | None:
        """Only where the test supports a difference, and the means agree with the ranks."""
        if self.adjusted_p_value >= LEVEL or self.difference * (self.chance - 0.5) <= 0:
            return None
        return self.method if self.difference > 0 else self.other


def _names(board: Board) -> dict[str, list[str]]:
    """The columns that each name stands for. A method's name or title stands for all of its own."""
    names = {method.lower(): [method] for method in board.methods}
    for cell in board.cells.values():
        names |= dict.fromkeys(
            (cell.spec.origin.title.lower(), cell.spec.algo.lower()), board.methods_of(cell.spec.algo)
        )
    return names | {algo.lower(): board.methods_of(algo) for algo in board.algos}


def refuse_unknown_reference(boards: list[Board], reference: str) -> None:
    if not any(reference.lower() in _names(board) for board in boards):
        known_name("reference", reference, [name for board in boards for name in (*board.algos, *board.methods)])


def reference_columns(board: Board, reference: str | None) -> list[str]:
    """Empty where the board lacks the `reference` that was asked for."""
    return _names(board).get((reference or board.default_reference).lower(), [])


def _candidates(board: Board, task: str, references: list[str]) -> list[tuple[str, str]]:
    """Each column of the reference against each other method, and the reference's variants against each other."""
    present = [method for method in board.methods if (task, method) in board.cells]
    ours = [method for method in references if method in present]
    variants = list(combinations(ours, 2))
    # Along one setting, the first variant stands for the rest. That keeps the family of tests small.
    firsts = {(later, *_differences(board, task, (first, later))): first for first, later in reversed(variants)}
    pairs = [(method, other) for method in ours for other in present if other not in ours]
    return pairs + [pair for pair in variants if firsts[pair[1], *_differences(board, task, pair)] == pair[0]]


def _differences(board: Board, task: str, pair: tuple[str, str]) -> list[str]:
    return board.cells[task, pair[0]].unequal_settings(board.cells[task, pair[1]])


def _unequal(board: Board, task: str, pair: tuple[str, str]) -> list[str]:
    """Variants of one method are meant to differ, but a test can speak for only one setting."""
    ours, theirs = (board.cells[task, method] for method in pair)
    differences = _differences(board, task, pair)
    return [] if ours.spec.algo == theirs.spec.algo and len(differences) == 1 else differences


def why_untested(board: Board, reference: str | None, comparisons: list[Comparison]) -> list[str]:
    """A sentence for the whole board, or one for each method that is in no test."""
    references = reference_columns(board, reference)
    if not references:
        return [f"Nothing is tested, since these runs have no {reference}."]
    if len(board.methods) == 1:
        return [f"Nothing is tested, since {board.methods[0]} is the only method."]
    tested, reasons = {method for c in comparisons for method in (c.method, c.other)}, []
    for method in (method for method in board.methods if method not in tested):
        pairs = [
            (task, pair) for task in board.tasks for pair in _candidates(board, task, references) if method in pair
        ]
        if pairs:
            task, pair = min(pairs, key=lambda found: len(_unequal(board, *found)))
            other, keys = pair[method == pair[0]], ", ".join(_unequal(board, task, pair))
            reasons.append(f"{method} is not tested, since it differs from {other} in {keys}.")
        elif method != references[0]:
            reasons.append(f"{method} is not tested, since it shares no task with {references[0]}.")
    return reasons


def compare(board: Board, reference: str | None = None) -> list[Comparison]:
    comparisons, references = [], reference_columns(board, reference)
    for task in board.tasks:
        pairs = [pair for pair in _candidates(board, task, references) if not _unequal(board, task, pair)]
        scores = [(board.cells[task, method].scores, board.cells[task, other].scores) for method, other in pairs]
        p_values = [statistics.mann_whitney(*both) for both in scores]
        for pair, (ours, theirs), *ps in zip(pairs, scores, p_values, statistics.adjusted(p_values), strict=True):
            chance = float(statistics.chance_to_beat(ours, theirs))
            comparisons.append(Comparison(task, *pair, float(ours.mean() - theirs.mean()), chance, *ps))
    return comparisons


def bold_cells(comparisons: list[Comparison]) -> set[tuple[str, str]]:
    """Those that won every comparison that they were in."""
    entered = [((c.task, method), c.winner == method) for c in comparisons for method in (c.method, c.other)]
    return {cell for cell, _ in entered} - {cell for cell, won in entered if not won}


def _normalised(board: Board, task: str, method: str) -> Values:
    """Win rates in percent. Returns from 0 for the task's worst run to 100 for its best."""
    scores = board.cells[task, method].scores
    if board.kind.metric == "win_rate":
        return 100 * scores
    everyone = np.concatenate([cell.scores for (name, _), cell in board.cells.items() if name == task])
    return np.asarray(100 * (scores - everyone.min()) / (np.ptp(everyone) or 1))


def interquartile_means(board: Board) -> dict[str, Estimate]:
    """Of the methods that have every task, since means over different tasks can't be compared."""
    complete = [method for method in board.methods if len(board.column(method)) == len(board.tasks)]
    return {m: statistics.interquartile_mean([_normalised(board, task, m) for task in board.tasks]) for m in complete}


def improvements(board: Board, comparisons: list[Comparison]) -> dict[tuple[str, str], tuple[int, Estimate]]:
    """For each pair, how many tasks it was compared on, and the probability of improvement over them."""
    results = {}
    for pair in dict.fromkeys((c.method, c.other) for c in comparisons):
        tasks = [c.task for c in comparisons if (c.method, c.other) == pair]
        ours, theirs = ([board.cells[task, method].scores for task in tasks] for method in pair)
        results[pair] = len(tasks), statistics.probability_of_improvement(ours, theirs)
    return results
