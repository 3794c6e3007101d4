"""Episode seeds. Training, its tests and later evaluations draw from ranges that never meet."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

# Seeds stay below 2**32, which is all that some environments accept.
RANGE = 2**30


class Purpose(IntEnum):
    TRAINING = 0
    TEST = 1
    EVALUATION = 2
    FITTING = 3  # of the model that measures surprise


def evaluation_seeds(seed: int, numbers: Sequence[int]) -> list[int]:
    """Of the episodes that an evaluation gives these numbers."""
    [first] = episode_seeds(seed, Purpose.EVALUATION, 0, 1)
    return [Purpose.EVALUATION * RANGE + (first + number) % RANGE for number in numbers]


def episode_seeds(seed: int, purpose: Purpose, first: int, count: int) -> list[int]:
    start = int(np.random.SeedSequence([seed, purpose]).generate_state(1)[0])
    return [purpose * RANGE + (start + number) % RANGE for number in range(first, first + count)]
