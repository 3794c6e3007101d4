"""Episode seeds. Training, its tests and later evaluations draw from ranges that never meet."""

from enum import IntEnum

import numpy as np

# Seeds stay below 2**32, which is all that some environments accept.
RANGE = 2**30


class Purpose(IntEnum):
    TRAINING = 0
    TEST = 1
    EVALUATION = 2
    FITTING = 3  # of the model that measures surprise


def episode_seeds(seed: int, purpose: Purpose, first: int, count: int) -> list[int]:
    start = int(np.random.SeedSequence([seed, purpose]).generate_state(1)[0])
    return [purpose * RANGE + (start + number) % RANGE for number in range(first, first + count)]
