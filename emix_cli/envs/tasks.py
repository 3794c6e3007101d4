"""From the names in a spec to environments. Importing this compiles and launches nothing."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue, ValidationInfo, field_validator

from emix_cli.base.errors import UsageError, known_name
from emix_cli.base.files import expanded
from emix_cli.base.secrets import keys_named
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.opponents.names import opponent_name
from emix_cli.envs.battle.scenario.scenario import Scenario, battle_names, is_scenario_file, read_scenario, smac_map
from emix_cli.envs.battle.several import JOINER, SeveralBattles
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.envs.predator_prey.hunt import VARIANTS
from emix_cli.envs.predator_prey.task import PredatorPrey
from emix_cli.envs.starcraft.arguments import SmacArguments
from emix_cli.envs.starcraft.task import RealBattle
from emix_cli.envs.task import NamedTask, Task
from emix_cli.envs.team_settings import TeamSettings
from emix_cli.envs.zoo.task import ParticleWorld, ZooTask
from emix_cli.plugins.imports import is_import_name, is_registered_name

OUTSIDE_BACKENDS = "pettingzoo", "gymnasium"


def backend_of(settings: dict[str, Any]) -> str:
    """Only a battle has a choice. For any other task, the default of `sim` stands for its one back end."""
    asked = known_name("back end", str(settings.get("backend", "sim")), ["sim", "sc2", *OUTSIDE_BACKENDS])
    is_outside = settings.get("env") or settings.get("map") == "particle_world"
    if asked in OUTSIDE_BACKENDS and not is_outside:
        raise UsageError(f"the {asked} back end plays only particle_world, or an environment named by --env")
    if not is_outside or asked == "sc2":
        return asked
    return "gymnasium" if is_registered_name(str(settings.get("env"))) else "pettingzoo"


class TaskSettings(TeamSettings):
    map: str | None = Field(
        default=None, description="A task from 'emix maps', several battles as A+B, or a scenario file"
    )
    scenario: Scenario | None = None
    env: str | None = Field(default=None, description="An outside environment, as MODULE:FACTORY or MODULE:ID")
    env_args: dict[str, JsonValue] = Field(default={}, description="The task's own settings, as in env_args.KEY=VALUE")
    backend: Annotated[str, Field(validate_default=True)] = Field(
        default="sim", description="What plays a battle: sim or sc2. For any other task, it follows from the task"
    )
    opponent: Annotated[str | None, BeforeValidator(opponent_name)] = Field(
        default=None, description="Who commands a battle's enemy: a script, a pool, a checkpoint, self or MODULE:CLASS"
    )
    team_reward: Literal["mean", "sum"] | None = Field(
        default=None, description="How the agents' rewards are joined; null is mean on PettingZoo and sum on Gymnasium"
    )
    episode_limit: Annotated[int, Field(ge=1, le=10_000)] | None = Field(
        default=None, description="The most steps in an episode; null means the environment's own limit, or else 1,000"
    )
    ignore_state: bool | None = Field(
        default=None, description="Use the joined observations in place of the environment's state"
    )
    worker_timeout: Annotated[float, Field(gt=0, le=86_400)] | None = Field(
        default=None, description="The seconds to wait for an environment's answer; null is 60, or 420 for the game"
    )
    not_secret: Annotated[list[str], BeforeValidator(keys_named)] = Field(
        default=[], description="The keys of settings that look like secrets, and are not"
    )

    @field_validator("backend")
    @classmethod
    def _the_tasks_backend(cls, backend: str, known: ValidationInfo) -> str:
        return backend_of(known.data | {"backend": backend})

    @field_validator("env")
    @classmethod
    def _names_a_factory(cls, env: str | None) -> str | None:
        if env is not None and not (is_import_name(env) or is_registered_name(env)):
            raise ValueError(
                "write MODULE:FACTORY, as in mpe2.simple_spread_v4:parallel_env, or MODULE:ID, as in "
                f"rware:rware-tiny-2ag-v2; not {env!r}"
            )
        return env


def _simulated_battle(scenario: Scenario, env_args: dict[str, Any]) -> SimulatedBattle:
    arguments = SmacArguments.checked(env_args, "env_args")
    arguments.refuse_what_only_the_game_honours()
    return SimulatedBattle(scenario, arguments)


# Each is called with the name and `env_args`.
NAMED_TASKS: dict[str, Callable[[str, dict[str, Any]], NamedTask]] = {
    **dict.fromkeys(battle_names(), lambda name, env_args: _simulated_battle(smac_map(name), env_args)),
    **dict.fromkeys(VARIANTS, PredatorPrey),
    "particle_world": ParticleWorld,
}


def map_settings(name_or_file: str) -> dict[str, Any]:
    """What `--map` stands for. A scenario file is read now, so that it travels with the spec."""
    if is_scenario_file(name_or_file):
        return {"map": None, "scenario": read_scenario(expanded(name_or_file))}
    return {"map": JOINER.join(maps_in(name_or_file)), "scenario": None}


def maps_in(name: str) -> list[str]:
    """One, or the several that are trained on at once. Their order doesn't count."""
    return sorted({known_name("map", part.strip(), NAMED_TASKS) for part in name.replace(",", JOINER).split(JOINER)})


TASK_OPTIONS = "team_reward", "episode_limit", "ignore_state", "worker_timeout"


def find_task(settings: TaskSettings) -> Task:
    if [settings.map, settings.scenario, settings.env].count(None) != 2:
        raise UsageError("name one task with --map ('emix maps' lists them), or one environment with --env")
    if settings.backend == "sc2" and settings.map not in battle_names():
        raise UsageError("--backend sc2 plays only SMAC's and SMACv2's own maps, one at a time")
    task: Task
    if settings.backend == "sc2":
        task = RealBattle(str(settings.map), SmacArguments.checked(settings.env_args, "env_args"))
    elif settings.env:
        task = ZooTask(settings.env, settings.env, settings.env_args, backend=settings.backend)
    elif settings.scenario:
        task = _simulated_battle(settings.scenario, settings.env_args)
    elif len(names := maps_in(str(settings.map))) == 1:
        task = NAMED_TASKS[names[0]](names[0], settings.env_args)
    else:
        if others := [name for name in names if name not in battle_names()]:
            raise UsageError(f"only battles can be trained on together, and {others[0]} is none")
        task = SeveralBattles([_simulated_battle(smac_map(name), settings.env_args) for name in names])

    for key in TASK_OPTIONS:
        if (value := getattr(settings, key)) is not None:
            if key not in task.options:
                raise UsageError(f"{task.name} doesn't use {key} on the {task.backend} back end")
            setattr(task, key, value)
    if settings.opponent:
        task.face(settings.opponent)
    task.settings = task.team = settings
    return task


def has_wins(task: Task, env: BatchedEnv) -> bool:
    """An outside environment has a notion of winning once it has mentioned `battle_won`."""
    return task.has_wins or getattr(env, "reports_wins", False)
