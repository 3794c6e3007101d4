"""The presets: the values that methods share, by task and back end."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from emix_cli.base.errors import UsageError
from emix_cli.base.validation import read_yaml
from emix_cli.envs.starcraft.arguments import SmacArguments
from emix_cli.plugins.imports import is_registered_name

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the presets inside the package; a checkout keeps them beside it.
PRESETS = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "presets"
PRESET_NAMES = "fast", "paper", "wide"

Layer = dict[str, Any]


def digest(values: Any, digits: int = 6) -> str:
    """A short name for plain data, in which 10 equals 10.0 and the order of keys doesn't count."""
    plain = json.loads(json.dumps(values), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:digits]


def _keeps_layout(env_args: Any) -> bool:
    """The set agent reads only SMAC's default observations. Faulty arguments are refused later."""
    with suppress(UsageError):
        return not env_args or SmacArguments.checked(env_args).keeps_layout
    return True


class Preset(NamedTuple):
    all: Layer
    tasks: dict[str, Layer]
    backends: dict[str, Layer]
    with_the_set_agent: Mapping[str, Layer] = {}
    methods: Mapping[str, Layer] = {}

    def values(self, settings: Layer) -> Layer:
        """For the task, the back end and any agent that `settings` name."""
        env = str(settings.get("env") or "")
        task = ("gymnasium" if is_registered_name(env) else "outside") if env else settings.get("map")
        sections = [self.tasks.get(name, {}) for name in str(task).split("+")]
        # Several battles get the settings of the one with the largest budget, and an agent that fits any army.
        section = max(sections, key=lambda section: int((self.all | section)["steps"]))
        if (self.all | section).get("agent") == "set" and not _keeps_layout(settings.get("env_args")):
            section = section | {"agent": "gru"}
        if sections[1:]:
            section = section | {"agent": "set"}
        elif str(settings.get("agent") or section.get("agent")).lower() == "set":
            section = section | self.with_the_set_agent.get(str(task), {})
        return self.all | section | self.for_backend(settings)

    def for_methods(self, task: object, agent: str) -> dict[str, Layer]:
        """What it adds to each method's own defaults on a built-in task. Several battles count as their first."""
        name = str(task).partition("+")[0]
        return {
            algo: own["tasks"].get(name, own.get("with_the_set_agent", {}) if task and agent == "set" else {})
            for algo, own in self.methods.items()
        }

    def for_backend(self, settings: Layer) -> Layer:
        return self.backends.get(str(settings.get("backend")).lower(), {})

    @property
    def keys_that_vary(self) -> set[str]:
        sections = *self.tasks.values(), *self.with_the_set_agent.values(), *self.backends.values()
        return {key for section in sections for key in section}

    @property
    def recipe(self) -> str:
        """It leaves out the tasks' sections, so that adding a task changes no other's recipe."""
        return digest(self.all)


@cache
def read_preset(name: str) -> Preset:
    return Preset(**read_yaml(PRESETS / f"{name}.yaml"))
