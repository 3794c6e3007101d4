"""What smac's registry says about each map."""

from functools import cache
from typing import Any

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.scenario.finding import find_scenario
from emix_cli.envs.battle.scenario.scenario import Scenario, map_names, smac_map
from emix_cli.envs.battle.scenario.smacv2_config import RACE_OF_MAP

_RACES = dict.fromkeys(["marine", "marauder", "medivac"], "T") | dict.fromkeys(["stalker", "zealot", "colossus"], "P")
# By the agents' kinds.
_MAP_TYPES = {
    "marine": "marines",
    "stalker": "stalkers",
    "zealot": "zealots",
    "hydralisk": "hydralisks",
    "stalker zealot": "stalkers_and_zealots",
    "colossus stalker zealot": "colossi_stalkers_zealots",
    "marauder marine medivac": "MMM",
    "baneling zergling": "bane",
}
_GENERATED_TYPES = {"P": "protoss_gen", "T": "terran_gen", "Z": "zerg_gen"}


class UnknownMap(UsageError, KeyError):
    """smac raises a KeyError."""

    __str__ = UsageError.__str__


def scenario_named(map_name: str) -> Scenario:
    try:
        return find_scenario(str(map_name))
    except UsageError as error:
        raise UnknownMap(str(error)) from None


def params_of(scenario: Scenario) -> dict[str, Any]:
    layout, kinds = scenario.layout, " ".join(sorted(scenario.kinds(of_agents=True)))
    ours, theirs = (_RACES.get(min(scenario.kinds(side)), "Z") for side in (True, False))
    return {
        "n_agents": layout.n_agents,
        "n_enemies": layout.n_enemies,
        "limit": scenario.limit,
        "a_race": ours,
        "b_race": theirs,
        "unit_type_bits": layout.type_bits,
        "map_type": _GENERATED_TYPES[ours] if scenario.starts else _MAP_TYPES.get(kinds, kinds.replace(" ", "_")),
    }


@cache
def get_smac_map_registry() -> dict[str, dict[str, Any]]:
    generated = {name: smac_map(f"{race}_10_vs_10") for name, race in RACE_OF_MAP.items()}
    return {
        name: params_of(each) for name, each in ({name: smac_map(name) for name in map_names()} | generated).items()
    }


def get_map_params(map_name: str) -> dict[str, Any]:
    return get_smac_map_registry()[map_name] if map_name in RACE_OF_MAP else params_of(scenario_named(map_name))
