"""Several battles as one task. Each is filled up to the largest armies with units that are never there."""

from dataclasses import replace

from emix_cli.base.errors import UsageError
from emix_cli.base.validation import Settings
from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.opponents.names import is_a_policy
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.envs.layout import PLAIN_ACTIONS, STOP, Layout
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import Task

JOINER = "+"


class SeveralBattles(Task):
    backend, rules, rules_version = "sim", "battle", SIMULATOR_VERSION
    has_wins = time_limit_is_terminal = is_padded = keeps_accounts = True
    evaluation_envs, action_names, idle_action = 128, PLAIN_ACTIONS, STOP

    def __init__(self, battles: list[SimulatedBattle]) -> None:
        self.battles, self.name = battles, JOINER.join(battle.name for battle in battles)
        first = battles[0]
        if not first.view.keeps_sizes:
            raise UsageError(
                "several battles can be trained on together only with SMAC's default observations and state"
            )
        for other in battles[1:]:
            if reason := first.scenario.layout.why_unlike(other.scenario.layout, first.name, other.name):
                raise UsageError(f"one agent can't read all of these battles: {reason}")

    @property
    def checked_arguments(self) -> Settings:
        return self.battles[0].checked_arguments

    @property
    def layout(self) -> Layout:
        layouts = [battle.scenario.layout for battle in self.battles]
        largest = {
            size: max(getattr(each, size) for each in layouts) for size in ("n_agents", "n_enemies", "n_actions")
        }
        return replace(layouts[0], **largest)

    def battle_of(self, seed: int) -> Scenario:
        return self.battles[seed % len(self.battles)].scenario

    def face(self, opponent: str) -> None:
        if is_a_policy(opponent):
            raise UsageError("a policy can play the enemy in only one battle at a time")
        self.opponent = opponent

    def member_of(self, seed: int) -> str:
        """Each battle meets every member."""
        return super().member_of(seed // len(self.battles))

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        from emix_cli.envs.battle.several_env import SeveralBattlesEnv

        layout, limit = self.layout, max(battle.scenario.limit for battle in self.battles)
        # The state ends in a one-hot of the battle, since each scales its rewards differently.
        state_size = layout.state_size + len(self.battles)
        shapes = Shapes(layout.n_agents, layout.n_actions, layout.obs_size, state_size, limit, layout)
        return SeveralBattlesEnv([battle.open_for(self, size, filmed) for battle in self.battles], shapes)
