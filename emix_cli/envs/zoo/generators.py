"""Making an environment's randomness follow the episode's seed, whichever generator it draws from."""

import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space

from emix_cli.envs.zoo.search import Generator, held_by, shared_by
from emix_cli.envs.zoo.wrappers import layers_of

# NumPy asks this module's `randbits` for entropy whenever it is given no seed.
_NUMPYS_SEEDING: Any = np.random.bit_generator
_SYSTEMS_BITS, _SEED_PYTHONS = _NUMPYS_SEEDING.randbits, random.Random.seed


def _generators_in(*holders: Any) -> Iterator[Generator]:
    values = (value for holder in holders for value in getattr(holder, "__dict__", {}).values())
    yield from {id(value): value for value in values if isinstance(value, Generator)}.values()


def _numbered(nearest: Iterator[Generator], first: int, others: dict[int, Any]) -> dict[int, Any]:
    """Each generator once, by the number of its stream."""
    numbered: dict[int, Any] = dict(enumerate(nearest, first))
    known = set(map(id, numbered.values()))
    return numbered | {number: other for number, other in others.items() if id(other) not in known}


def _reseed(generator: Any, seed: int) -> None:
    if isinstance(generator, Space):
        # Seeding is dear, and few spaces are sampled. One that is will make a new generator, under `FixedChance`.
        generator._np_random = None  # type: ignore[assignment]
    elif isinstance(generator, np.random.Generator | np.random.BitGenerator):
        bits: Any = getattr(generator, "bit_generator", generator)
        bits.state = type(bits)(seed).state
    elif isinstance(generator, np.random.RandomState | random.Random):
        generator.seed(seed)
    else:
        generator.manual_seed(seed)


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


class FixedChance:
    """Inside this context, a generator that is made without a seed gets one that follows from `key`."""

    def __init__(self, *key: int) -> None:
        self.key, self.count = key, 0

    def _bits(self, _: int = 0) -> int:
        self.count += 1
        return hash((*self.key, self.count)) % 2**64

    def __enter__(self) -> None:
        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            _SEED_PYTHONS(generator, self._bits() if a is None else a, version)

        _NUMPYS_SEEDING.randbits, random.Random.seed = self._bits, seed  # type: ignore[assignment, method-assign]

    def __exit__(self, *_: object) -> None:
        _NUMPYS_SEEDING.randbits, random.Random.seed = _SYSTEMS_BITS, _SEED_PYTHONS  # type: ignore[method-assign]


class Streams:
    """One environment's. It shares the global generators, and those of its modules, with the others in its process."""

    def __init__(self, env: Any) -> None:
        self.env, self.layers = env, layers_of(env)
        classes = [kind for layer in self.layers for kind in type(layer).__mro__]
        nearest = _generators_in(*classes, *(sys.modules.get(kind.__module__) for kind in classes))
        self.shared = _numbered(nearest, 3, shared_by(self.layers))
        self.torch = sys.modules.get("torch")
        self.numpy, self.episode_seed = np.random.MT19937(0), 0

    def _stream(self, step: int, number: int) -> int:
        return hash((self.episode_seed, step, number)) % 2**32

    def starting(self, seed: int) -> FixedChance:
        """The context in which to reset the environment."""
        self.episode_seed = seed
        context = self.stepping(0)
        np.random.seed(self._stream(0, 0))
        for number, generator in _numbered(_generators_in(*self.layers), 1, held_by(self.env)).items():
            _reseed(generator, self._stream(-1, number))
        return context

    def stepping(self, step: int) -> FixedChance:
        """The context in which to step it.

        NumPy's global generator is swapped in. The others are seeded afresh, which costs less than restoring them.
        """
        np.random.set_bit_generator(self.numpy)  # type: ignore[attr-defined, no-untyped-call, unused-ignore]
        random.seed(self._stream(step, 1))
        if self.torch:
            self.torch.default_generator.manual_seed(self._stream(step, 2))
        for number, generator in self.shared.items():
            _reseed(generator, self._stream(step, number))
        return FixedChance(self.episode_seed, step)
