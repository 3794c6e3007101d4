"""A batch of simulated battles."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.base import Timestep
from emix_cli.envs.battle.assembly import battle_constants, ground_of, starting_units
from emix_cli.envs.battle.engine import play
from emix_cli.envs.battle.records import BATTLE, LOOPS_PER_STEP, UNIT
from emix_cli.envs.battle.scenario import Scenario
from emix_cli.envs.masks import check_actions
from emix_cli.envs.scenes import BattleScene


class BattleEnv:
    version = SIMULATOR_VERSION

    def __init__(self, scenario: Scenario, size: int, filmed: bool = False) -> None:
        """With `filmed`, `film[env, loop]` holds the units after each loop of the latest step."""
        self.scenario = scenario
        self.shapes = scenario.shapes
        self.size = size
        self.ground = ground_of(scenario)
        self.starting_units = starting_units(scenario)
        n_units = len(self.starting_units)
        self.battles = np.zeros(size, BATTLE)
        for name, value in battle_constants(scenario).items():
            self.battles[name] = value
        self.battles["over"] = True
        self.units = self.battles["units"][:, :n_units]
        self.film = np.zeros((size, LOOPS_PER_STEP, n_units if filmed else 0), UNIT)
        self.timestep = Timestep.empty(size, self.shapes)
        self._over = self.battles["over"]

    def reset(self, seeds: Sequence[int]) -> Timestep:
        self.battles["loop"] = self.battles["steps"] = 0
        self._over[:] = np.arange(self.size) >= len(seeds)
        self.battles["random_state"][: len(seeds)] = seeds
        self.timestep.clear_outcomes()
        return self._play(np.zeros((self.size, self.shapes.n_agents), np.int64), np.arange(len(seeds)))

    def step(self, actions: NDArray[np.int64]) -> Timestep:
        running = np.flatnonzero(~self._over)
        actions = np.ascontiguousarray(actions, np.int64)
        check_actions(self.timestep.avail, actions, running)
        return self._play(actions, running)

    def _play(self, actions: NDArray[np.int64], running: NDArray[np.intp]) -> Timestep:
        play(self.battles, self.ground, self.starting_units, self.film, running, actions, *self.timestep[:-1])
        return self.timestep

    def scenes(self, env: int) -> list[BattleScene]:
        last = int(self.battles["loop"][env])
        loops = range(max(last - LOOPS_PER_STEP, 0) + 1, last + 1)
        return [BattleScene(self.scenario, loop, self.film[env, place].copy()) for place, loop in enumerate(loops)]

    def close(self) -> None:
        """A simulated battle holds nothing but memory."""
