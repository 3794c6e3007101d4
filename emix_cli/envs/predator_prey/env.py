"""A batch of predator-prey episodes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.base import Timestep
from emix_cli.envs.masks import check_actions
from emix_cli.envs.predator_prey.hunt import Hunt
from emix_cli.envs.predator_prey.rules import BODY, EMPTY, OUTSIDE, RIM, ROUND, play
from emix_cli.envs.scenes import GridScene


class PredatorPreyEnv:
    version = SIMULATOR_VERSION

    def __init__(self, hunt: Hunt, size: int) -> None:
        self.hunt, self.size, self.shapes = hunt, size, hunt.shapes
        side = hunt.grid_size + 2 * RIM
        self.episodes = np.zeros(size, ROUND)
        self.grids = np.full((size, side, side), OUTSIDE, np.int16)
        self.bodies = np.zeros((size, hunt.predators + hunt.prey), BODY)
        self.timestep = Timestep.empty(size, self.shapes)
        self._orders = np.zeros((size, hunt.predators), np.int16)
        self._running = np.arange(0)

    def reset(self, seeds: Sequence[int]) -> Timestep:
        self.episodes["random_state"][: len(seeds)] = seeds
        self.episodes["steps"] = -1
        self.grids[:, RIM:-RIM, RIM:-RIM] = EMPTY
        self.timestep.clear_outcomes()
        self._running = np.arange(len(seeds))
        return self._play(np.zeros((self.size, self.hunt.predators), np.int64))

    def step(self, actions: NDArray[np.int64]) -> Timestep:
        actions = np.ascontiguousarray(actions, np.int64)
        check_actions(self.timestep.avail, actions, self._running)
        return self._play(actions)

    def _play(self, actions: NDArray[np.int64]) -> Timestep:
        now = self.timestep
        world = self.episodes, self.grids, self.bodies, self._orders, float(self.hunt.penalty)
        play(*world, self._running, actions, now.obs, now.state, now.avail, now.alive, now.reward, now.terminated)
        now.truncated[:] = (self.episodes["steps"] >= self.hunt.limit) & ~now.terminated
        self._running = self._running[~now.over[self._running]]
        return now

    def scenes(self, env: int) -> list[GridScene]:
        bodies = self.bodies[env]
        cells = np.stack([bodies["x"], bodies["y"]], 1) - RIM
        return [GridScene(self.hunt.grid_size, self.hunt.predators, cells, bodies["present"].copy())]

    def close(self) -> None:
        """A grid holds nothing but memory."""
