"""What `--map` can name: a battle, a file, a folder of files, or a set of those with weights."""

import math
import os
import re
from pathlib import Path

from emix_cli.base.errors import UsageError
from emix_cli.base.files import expanded
from emix_cli.envs.battle.opponents.names import JOINER
from emix_cli.envs.battle.scenario.scenario import Scenario, battle_names, read_scenario
from emix_cli.envs.battle.scenario.spelled import named_battle, spelled_name
from emix_cli.envs.predator_prey.hunt import VARIANTS
from emix_cli.envs.team_names import pool_members

MOST_BATTLES, MOST_WEIGHT = 128, 1000
SUFFIXES = ".yaml", ".yml", ".json", ".sc2map"
WEIGHTED = re.compile(r"(.+):\s*([-+]?[0-9.][0-9.e-]*)")


def is_scenario_file(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def is_scenario_folder(name: str, within: Path = Path()) -> bool:
    """A task's name never is, since a sweep names its folders after those."""
    is_taken = spelled_name(name) or name.lower() in map(str.lower, [*battle_names(), *VARIANTS, "particle_world", ""])
    # Unlike Path's, this test takes a name that is too long for a folder.
    return not is_taken and os.path.isdir(within / expanded(name))  # noqa: PTH112


def read_battle(path: Path) -> Scenario:
    if path.suffix.lower() != ".sc2map":
        return read_scenario(path)
    from emix_cli.envs.battle.scenario.sc2map import read_sc2map

    return read_sc2map(path)


def find_scenario(name_or_file: str) -> Scenario:
    return read_battle(Path(name_or_file)) if is_scenario_file(name_or_file) else named_battle(name_or_file)


def files_in(folder: Path) -> list[Path]:
    files = sorted(file for file in folder.iterdir() if is_scenario_file(file.name) and not file.name.startswith("."))
    if not files:
        raise UsageError(f"{folder} holds no scenario file and no .SC2Map")
    return files


def split_weight(member: str) -> tuple[str, float]:
    """`NAME:W` has the weight W, and any other member 1."""
    if not (weighted := WEIGHTED.fullmatch(member)):
        return member, 1
    try:
        weight = float(weighted[2])
    except ValueError:
        weight = math.nan
    if not 1 / MOST_WEIGHT <= weight <= MOST_WEIGHT:
        raise UsageError(f"a battle's weight is from {1 / MOST_WEIGHT:g} to {MOST_WEIGHT:,}, not {weighted[2]}")
    return weighted[1].strip(), weight


def with_weight(name: str, weight: float) -> str:
    return name if weight == 1 else f"{name}:{weight:g}"


def written_members(text: str, within: Path = Path()) -> list[tuple[str, float]]:
    """A plus sign or a comma that is part of a path divides nothing."""
    if text.count(JOINER) + text.count(",") >= 2 * MOST_BATTLES:
        raise UsageError(f"a set has at most {MOST_BATTLES} battles")
    members = []
    for member in pool_members(text, within) or [text]:
        is_a_path = os.path.lexists(within / expanded(split_weight(member)[0]))
        members += [split_weight(part.strip()) for part in ([member] if is_a_path else member.split(","))]
    return members


def weights_in(map_setting: str | None) -> dict[str, float]:
    """Of the setting `map` once it has been resolved, when it holds only names."""
    return dict(map(split_weight, str(map_setting).split(JOINER)))
