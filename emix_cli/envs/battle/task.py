"""A battle as a task."""

from collections import Counter

from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.scenario.scenario import Scenario, battle_names, smac_map
from emix_cli.envs.battle.smac.view import View
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import NamedTask


class SimulatedBattle(NamedTask):
    backend, rules, rules_version = "sim", "battle", SIMULATOR_VERSION
    has_wins = time_limit_is_terminal = True
    evaluation_envs = 128

    def __init__(self, scenario: Scenario, view: View) -> None:
        self.scenario, self.view = scenario, view
        self.name = scenario.name

    @property
    def is_built_in(self) -> bool:
        return self.name in battle_names() and self.scenario is smac_map(self.name)

    @property
    def checked_arguments(self) -> View:
        return View.model_validate(self.view.model_dump(include=set(View.model_fields)))

    @property
    def battle(self) -> Scenario:
        return self.scenario

    def doubts(self, trained_under: str | None = None) -> list[str]:
        if self.is_built_in:
            return super().doubts(trained_under)
        from emix_cli.envs.battle.rehearsal import idle_enemy_warning

        return [*super().doubts(trained_under), *filter(None, [idle_enemy_warning(self.scenario)])]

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
