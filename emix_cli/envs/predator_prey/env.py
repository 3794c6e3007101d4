"""A batch of predator-prey episodes."""

import numpy as np

from emix_cli.envs import PREDATOR_PREY_VERSION
from emix_cli.envs.base import Timestep
from emix_cli.envs.predator_prey.hunt import Hunt
from emix_cli.envs.predator_prey.rules import BODY, EMPTY, OUTSIDE, RIM, ROUND, play
from emix_cli.envs.scenes import GridScene
from emix_cli.envs.stepping import CompiledEnv, Places, Seeds


class PredatorPreyEnv(CompiledEnv):
    version = PREDATOR_PREY_VERSION
    together = 128

    def __init__(self, hunt: Hunt, size: int) -> None:
        self.hunt, self.size, self.shapes = hunt, size, hunt.shapes
        side = hunt.grid_size + 2 * RIM
        self.episodes = np.zeros(size, ROUND)
        self.grids = np.full((size, side, side), OUTSIDE, np.int16)
        self.bodies = np.zeros((size, hunt.predators + hunt.prey), BODY)
        self.timestep = Timestep.empty(size, self.shapes)
        orders = np.zeros((size, hunt.predators), np.int16)
        self.rules, self.world = play, (self.episodes, self.grids, self.bodies, orders, float(hunt.penalty), hunt.limit)

    def rewind(self, places: Places, seeds: Seeds) -> None:
        self.episodes["random_state"][places], self.episodes["steps"][places] = seeds, -1
        self.grids[places, RIM:-RIM, RIM:-RIM] = EMPTY

    def scenes(self, env: int) -> list[GridScene]:
        bodies = self.bodies[env]
        cells = np.stack([bodies["x"], bodies["y"]], 1) - RIM
        return [GridScene(self.hunt.grid_size, self.hunt.predators, cells, bodies["present"].copy())]
