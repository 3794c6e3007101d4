"""The best available action of each row, in one compiled call."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.compiled import entry_point, kernel
from emix_cli.networks.fused.matrices import Floats

LEAST = np.float32(-np.inf)


@kernel
def best_of(scores: Floats, row: int, avail: NDArray[np.bool_]) -> int:
    """Of equals, the first. NaN counts as the least."""
    choice, best = 0, LEAST
    for action in range(len(avail) - 1, -1, -1):
        score = scores[row, action] if scores[row, action] > LEAST else LEAST
        if avail[action] & (score >= best):
            choice, best = action, score
    return choice


@entry_point()
def _pick(scores: Floats, avail: NDArray[np.bool_], choices: NDArray[np.int64]) -> None:
    for row in range(len(scores)):
        choices[row] = best_of(scores, row, avail[row])


def fused_best_available(scores: Floats, avail: NDArray[np.bool_]) -> NDArray[np.int64]:
    choices = np.empty(len(scores), np.int64)
    _pick(np.ascontiguousarray(scores), np.ascontiguousarray(avail), choices)
    return choices
