"""What the built-in tasks' batches have in common."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import Timestep
from emix_cli.envs.masks import check_actions
from emix_cli.envs.shapes import Shapes
from emix_cli.kernels.compiling import address_of
from emix_cli.kernels.threads import even_share, share, spans

Places = NDArray[np.intp]
Seeds = NDArray[np.uint64]


class CompiledEnv:
    """A batch whose rules are one entry point, so that other compiled code can step it."""

    # rules(first, end, world, timestep, actions) starts or steps each of those environments that has not ended.
    rules: Any
    world: tuple[Any, ...]
    timestep: Timestep
    shapes: Shapes
    size: int
    # How many environments are worth handing to another thread for one step.
    together: int
    # Why other compiled code can't step it after all.
    needs_python: str | None = None
    _in_use = 0

    @cached_property
    def address(self) -> int:
        """Of `rules`."""
        return address_of(self.rules, 0, 0, self.world, self.timestep, np.zeros((1, 1), np.int64))

    def rewind(self, places: Places, seeds: Seeds) -> None:
        """Once their outcomes are cleared, the next call of `rules` starts these episodes there. The others go on."""
        raise NotImplementedError

    def reset(self, seeds: Sequence[int]) -> Timestep:
        self.timestep.begin(len(seeds))
        self._in_use = len(seeds)
        self.rewind(np.arange(len(seeds)), np.array(seeds, np.uint64))
        return self._play(np.zeros(self.timestep.alive.shape, np.int64))

    def before_step(self, running: Places) -> None:
        """For an environment that is filmed or `needs_python`."""

    def step(self, actions: NDArray[np.int64]) -> Timestep:
        actions = np.ascontiguousarray(actions, np.int64)
        running = np.flatnonzero(~self.timestep.over[: self._in_use])
        check_actions(self.timestep.avail, actions, running)
        self.before_step(running)
        self.timestep.reward.fill(0)
        return self._play(actions)

    def _play(self, actions: NDArray[np.int64]) -> Timestep:
        parts = spans(self._in_use, max(self.together, even_share(self._in_use)))
        share(lambda span: self.rules(*span, self.world, self.timestep, actions), parts)
        return self.timestep

    def close(self) -> None:
        """It holds nothing but memory."""
