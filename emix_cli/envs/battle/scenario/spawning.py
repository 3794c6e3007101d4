"""A scenario from what a SMAC map's script does: it creates groups of units at points, and orders the enemy once."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.scenario.armies import MAX_ARMY
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.formation import Point, Spawn, free_places, places_among_others
from emix_cli.envs.battle.scenario.scenario import Scenario, map_names, smac_map
from emix_cli.envs.battle.scenario.terrain import load_terrain

# For a map whose limit no paper gives.
USUAL_LIMIT = 200
BORDER = 2
# A group of one of SMAC's maps that lies this near to a point was created there.
NEAR = 3


class Squad(NamedTuple):
    unit: str
    size: int
    at: Point


def _is_made_by(army: Sequence[Any], squads: Sequence[Squad]) -> bool:
    return len(army) == len(squads) and all(
        (group.unit, group.size) == (unit, size)
        and (group.at == at if group.at else min(math.dist(at, place) for place in group.positions) < NEAR)
        for group, (unit, size, at) in zip(army, squads, strict=True)
    )


def _army(squads: Sequence[Squad], terrain: str) -> list[dict[str, Any]]:
    """The places that were measured in the game, where one of SMAC's maps has this very army. Otherwise the rule's."""
    if (size := sum(squad.size for squad in squads)) > MAX_ARMY:
        raise UsageError(f"{size:,} units are over the limit of {MAX_ARMY} a side")
    for known in (each for each in map(smac_map, map_names()) if each.terrain == terrain):
        for army in known.allies, known.enemies:
            if _is_made_by(army, squads):
                return [group.model_dump(exclude_none=True) for group in army]
    groups, placed = list[dict[str, Any]](), list[Spawn]()
    for number, (name, count, at) in enumerate(squads):
        kind, ground = unit_kinds()[name], load_terrain(terrain)
        is_crowded = any(at == each.at and kind.shares_space_with(unit_kinds()[each.unit]) for each in squads[:number])
        places = list(islice((places_among_others if is_crowded else free_places)(kind, at, ground, placed), count))
        is_listed = is_crowded and len(places) == count
        groups.append({"unit": name} | ({"positions": places} if is_listed else {"count": count, "at": at}))
        placed += [Spawn(name, kind, place) for place in places]
    return groups


def scenario_of(
    name: str, limit: int, terrain: str, allies: Sequence[Squad], enemies: Sequence[Squad], order: dict[str, Any]
) -> Scenario:
    try:
        armies = {"allies": _army(allies, terrain), "enemies": _army(enemies, terrain)}
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
    fixed = {"name": name, "limit": limit, "terrain": terrain, "border": BORDER, "enemy_order": order}
    return Scenario.checked(fixed | armies, name)
