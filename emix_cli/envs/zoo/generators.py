"""Making an environment's randomness follow the episode's seed, whichever generator it draws from."""

import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

Generator = np.random.Generator | np.random.RandomState | random.Random

# Where wrappers keep what they wrap, and where environments keep their worlds.
_INNER = "env", "aec_env", "unwrapped", "world", "scenario"
MOST_LAYERS = 64


def layers_of(env: Any) -> list[Any]:
    """The environment and all that it wraps, outermost first."""
    layers = [env]
    for layer in layers:
        for inner in (getattr(layer, name, None) for name in _INNER):
            if hasattr(inner, "__dict__") and all(inner is not known for known in layers) and len(layers) < MOST_LAYERS:
                layers.append(inner)
    return layers


def _generators_in(*holders: Any) -> Iterator[Generator]:
    values = (value for holder in holders for value in getattr(holder, "__dict__", {}).values())
    yield from {id(value): value for value in values if isinstance(value, Generator)}.values()


def _reseed(generator: Generator, seed: int) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.seed(seed)


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


class Streams:
    """One environment's. It shares the global generators, and those of its modules, with the others in its process."""

    def __init__(self, env: Any) -> None:
        self.layers = layers_of(env)
        classes = [kind for layer in self.layers for kind in type(layer).__mro__]
        self.shared = list(_generators_in(*classes, *(sys.modules.get(kind.__module__) for kind in classes)))
        self.torch = sys.modules.get("torch")
        self.numpy, self.episode_seed = np.random.MT19937(0), 0

    def _stream(self, step: int, number: int) -> int:
        return hash((self.episode_seed, step, number)) % 2**32

    def begin_episode(self, seed: int) -> None:
        self.episode_seed = seed
        self.begin_step(0)
        np.random.seed(self._stream(0, 0))
        for number, generator in enumerate(_generators_in(*self.layers), 1):
            _reseed(generator, self._stream(-1, number))

    def begin_step(self, step: int) -> None:
        """NumPy's is swapped in. The others are seeded afresh, which costs less than saving and restoring them."""
        np.random.set_bit_generator(self.numpy)  # type: ignore[attr-defined, no-untyped-call, unused-ignore]
        random.seed(self._stream(step, 1))
        if self.torch:
            self.torch.default_generator.manual_seed(self._stream(step, 2))
        for number, generator in enumerate(self.shared, 3):
            _reseed(generator, self._stream(step, number))
