"""Random numbers inside kernels. Each episode has its own stream, so threads don't affect results."""

from typing import Any

import numpy as np

from emix_cli.kernels.compiling import kernel


@kernel
def random_bits(episode: Any) -> np.uint64:
    """SplitMix64, on the `random_state` field of a record."""
    episode.random_state += np.uint64(0x9E3779B97F4A7C15)
    bits: np.uint64 = episode.random_state
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def uniform(episode: Any) -> float:
    """A number from 0 up to, but not including, 1."""
    return float(np.int64(random_bits(episode) >> np.uint64(11))) / 2.0**53


@kernel
def below(episode: Any, bound: int) -> int:
    return int(uniform(episode) * bound)
