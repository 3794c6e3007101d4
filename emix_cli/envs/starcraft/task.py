"""A battle in the real game as a task, and SMAC's own arguments."""

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from emix_cli.envs.base import BatchedEnv
from emix_cli.errors import UsageError
from emix_cli.settings import Settings

# pysc2 itself waits up to 360 s for a game to answer.
DEFAULT_TIMEOUT = 420


class SmacArguments(Settings):
    """The defaults are those of published results, and the only values that the simulator honours."""

    difficulty: Literal["1", "2", "3", "4", "5", "6", "7", "8", "9", "A"] = "7"
    game_version: Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+){1,2}$|^latest$")] | None = None
    step_mul: Annotated[int, Field(ge=1, le=128)] = 8
    move_amount: Annotated[float, Field(gt=0, le=32)] = 2
    obs_all_health: bool = True
    obs_own_health: bool = True
    obs_last_action: bool = False
    obs_pathing_grid: bool = False
    obs_terrain_height: bool = False
    obs_instead_of_state: bool = False
    obs_timestep_number: bool = False
    state_last_action: bool = True
    state_timestep_number: bool = False
    reward_sparse: bool = False
    reward_only_positive: bool = True
    reward_death_value: float = 10
    reward_win: float = 200
    reward_defeat: float = 0
    reward_negative_scale: float = 0.5
    reward_scale: bool = True
    reward_scale_rate: Annotated[float, Field(gt=0)] = 20

    @field_validator("difficulty", mode="before")
    @classmethod
    def _as_text(cls, difficulty: Any) -> str:
        return str(difficulty).upper()

    @field_validator("game_version", mode="before")
    @classmethod
    def _not_a_number(cls, version: Any) -> Any:
        if isinstance(version, float):
            raise ValueError("write all three parts, as in 4.10.0; YAML reads 4.10 as the number 4.1")
        return version

    def refuse_what_only_the_game_honours(self) -> None:
        for key, value in self.model_dump(exclude_defaults=True).items():
            default = type(self).model_fields[key].default
            raise UsageError(
                f"the simulator can't honour env_args.{key}={value}"
                + (f", only {default}" if default is not None else "")
                + "; use --backend sc2"
            )


class RealBattle:
    backend = "sc2"
    has_wins = time_limit_is_terminal = True
    evaluation_envs = 2

    def __init__(self, name: str, arguments: SmacArguments) -> None:
        self.name, self.arguments = name, arguments
        self.worker_timeout: float = DEFAULT_TIMEOUT

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        """Every game has a worker of its own."""
        from emix_cli.envs.starcraft.game import Game
        from emix_cli.envs.starcraft.installation import refuse_incomplete
        from emix_cli.envs.workers import WorkerEnv

        refuse_incomplete(self.name, self.arguments.game_version)
        return WorkerEnv(partial(Game, self.name, self.arguments.model_dump()), size, size, self.worker_timeout)
