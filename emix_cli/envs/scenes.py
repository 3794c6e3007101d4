"""What an environment shows of itself, for drawing."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.scenario.scenario import Scenario


class BattleScene(NamedTuple):
    scenario: Scenario
    loop: int
    units: NDArray[Any]  # `records.UNIT`


class GridScene(NamedTuple):
    grid_size: int
    n_predators: int
    cells: NDArray[np.int64]  # [body, (x, y)], predators first
    present: NDArray[np.bool_]


class PictureScene(NamedTuple):
    """An environment's own drawing."""

    pixels: NDArray[np.uint8]  # [row, column, RGB]


Scene = BattleScene | GridScene | PictureScene
