"""From the names in a spec to environments. Importing this compiles and launches nothing."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

from pydantic import Field, JsonValue, ValidationInfo, field_validator

from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.scenario import Scenario, is_scenario_file, map_names, read_scenario, smac_map
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.envs.predator_prey.hunt import VARIANTS
from emix_cli.envs.predator_prey.task import PredatorPrey
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.starcraft.task import RealBattle, SmacArguments
from emix_cli.envs.zoo.task import ParticleWorld, ZooTask
from emix_cli.errors import UsageError, known_name
from emix_cli.imports import is_import_name
from emix_cli.settings import Settings


def backend_of(settings: dict[str, Any]) -> str:
    """Only a battle has a choice. For any other task, the default of `sim` stands for its one back end."""
    asked = known_name("back end", str(settings.get("backend", "sim")), ["sim", "sc2", "pettingzoo"])
    is_pettingzoo = settings.get("env") or settings.get("map") == "particle_world"
    if asked == "pettingzoo" and not is_pettingzoo:
        raise UsageError("the pettingzoo back end plays only particle_world, or an environment named by --env")
    return "pettingzoo" if is_pettingzoo and asked == "sim" else asked


class TaskSettings(Settings):
    map: str | None = None
    scenario: Scenario | None = None
    env: str | None = None
    env_args: dict[str, JsonValue] = {}
    backend: Annotated[str, Field(validate_default=True)] = "sim"
    team_reward: Literal["mean", "sum"] | None = None
    episode_limit: Annotated[int, Field(ge=1, le=10_000)] | None = None
    worker_timeout: Annotated[float, Field(gt=0, le=86_400)] | None = None

    @field_validator("backend")
    @classmethod
    def _the_tasks_backend(cls, backend: str, known: ValidationInfo) -> str:
        return backend_of(known.data | {"backend": backend})

    @field_validator("env")
    @classmethod
    def _names_a_factory(cls, env: str | None) -> str | None:
        if env is not None and not is_import_name(env):
            raise ValueError(f"write MODULE:FACTORY, as in mpe2.simple_spread_v4:parallel_env, not {env!r}")
        return env


class Task(Protocol):
    name: str
    backend: str
    has_wins: bool
    time_limit_is_terminal: bool
    evaluation_envs: int  # how many episodes an evaluation plays at once

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        """`processes` is a hint, for environments that run in workers."""


class NamedTask(Task, Protocol):
    """A task that can describe itself without being opened."""

    def shapes(self) -> Shapes: ...

    def sides(self) -> tuple[dict[str, int], dict[str, int]]:
        """How many of each kind the agents are, and are up against."""


def _simulated_battle(scenario: Scenario, env_args: dict[str, Any]) -> NamedTask:
    SmacArguments.checked(env_args, "env_args").refuse_what_only_the_game_honours()
    return SimulatedBattle(scenario)


# Each is called with the name and `env_args`.
NAMED_TASKS: dict[str, Callable[[str, dict[str, Any]], NamedTask]] = {
    **dict.fromkeys(map_names(), lambda name, env_args: _simulated_battle(smac_map(name), env_args)),
    **dict.fromkeys(VARIANTS, PredatorPrey),
    "particle_world": ParticleWorld,
}


def map_settings(name_or_file: str, folder: Path = Path()) -> dict[str, Any]:
    """What `--map` stands for. A scenario file is read now, so that it travels with the spec."""
    if is_scenario_file(name_or_file):
        return {"map": None, "scenario": read_scenario(folder / Path(name_or_file).expanduser())}
    return {"map": known_name("map", name_or_file, NAMED_TASKS), "scenario": None}


def find_task(settings: TaskSettings) -> Task:
    if [settings.map, settings.scenario, settings.env].count(None) != 2:
        raise UsageError("name one task with --map ('emix maps' lists them), or one environment with --env")
    if settings.backend == "sc2" and settings.map not in map_names():
        raise UsageError("--backend sc2 plays only SMAC's own maps")
    task: Task
    if settings.backend == "sc2":
        task = RealBattle(str(settings.map), SmacArguments.checked(settings.env_args, "env_args"))
    elif settings.env:
        task = ZooTask(settings.env, settings.env, settings.env_args)
    elif settings.scenario:
        task = _simulated_battle(settings.scenario, settings.env_args)
    else:
        name = known_name("map", str(settings.map), NAMED_TASKS)
        task = NAMED_TASKS[name](name, settings.env_args)

    for key, users in {
        "team_reward": ZooTask,
        "episode_limit": ZooTask,
        "worker_timeout": ZooTask | RealBattle,
    }.items():
        if (value := getattr(settings, key)) is not None:
            if not isinstance(task, users):
                raise UsageError(f"{task.name} doesn't use {key} on the {task.backend} back end")
            setattr(task, key, value)
    return task
