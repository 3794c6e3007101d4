"""Episode seeds. Training, its tests and later evaluations draw from ranges that never meet."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np

# Seeds stay below 2**32, which is all that some environments accept.
RANGE = 2**30


class Purpose(IntEnum):
    TRAINING = 0
    TEST = 1
    EVALUATION = 2
    FITTING = 3  # of the model that measures surprise, or of offline methods to a dataset


def _numbered(seed: int, purpose: Purpose, numbers: Iterable[int]) -> list[int]:
    start = int(np.random.SeedSequence([seed, purpose]).generate_state(1)[0])
    return [purpose * RANGE + (start + number) % RANGE for number in numbers]


def evaluation_seeds(seed: int, numbers: Iterable[int]) -> list[int]:
    """Of the episodes that an evaluation gives these numbers."""
    return _numbered(seed, Purpose.EVALUATION, numbers)


def episode_seeds(seed: int, purpose: Purpose, first: int, count: int) -> list[int]:
    return _numbered(seed, purpose, range(first, first + count))


def dataset_seeds(seed: int, count: int) -> range:
    """They follow one another without wrapping round, so that a dataset need record only the first."""
    first = min(episode_seeds(seed, Purpose.FITTING, 0, 1)[0], (Purpose.FITTING + 1) * RANGE - count)
    return range(first, first + count)
