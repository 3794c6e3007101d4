"""The best available action of each row, in one compiled call."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.compiled import entry_point
from emix_cli.networks.fused.rows import Floats


@entry_point()
def _pick(scores: Floats, avail: NDArray[np.bool_], choices: NDArray[np.int64]) -> None:
    for row in range(len(scores)):
        choice, best = 0, np.float32(-np.inf)
        for action in range(scores.shape[1] - 1, -1, -1):
            score = scores[row, action] if scores[row, action] > -np.inf else np.float32(-np.inf)
            if avail[row, action] & (score >= best):
                choice, best = action, score
        choices[row] = choice


def fused_best_available(scores: Floats, avail: NDArray[np.bool_]) -> NDArray[np.int64]:
    choices = np.empty(len(scores), np.int64)
    _pick(np.ascontiguousarray(scores), np.ascontiguousarray(avail), choices)
    return choices
