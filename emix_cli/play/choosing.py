"""Choosing actions in compiled code."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.chance import below, uniform
from emix_cli.kernels.compiling import kernel
from emix_cli.kernels.matrices import Floats

LEAST = np.float32(-np.inf)


class Way(NamedTuple):
    """How compiled code chooses: a uniform available action, or else the best one or a sampled one."""

    epsilon: float = 0.0  # the chance of the uniform one
    samples: bool = False  # from the softmax over available actions
    masks_last: bool = False  # the two are mixed over all actions and then masked, as in PyMARL's COMA
    # It records at most one figure of each agent: that of its sampled action, or its best available output.
    keeps_log_probability: bool = False
    keeps_best_value: bool = False

    @property
    def record(self) -> str | None:
        """That figure's name in `batch.recorded`."""
        return "log_probability" if self.keeps_log_probability else "best_value" if self.keeps_best_value else None


@kernel
def _best_of(scores: Floats, row: int, avail: NDArray[np.bool_]) -> int:
    """Of equals, the first. NaN counts as the least."""
    choice, best = 0, LEAST
    for action in range(len(avail) - 1, -1, -1):
        score = scores[row, action] if scores[row, action] > LEAST else LEAST
        if avail[action] & (score >= best):
            choice, best = action, score
    return choice


@kernel
def choose(way: Way, stream: Any, scores: Floats, row: int, avail: NDArray[np.bool_]) -> tuple[int, float]:
    """An action, and the figure that `way` records. Sampling overwrites the scores."""
    choice, count, epsilon = _best_of(scores, row, avail), 0, way.epsilon
    for action in range(len(avail)):
        count += avail[action]
    total, best = 0.0, scores[row, choice]
    if way.samples:
        masked = 0.0
        for action in range(len(avail)):
            scores[row, action] -= best
            if avail[action]:
                total += math.exp(scores[row, action])
            elif way.masks_last:
                masked += math.exp(scores[row, action])
        if way.masks_last:
            uniform_share = epsilon * count / len(avail)
            epsilon = uniform_share / (uniform_share + (1 - epsilon) * total / (total + masked))
    is_uniform = uniform(stream) < epsilon
    if is_uniform or way.samples:
        left = below(stream, count) + 0.5 if is_uniform else uniform(stream) * total
        for action in range(len(avail)):
            if avail[action] and left >= 0:
                choice = action
                left -= 1.0 if is_uniform else math.exp(scores[row, action])
    return choice, scores[row, choice] - math.log(total) if way.keeps_log_probability else best
