"""Distances and bearings between units."""

import math

from emix_cli.envs.battle.rules.records import Battle, Unit
from emix_cli.kernels.compiling import kernel

AIM_COS = math.cos(0.17)
ALLOWED_OVERLAP = 0.0625
TINY = 1e-9


@kernel
def length(dx: float, dy: float) -> float:
    return math.sqrt(dx * dx + dy * dy)


@kernel
def distance(unit: Unit, other: Unit) -> float:
    return length(other.x - unit.x, other.y - unit.y)


@kernel
def gap(unit: Unit, other: Unit) -> float:
    """Edge to edge, which is how the game measures every range."""
    edges: float = unit.radius + other.radius
    return distance(unit, other) - edges


@kernel
def side(battle: Battle, of_agents: bool) -> tuple[int, int]:
    """The first index of a side's units, and one past the last."""
    n_agents = battle.n_agents
    return (0 if of_agents else n_agents), (n_agents if of_agents else battle.n_units)


@kernel
def turn_towards(unit: Unit, x: float, y: float) -> bool:
    """Turn for one loop towards the unit vector (x, y). True when that leaves the unit aimed along it."""
    if unit.facing_x * x + unit.facing_y * y >= unit.turn_cos:
        unit.facing_x, unit.facing_y = x, y
        return True
    sin = unit.turn_sin if unit.facing_x * y - unit.facing_y * x >= 0 else -unit.turn_sin
    unit.facing_x, unit.facing_y = (
        unit.facing_x * unit.turn_cos - unit.facing_y * sin,
        unit.facing_x * sin + unit.facing_y * unit.turn_cos,
    )
    return bool(unit.facing_x * x + unit.facing_y * y >= AIM_COS)


@kernel
def face(unit: Unit, other: Unit) -> bool:
    apart = distance(unit, other)
    return apart < TINY or turn_towards(unit, (other.x - unit.x) / apart, (other.y - unit.y) / apart)
