"""From the names in a spec to environments. Importing this compiles and launches nothing."""

from collections import Counter
from pathlib import Path
from typing import Any, Protocol

from pydantic import field_validator

from emix_cli.envs.base import BatchedEnv, Shapes
from emix_cli.envs.battle.scenario import Scenario, is_scenario_file, map_names, read_scenario, smac_map
from emix_cli.errors import UsageError, known_name
from emix_cli.settings import Settings


class TaskSettings(Settings):
    map: str | None = None
    scenario: Scenario | None = None
    backend: str = "sim"

    @field_validator("backend")
    @classmethod
    def _known_backend(cls, backend: str) -> str:
        return known_name("back end", backend, ["sim", "sc2"])


class Task(Protocol):
    name: str
    backend: str
    has_wins: bool
    time_limit_is_terminal: bool

    def shapes(self) -> Shapes: ...

    def sides(self) -> tuple[dict[str, int], dict[str, int]]:
        """How many of each kind the agents are, and are up against."""

    def open(self, size: int, filmed: bool = False) -> BatchedEnv: ...


class SimulatedBattle:
    backend = "sim"
    has_wins = time_limit_is_terminal = True

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.name = scenario.name

    def shapes(self) -> Shapes:
        return self.scenario.shapes

    def sides(self) -> tuple[dict[str, int], dict[str, int]]:
        allies, enemies = (Counter(spawn.name for spawn in army) for army in self.scenario.spawns)
        return allies, enemies

    def open(self, size: int, filmed: bool = False) -> BatchedEnv:
        from emix_cli.envs.battle.env import BattleEnv

        return BattleEnv(self.scenario, size, filmed)


def task_names() -> list[str]:
    return map_names()


def map_settings(name_or_file: str, folder: Path = Path()) -> dict[str, Any]:
    """What `--map` stands for. A scenario file is read now, so that it travels with the spec."""
    if is_scenario_file(name_or_file):
        return {"map": None, "scenario": read_scenario(folder / Path(name_or_file).expanduser())}
    return {"map": known_name("map", name_or_file, task_names()), "scenario": None}


def find_task(settings: TaskSettings) -> Task:
    if (settings.map is None) == (settings.scenario is None):
        raise UsageError("name one task with --map; 'emix maps' lists them")
    return SimulatedBattle(settings.scenario or smac_map(str(settings.map)))
