"""What smac's registry says about each map."""

import sys
from functools import cache
from typing import Any

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.scenario.scenario import Scenario, map_names, smac_map
from emix_cli.envs.battle.scenario.smacv2_config import RACE_OF_MAP
from emix_cli.smac.project_maps import project_battle

REGISTRY_MODULE = ".env.starcraft2.maps.smac_maps"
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
    """With the limit that the registry now has for it."""
    try:
        scenario = project_battle(str(map_name))
    except UsageError as error:
        raise UnknownMap(str(error)) from None
    listed, own = _registry_in_force().get(str(map_name), {}), params_of(scenario)
    for key in own.keys() & listed.keys() - {"limit", "map_type"}:
        if listed[key] != own[key]:
            raise UsageError(f"the fast class can't honour the registry's {key} for {map_name}, which has {own[key]}")
    limit = listed.get("limit", scenario.limit)
    return scenario if limit == scenario.limit else Scenario.checked(scenario.model_dump() | {"limit": limit})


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


def _registry_in_force() -> dict[str, dict[str, Any]]:
    """A program may change the registry in place, or put another in its place."""
    modules = [sys.modules.get(package + REGISTRY_MODULE) for package in ("smac", "smacv2")]
    registries = [vars(each).get("map_param_registry") for each in modules if each and not each.__spec__.origin]  # type: ignore[union-attr]
    return next((each for each in registries if each and each is not get_smac_map_registry()), get_smac_map_registry())


def get_map_params(map_name: str) -> dict[str, Any]:
    return _registry_in_force().get(map_name) or params_of(scenario_named(map_name))
