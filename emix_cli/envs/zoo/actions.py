"""One agent's action space, as one set of numbered actions."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from emix_cli.base.errors import UsageError
from emix_cli.envs.zoo.forms import quoted

MAX_ACTIONS = 4096


def _choices(space: Any, agent: object) -> list[int]:
    """How many choices each of the space's parts has."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return list(space.nvec.ravel().tolist())
    if isinstance(space, spaces.MultiBinary):
        return [2] * math.prod(space.shape)
    if isinstance(space, spaces.Box) and space.low.dtype.kind in "iu":
        return [int(high) - int(low) + 1 for low, high in zip(space.low.flat, space.high.flat, strict=True)]
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
        return [count for part in parts for count in _choices(part, agent)]
    if not isinstance(space, spaces.Space):
        raise UsageError(f"{agent}'s action space is {quoted(space)}, which is not one of Gymnasium's")
    kind = "continuous" if isinstance(space, spaces.Box) else type(space).__name__
    raise UsageError(f"{agent} has {kind} actions, but these methods need discrete ones")


def _member(space: Any, choices: Iterator[int]) -> Any:
    """The member of the space that takes the next choice for each part, in the container that `sample()` gives."""
    if isinstance(space, spaces.Discrete):
        return int(space.start) + next(choices)
    if isinstance(space, spaces.Tuple):
        return tuple(_member(part, choices) for part in space.spaces)
    if isinstance(space, spaces.Dict):
        return {key: _member(part, choices) for key, part in space.spaces.items()}
    first = space.low if isinstance(space, spaces.Box) else getattr(space, "start", 0)
    offsets = np.reshape([next(choices) for _ in range(math.prod(space.shape))], space.shape)
    return (first + offsets).astype(space.dtype)


class Actions:
    """Each combination of the space's parts is one action. The last part varies fastest."""

    def __init__(self, agent: object, space: Any) -> None:
        self.agent, self.space, self.parts = agent, space, _choices(space, agent)
        self.count = math.prod(self.parts)
        if self.count > MAX_ACTIONS:
            raise UsageError(f"{agent} has {self.count:,} actions, over the limit of {MAX_ACTIONS:,}")
        self._first = int(space.start) if isinstance(space, spaces.Discrete) else None

    def member(self, number: int) -> Any:
        if self._first is not None:
            return self._first + number
        return _member(self.space, map(int, np.unravel_index(number, self.parts)))
