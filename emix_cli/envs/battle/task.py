"""A battle as a task."""

from collections import Counter

from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.scenario.scenario import Scenario, battle_names, smac_map
from emix_cli.envs.battle.smac.view import View
from emix_cli.envs.shapes import Shapes


class SimulatedBattle:
    backend = "sim"
    has_wins = time_limit_is_terminal = True
    evaluation_envs = 128

    def __init__(self, scenario: Scenario, view: View) -> None:
        self.scenario, self.view = scenario, view
        self.name = scenario.name

    @property
    def is_built_in(self) -> bool:
        return self.name in battle_names() and self.scenario is smac_map(self.name)

    def shapes(self) -> Shapes:
        return self.scenario.shapes

    def sides(self) -> tuple[dict[str, int], dict[str, int]]:
        allies, enemies = (
            [" or ".join(slot.kinds_from.chances) for slot in self.scenario.army(side)] for side in (True, False)
        )
        return Counter(sorted(allies)), Counter(enemies)

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        from emix_cli.envs.battle.env import BattleEnv

        return BattleEnv(self.scenario, size, filmed, self.view)
