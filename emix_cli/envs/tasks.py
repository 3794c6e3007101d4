"""From the names in a spec to environments. Importing this compiles and launches nothing."""

from pathlib import Path
from typing import Any, Literal, Protocol

from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.scenario import Scenario, map_names, read_scenario, smac_map
from emix_cli.errors import UsageError, known_name
from emix_cli.settings import Settings

SCENARIO_SUFFIXES = ".yaml", ".yml", ".json"


class TaskSettings(Settings):
    map: str | None = None
    scenario: Scenario | None = None
    backend: Literal["sim"] = "sim"


class Task(Protocol):
    name: str
    backend: str
    has_wins: bool
    time_limit_is_terminal: bool

    def open(self, size: int, filmed: bool = False) -> BatchedEnv: ...


class SimulatedBattle:
    backend = "sim"
    has_wins = time_limit_is_terminal = True

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.name = scenario.name

    def open(self, size: int, filmed: bool = False) -> BatchedEnv:
        from emix_cli.envs.battle.env import BattleEnv

        return BattleEnv(self.scenario, size, filmed)


def map_settings(name_or_file: str, folder: Path = Path()) -> dict[str, Any]:
    """What `--map` stands for. A scenario file is read now, so that it travels with the spec."""
    if name_or_file.lower().endswith(SCENARIO_SUFFIXES):
        return {"map": None, "scenario": read_scenario(folder / Path(name_or_file).expanduser())}
    return {"map": known_name("map", name_or_file, map_names()), "scenario": None}


def find_task(settings: TaskSettings) -> Task:
    if (settings.map is None) == (settings.scenario is None):
        raise UsageError("name one task with --map; 'emix maps' lists them")
    return SimulatedBattle(settings.scenario or smac_map(str(settings.map)))
