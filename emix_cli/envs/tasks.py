"""From the names in a spec to environments. Importing this compiles and launches nothing."""

from collections.abc import Callable, Container
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, ValidationInfo, field_validator

from emix_cli.base.errors import UsageError, known_name
from emix_cli.base.files import expanded
from emix_cli.base.secrets import keys_named
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.opponents.names import opponent_name
from emix_cli.envs.battle.scenario.finding import (
    MOST_BATTLES,
    files_in,
    is_scenario_file,
    is_scenario_folder,
    read_battle,
    weights_in,
    with_weight,
    written_members,
)
from emix_cli.envs.battle.scenario.scenario import Scenario, battle_names, smac_map
from emix_cli.envs.battle.scenario.spelled import is_battle_name, named_battle, spelled_name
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


def _test_battles(text: str | None) -> str | None:
    """In the order that they were given."""
    members = written_members(text) if text else []
    return JOINER.join(dict.fromkeys(named_battle(name).name for name, _ in members)) or None


class TaskSettings(TeamSettings):
    map: str | None = Field(
        default=None, description="A task from 'emix maps', a name such as 4m, a file, a folder, or a set as A+B:2"
    )
    scenario: Scenario | None = None
    scenarios: Annotated[list[Scenario], Field(max_length=MOST_BATTLES)] | None = None  # the files that `map` names
    test_map: Annotated[str | None, AfterValidator(_test_battles)] = Field(
        default=None, description="Other battles, as A+B, on which a finished run is scored too"
    )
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


def _task_name(name: str, own: Container[str] = ()) -> str:
    return name if name in own else spelled_name(name) or known_name("map", name, NAMED_TASKS)


def map_settings(text: str, scenarios: Any = None) -> dict[str, Any]:
    """What `--map` stands for. Files are read now, so that they travel with the spec, as its `scenarios` have."""
    known = {each.name: each for each in TaskSettings.checked({"scenarios": scenarios}).scenarios or ()}
    members: dict[str, tuple[Scenario | None, float]] = {}
    for name, weight in written_members(text):
        is_named = name in known or not (is_scenario_file(name) or is_scenario_folder(name))
        files = [] if is_named else [expanded(name)] if is_scenario_file(name) else files_in(expanded(name))
        if len(members) + max(len(files), 1) > MOST_BATTLES:
            raise UsageError(f"a set has at most {MOST_BATTLES} battles")
        for scenario in [known.get(name)] if is_named else map(read_battle, files):
            own = scenario.name if scenario else _task_name(name)
            if members.setdefault(own, (scenario, weight)) != (scenario, weight):
                raise UsageError(f"the set has two battles named {own}, or gives it two weights")
    if len(members) == 1:
        [(name, (scenario, _))] = members.items()
        return {"map": None if scenario else name, "scenario": scenario, "scenarios": None}
    if unfit := [name for name in members if set(name) & set("+,:") or name != name.strip()]:
        raise UsageError(f"a battle in a set needs a name without + , or : in it; give {unfit[0]!r} another name")
    # Their order doesn't count.
    ordered = sorted(members.items())
    joined = JOINER.join(with_weight(name, weight) for name, (_, weight) in ordered)
    return {"map": joined, "scenario": None, "scenarios": [each for _, (each, _) in ordered if each] or None}


def battles_in(map_setting: str | None, scenarios: list[Scenario] | None) -> list[Scenario]:
    """Of a set."""
    own = {scenario.name: scenario for scenario in scenarios or ()}
    names = [_task_name(name, own) for name in weights_in(map_setting)]
    if others := [name for name in names if name not in own and not is_battle_name(name)]:
        raise UsageError(f"only battles can be trained on together, and {others[0]} is none")
    return [own.get(name) or named_battle(name) for name in names]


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
    elif JOINER in str(settings.map):
        battles = [_simulated_battle(each, settings.env_args) for each in battles_in(settings.map, settings.scenarios)]
        task = SeveralBattles(str(settings.map), battles)
    elif (name := _task_name(str(settings.map))) in NAMED_TASKS:
        task = NAMED_TASKS[name](name, settings.env_args)
    else:
        task = _simulated_battle(named_battle(name), settings.env_args)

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
