"""What a table's methods come to, against each other and across its tasks."""

from typing import NamedTuple

import numpy as np

from emix_cli.study import statistics
from emix_cli.study.results import Board
from emix_cli.study.statistics import Estimate, Values

LEVEL = 0.05


class Comparison(NamedTuple):
    task: str
    emix: str
    other: str
    difference: float  # of the means
    chance: float  # that a run of EMIX beats one of the other
    p_value: float
    adjusted_p_value: float

    @property
    def winner(self) -> str | None:
        """Only where the test supports a difference, and the means agree with the ranks."""
        if self.adjusted_p_value >= LEVEL or self.difference * (self.chance - 0.5) <= 0:
            return None
        return self.emix if self.difference > 0 else self.other


def _pairs(board: Board, task: str) -> list[tuple[str, str]]:
    """Each EMIX against each baseline on equal settings, and the first EMIX against its variants."""
    present = [method for method in board.methods if (task, method) in board.cells]
    emixes = [method for method in board.methods_of("emix") if method in present]
    pairs = [
        (emix, other)
        for emix in emixes
        for other in present
        if other not in emixes and board.cells[task, emix].is_comparable_with(board.cells[task, other])
    ]
    return pairs + [(emixes[0], variant) for variant in emixes[1:]]


def compare(board: Board) -> list[Comparison]:
    comparisons = []
    for task in board.tasks:
        pairs = _pairs(board, task)
        scores = [(board.cells[task, emix].scores, board.cells[task, other].scores) for emix, other in pairs]
        p_values = [statistics.mann_whitney(*both) for both in scores]
        for pair, (ours, theirs), *ps in zip(pairs, scores, p_values, statistics.adjusted(p_values), strict=True):
            chance = float(statistics.chance_to_beat(ours, theirs))
            comparisons.append(Comparison(task, *pair, float(ours.mean() - theirs.mean()), chance, *ps))
    return comparisons


def bold_cells(comparisons: list[Comparison]) -> set[tuple[str, str]]:
    """Those that won every comparison that they were in."""
    entered = [((c.task, method), c.winner == method) for c in comparisons for method in (c.emix, c.other)]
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
    for pair in dict.fromkeys((c.emix, c.other) for c in comparisons):
        tasks = [c.task for c in comparisons if (c.emix, c.other) == pair]
        ours, theirs = ([board.cells[task, method].scores for task in tasks] for method in pair)
        results[pair] = len(tasks), statistics.probability_of_improvement(ours, theirs)
    return results
