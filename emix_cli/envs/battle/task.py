"""A battle as a task."""

from collections import Counter

from emix_cli.base.errors import UsageError
from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.opponents.names import is_a_policy
from emix_cli.envs.battle.scenario.scenario import Scenario, battle_names
from emix_cli.envs.battle.scenario.spelled import named_battle, paper_limits
from emix_cli.envs.battle.sensing.variants import shapes_under
from emix_cli.envs.battle.sensing.view import View
from emix_cli.envs.layout import PLAIN_ACTIONS, STOP
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import NamedTask, Task


class SimulatedBattle(NamedTask):
    backend, rules, rules_version = "sim", "battle", SIMULATOR_VERSION
    has_wins = time_limit_is_terminal = keeps_accounts = True
    evaluation_envs, action_names, idle_action = 128, PLAIN_ACTIONS, STOP

    def __init__(self, scenario: Scenario, view: View) -> None:
        self.scenario, self.view = scenario, view
        self.name = scenario.name

    @property
    def is_built_in(self) -> bool:
        is_known = self.name in battle_names() or self.name in paper_limits()
        return is_known and self.scenario is named_battle(self.name)

    @property
    def checked_arguments(self) -> View:
        return View.model_validate(self.view.model_dump(include=set(View.model_fields)))

    @property
    def battle(self) -> Scenario | None:
        return self.scenario if self.view.keeps_layout else None

    def battle_of(self, seed: int) -> Scenario | None:
        return None if self.view.obs_instead_of_state else self.battle

    def warnings(self, trained_under: str | None = None) -> list[str]:
        if self.is_built_in or self.opponent:
            return super().warnings(trained_under)
        from emix_cli.envs.battle.rehearsal import idle_enemy_warning

        return [*super().warnings(trained_under), *filter(None, [idle_enemy_warning(self.scenario)])]

    def shapes(self) -> Shapes:
        return shapes_under(self.scenario, self.view)

    def sides(self) -> tuple[dict[str, int], dict[str, int]]:
        allies, enemies = (
            [" or ".join(slot.kinds_from.chances) for slot in self.scenario.army(side)] for side in (True, False)
        )
        return Counter(sorted(allies)), Counter(enemies)

    def face(self, opponent: str) -> None:
        if is_a_policy(opponent) and not self.scenario.has_like_armies:
            raise UsageError(
                f"a policy can play the enemy only where both armies are alike, and in {self.name} they are not"
            )
        if is_a_policy(opponent) and not self.view.keeps_sizes:
            raise UsageError("a policy can play the enemy only with SMAC's default observations and state")
        self.opponent = opponent

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        return self.open_for(self, size, filmed)

    def open_for(self, task: Task, size: int, filmed: bool) -> BatchedEnv:
        """Against the opponent of a `task` that it is all or part of."""
        from emix_cli.envs.battle.env import BattleEnv
        from emix_cli.envs.battle.opponents.mirror import DuelEnv
        from emix_cli.envs.battle.variant_env import VariantEnv

        env = BattleEnv(self.scenario, size, filmed, self.view, task.opponent, task.member_of)
        if is_a_policy(task.opponent):
            return DuelEnv(env)
        return env if self.view.keeps_sizes else VariantEnv(env, self.view)
