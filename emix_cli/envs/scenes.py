"""What an environment shows of itself, for drawing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.scenario.scenario import Scenario


class Blow(NamedTuple):
    """What one unit took from an opponent in a loop, or gave back to a friend."""

    source: int
    target: int
    amount: float


class BattleScene(NamedTuple):
    scenario: Scenario
    loop: int
    units: NDArray[Any]  # `records.UNIT`
    blows: Sequence[Blow] | None = None  # of this loop. The real game doesn't tell them.


class GridScene(NamedTuple):
    grid_size: int
    n_predators: int
    cells: NDArray[np.int64]  # [body, (x, y)], predators first
    present: NDArray[np.bool_]


class PictureScene(NamedTuple):
    """An environment's own drawing."""

    pixels: NDArray[np.uint8]  # [row, column, RGB]


Scene = BattleScene | GridScene | PictureScene
