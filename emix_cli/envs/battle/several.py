"""A set of battles. Opened as one task, each is filled up to the largest armies with units that are never there."""

import copy
from collections.abc import Sequence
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


def why_unlike(battles: list[Scenario]) -> str | None:
    """None where they describe their units by the same features."""
    first = battles[0]
    return next(
        filter(None, (first.layout.why_unlike(other.layout, first.name, other.name) for other in battles)), None
    )


class SeveralBattles(Task):
    backend, rules, rules_version = "sim", "battle", SIMULATOR_VERSION
    has_wins = time_limit_is_terminal = is_padded = keeps_accounts = True
    evaluation_envs, action_names, idle_action = 128, PLAIN_ACTIONS, STOP

    def __init__(self, name: str, battles: list[SimulatedBattle]) -> None:
        self.name, self.battles, self.stride = name, battles, len(battles)
        if not battles[0].view.keeps_sizes:
            raise UsageError(
                "several battles can be trained on together only with SMAC's default observations and state"
            )

    def _part(self, battle: SimulatedBattle) -> SimulatedBattle:
        part = copy.copy(battle)
        part.opponent, part.team, part.settings, part.stride = self.opponent, self.team, self.settings, self.stride
        return part

    @property
    def parts(self) -> list[SimulatedBattle]:
        """Each battle as a task that plays the set's own episodes of it."""
        return list(map(self._part, self.battles))

    def warnings(self, trained_under: str | None = None) -> list[str]:
        return list(dict.fromkeys(warning for part in self.parts for warning in part.warnings(trained_under)))

    @property
    def checked_arguments(self) -> Settings:
        return self.battles[0].checked_arguments

    @property
    def layout(self) -> Layout:
        if reason := why_unlike([battle.scenario for battle in self.battles]):
            raise UsageError(f"these battles can't be filled up to one size: {reason}")
        layouts = [battle.scenario.layout for battle in self.battles]
        largest = {
            size: max(getattr(each, size) for each in layouts) for size in ("n_agents", "n_enemies", "n_actions")
        }
        return replace(layouts[0], setting=None, **largest)

    def title_for(self, seed: int) -> str:
        return self._part(self.battles[seed % len(self.battles)]).title_for(seed)

    def battle_of(self, seed: int) -> Scenario:
        return self.battles[seed % len(self.battles)].scenario

    def maps_of(self, seeds: Sequence[int]) -> list[str]:
        return [self.battle_of(seed).name for seed in seeds]

    def face(self, opponent: str) -> None:
        if is_a_policy(opponent):
            raise UsageError("a policy can play the enemy in only one battle at a time")
        self.opponent = opponent

    def shapes(self) -> Shapes:
        layout, limit = self.layout, max(battle.scenario.limit for battle in self.battles)
        # The state ends in a one-hot of the battle, since each scales its rewards differently.
        state_size = layout.state_size + len(self.battles)
        return Shapes(layout.n_agents, layout.n_actions, layout.obs_size, state_size, limit, layout)

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        from emix_cli.envs.battle.several_env import SeveralBattlesEnv

        return SeveralBattlesEnv([battle.open_for(self, size, filmed) for battle in self.battles], self.shapes())
