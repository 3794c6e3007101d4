"""A battle in the real game as a task."""

from functools import partial

from emix_cli.base.errors import UsageError
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.scenario.scenario import Scenario, smac_map, smacv2_names
from emix_cli.envs.layout import PLAIN_ACTIONS, STOP
from emix_cli.envs.starcraft.arguments import SmacArguments
from emix_cli.envs.task import Task

# pysc2 itself waits up to 360 s for a game to answer.
DEFAULT_TIMEOUT = 420


class RealBattle(Task):
    backend, options = "sc2", ("worker_timeout",)
    has_wins = time_limit_is_terminal = True
    evaluation_envs, action_names, idle_action = 2, PLAIN_ACTIONS, STOP

    def __init__(self, name: str, arguments: SmacArguments) -> None:
        self.name, self.arguments = name, arguments
        self.worker_timeout: float = DEFAULT_TIMEOUT
        self.scenario, self.is_v2 = smac_map(name), name in smacv2_names()
        if not self.is_v2:
            arguments.refuse_what_smac_lacks()

    @property
    def checked_arguments(self) -> SmacArguments:
        return self.arguments

    @property
    def battle(self) -> Scenario | None:
        return self.scenario if self.arguments.keeps_layout else None

    def battle_of(self, seed: int) -> Scenario | None:
        return None if self.arguments.obs_instead_of_state else self.battle

    def face(self, opponent: str) -> None:
        raise UsageError(
            f"StarCraft II's enemy takes no orders from emix, so --backend sc2 can't play against {opponent}; "
            "add --opponent default"
        )

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        """Every game has a worker of its own."""
        from emix_cli.envs.starcraft.game import Game
        from emix_cli.envs.starcraft.game_v2 import GameV2
        from emix_cli.envs.starcraft.installation import refuse_incomplete
        from emix_cli.envs.workers import WorkerEnv

        refuse_incomplete(self.name, self.is_v2, self.arguments.game_version)
        return WorkerEnv(
            partial(GameV2 if self.is_v2 else Game, self.name, self.arguments), size, size, self.worker_timeout
        )
