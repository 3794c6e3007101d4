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
from emix_cli.envs.battle.scenario.finding import weights_in
from emix_cli.envs.battle.scenario.spelled import nearest_map, spelled_name
from emix_cli.envs.battle.several import JOINER, why_unlike
from emix_cli.envs.starcraft.arguments import SmacArguments
from emix_cli.envs.tasks import battles_in
from emix_cli.networks.agent_names import SET_AGENTS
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
        if JOINER in str(task):
            return self.all | self._for_a_set(settings) | self.for_backend(settings)
        section = self.tasks.get(self._section_of(str(task)), {})
        if (self.all | section).get("agent") == "set" and not _keeps_layout(settings.get("env_args")):
            section = section | {"agent": "gru"}
        if str(settings.get("agent") or section.get("agent")).lower() in SET_AGENTS:
            section = section | self.with_the_set_agent.get(self._section_of(str(task)), {})
        return self.all | section | self.for_backend(settings)

    def _section_of(self, task: str) -> str:
        """A battle that is spelled has the recipe of the nearest of SMAC's."""
        return nearest_map(task) if spelled_name(task) == task else task

    def _for_a_set(self, settings: Layer) -> Layer:
        """The settings of the battle with the largest budget, the steps of all, and an agent that reads them all."""
        sections = [self.all | self.tasks.get(self._section_of(name), {}) for name in weights_in(settings["map"])]
        largest = max(sections, key=lambda section: int(section["steps"]))
        totals = {key: sum(each[key] for each in sections) for key in ("steps", "epsilon_steps") if key in largest}
        are_unlike = why_unlike(battles_in(settings["map"], settings.get("scenarios")))
        return largest | totals | {"agent": "general" if are_unlike else "set"}

    def for_methods(self, task: object, agent: str) -> dict[str, Layer]:
        """What it adds to each method's own defaults on a built-in task. Several battles count as their first."""
        name = self._section_of(next(iter(weights_in(str(task)))))
        return {
            algo: own["tasks"].get(name, own.get("with_the_set_agent", {}) if task and agent in SET_AGENTS else {})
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
