"""How a run differs from its preset. That names its folder in a sweep, and its column in a report."""

import json
from typing import Any

from emix_cli.envs.tasks import TaskSettings
from emix_cli.run.launch import OPERATIONAL_KEYS
from emix_cli.run.layers import preset_values
from emix_cli.run.spec import RunSpec

_NOT_OF_LEARNING = {*OPERATIONAL_KEYS, *TaskSettings.model_fields, "algo", "preset", "seed"}


def task_options(spec: RunSpec) -> dict[str, Any]:
    """What, besides its name and back end, makes the task what it is."""
    flat = spec.flat()
    options = {f"env_args.{key}": value for key, value in sorted(spec.env_args.items())}
    return options | {key: flat[key] for key in ("team_reward", "episode_limit") if key in flat}


def learning_settings(spec: RunSpec) -> dict[str, Any]:
    return {key: value for key, value in spec.flat().items() if key not in _NOT_OF_LEARNING}


def departures(spec: RunSpec) -> dict[str, Any]:
    """The learning settings that are not the preset's."""
    defaults = preset_values(spec.preset, spec.map, "pettingzoo" if spec.env else spec.backend, spec.algo)
    return {key: value for key, value in learning_settings(spec).items() if value != defaults.get(key)}


def as_assignments(settings: dict[str, Any]) -> list[str]:
    """As `--set` would take them."""
    return [
        f"{key}={value if isinstance(value, str) else json.dumps(value).removesuffix('.0')}"
        for key, value in settings.items()
    ]
