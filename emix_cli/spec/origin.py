"""Where a run's settings came from. It is stored with the run, so that retuning a default relabels nothing.

The functions read flat specs as plain data.
"""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, JsonValue

from emix_cli.base.validation import Settings
from emix_cli.envs.tasks import TaskSettings
from emix_cli.envs.team_names import teammates_title
from emix_cli.plugins.digest import code_digest
from emix_cli.spec.presets import Layer

WANDB_KEYS = "wandb", "wandb_project", "wandb_team", "wandb_mode"
# These say how a run is carried out, not what it learns.
OPERATIONAL_KEYS = (
    *("device", "threads", "cuda_graphs", "tensorboard", "keep_replay", "worker_timeout", "not_secret"),
    *WANDB_KEYS,
)
_NOT_OF_LEARNING = {*OPERATIONAL_KEYS, *TaskSettings.model_fields, "dataset", "algo", "preset", "seed", "origin"}


ConfigurationName = Annotated[
    str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]+$", max_length=80, coerce_numbers_to_str=True)
]


class Origin(Settings):
    title: Annotated[str, Field(min_length=1, max_length=80)]  # of the method
    recipe: str  # names the values that the preset then gave to every task
    varied: tuple[str, ...]  # the learning settings that the user chose
    own: tuple[str, ...]  # those that the method's own defaults decided
    derived: dict[str, JsonValue] = {}  # those that followed from other settings, with the values that they got
    inferred: bool = False  # `varied` was worked out afterwards, and misses a choice that equalled the default
    made_from: dict[str, str] = {}  # digests of the user's code and checkpoints, under the keys that name them
    breaks: tuple[str, ...] = ()  # what made it another run than one that was trained straight through
    configuration: ConfigurationName | None = None  # the name that a study gave to its method and settings


def has_changed_code(origin: Origin, key: str, name: str) -> bool:
    """Whether the code that `name` now stands for is not the run's under `key`. A run without a digest can't tell."""
    return key in origin.made_from and origin.made_from[key] != code_digest(name)


def task_options(spec: Layer) -> Layer:
    """What, besides its name and back end, makes the task what it is."""
    options = {f"env_args.{key}": value for key, value in sorted(spec.get("env_args", {}).items())}
    # Runs on other data are of another task. Their paths get published, and so don't spell out a home folder.
    options |= {"dataset": "+".join(Path(path).stem for path in spec["dataset"])} if spec.get("dataset") else {}
    options |= {"teammates": teammates_title(spec["teammates"])} if spec.get("teammates") else {}
    keys = "seats", "attack", "attack_budget", "opponent", "team_reward", "episode_limit", "ignore_state"
    return options | {key: spec[key] for key in keys if key in spec}


def learning_settings(spec: Layer) -> Layer:
    return {key: value for key, value in spec.items() if key not in _NOT_OF_LEARNING}


def varied_settings(spec: Layer) -> Layer:
    return {key: value for key, value in spec.items() if key in spec["origin"]["varied"]}


def without_derived(spec: Layer) -> Layer:
    """A stored spec without its origin, and without the derived values that nobody has edited since."""
    derived = Origin.checked(spec["origin"], "origin").derived if spec.get("origin") is not None else {}
    return {key: value for key, value in spec.items() if key != "origin" and (key, value) not in derived.items()}


def is_same_recipe(planned: Layer, stored: Layer) -> bool:
    """Whether `stored` was trained as `planned` asks, seeds aside.

    A later setting that one lacks doesn't count, unless the user or the method's defaults moved it.
    """
    # Most of a sweep's runs differ in what it varies, and this tells so at little cost.
    if any(planned.get(key) != stored.get(key) for key in planned["origin"]["varied"]):
        return False
    ours, theirs = Origin.checked(planned["origin"]), Origin.checked(stored["origin"])
    task_keys = TaskSettings.model_fields.keys() - set(OPERATIONAL_KEYS) | {"updates"}
    shared = learning_settings(planned).keys() & stored.keys()
    return (
        all(planned.get(key) == stored.get(key) for key in {"algo", "preset", *task_keys, *shared, *ours.derived})
        and (ours.recipe, ours.made_from, ours.breaks) == (theirs.recipe, theirs.made_from, theirs.breaks)
        and ours.configuration == theirs.configuration
        and set(ours.own) - set(theirs.varied) == set(theirs.own) - set(ours.varied)
        and (set(ours.varied) == set(theirs.varied) - ours.derived.keys() or theirs.inferred)
    )


def as_assignments(settings: dict[str, Any]) -> list[str]:
    """As `--set` would take them."""
    return [
        f"{key}={value if isinstance(value, str) else json.dumps(value).removesuffix('.0')}"
        for key, value in settings.items()
    ]
