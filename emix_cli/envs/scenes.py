"""What an environment shows of itself, for drawing."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from emix_cli.envs.battle.scenario import Scenario


class BattleScene(NamedTuple):
    scenario: Scenario
    loop: int
    units: NDArray[Any]  # `records.UNIT`


Scene = BattleScene
