"""A battle as a task."""

from collections import Counter

from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.scenario import Scenario
from emix_cli.envs.shapes import Shapes


class SimulatedBattle:
    backend = "sim"
    has_wins = time_limit_is_terminal = True
    evaluation_envs = 128

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.name = scenario.name

    def shapes(self) -> Shapes:
        return self.scenario.shapes

    def sides(self) -> tuple[dict[str, int], dict[str, int]]:
        allies, enemies = (Counter(spawn.name for spawn in army) for army in self.scenario.spawns)
        return allies, enemies

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        from emix_cli.envs.battle.env import BattleEnv

        return BattleEnv(self.scenario, size, filmed)
