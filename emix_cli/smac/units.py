"""Units as the game's protocol describes them."""

from typing import Any, NamedTuple

from emix_cli.envs.battle.scenario.catalogue import unit_kinds

# The game's own numbers, which enemies have.
STOCK_TYPES = {
    "baneling": 9,
    "colossus": 4,
    "hydralisk": 107,
    "marauder": 51,
    "marine": 48,
    "medivac": 54,
    "spine_crawler": 98,
    "stalker": 74,
    "zealot": 73,
    "zergling": 105,
}
# Agents are units of the map's own, which the game numbers by name after all of its own.
FIRST_AGENT_TYPE = 1970


class Position(NamedTuple):
    x: float
    y: float


class Unit(NamedTuple):
    """A copy, as of the moment at which it was asked for."""

    tag: int
    owner: int
    unit_type: int
    pos: Position
    radius: float
    health: float
    health_max: float
    shield: float
    shield_max: float
    energy: float
    energy_max: float
    weapon_cooldown: float
    is_flying: bool


def agent_types(kinds: set[str]) -> dict[str, int]:
    return {kind: number for number, kind in enumerate(sorted(kinds), FIRST_AGENT_TYPE)}


def unit_of(record: Any, tag: int, types_of_agents: dict[str, int]) -> Unit:
    kind = list(unit_kinds())[record["kind"]]
    return Unit(
        tag=tag,
        owner=1 if record["is_agent"] else 2,
        unit_type=(types_of_agents if record["is_agent"] else STOCK_TYPES)[kind],
        pos=Position(float(record["x"]), float(record["y"])),
        **{name: float(record[name]) for name in ("radius", "health", "shield", "energy")},
        **{f"{name}_max": float(record[f"max_{name}"]) for name in ("health", "shield", "energy")},
        weapon_cooldown=max(float(record["cooldown"]), 0),
        is_flying=unit_kinds()[kind].locomotion == "flies",
    )
