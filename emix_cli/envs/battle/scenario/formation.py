"""Where the game puts a group of units that is created at one point."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from emix_cli.envs.battle.scenario.catalogue import UnitKind
from emix_cli.envs.battle.scenario.terrain import MAX_SIDE, Terrain

Point = tuple[float, float]

# The four places next to the centre lie this much closer than the others.
SQUEEZE = 0.0615


class Spawn(NamedTuple):
    name: str
    kind: UnitKind
    position: Point


@cache
def _lattice(rings: int) -> list[tuple[int, int]]:
    """Nearest first, and equals in the game's order."""
    places = [(0, 0)]
    for ring in range(1, rings):
        for along in range(ring + 1):
            for x, y in [(along, -ring), (ring, -along)][: 2 if 0 < along < ring else 1]:
                places += (x, y), (-y, x), (-x, -y), (y, -x)
    return sorted((place for place in places if math.hypot(*place) < rings), key=lambda place: math.hypot(*place))


def _spiral(pitch: float) -> Iterator[Point]:
    """The lattice is built in stages, since most groups need only its middle."""
    rings, done = 4, 0
    while rings * pitch < 4 * MAX_SIDE:
        for x, y in _lattice(rings)[done:]:
            scale = pitch - SQUEEZE if abs(x) + abs(y) == 1 else pitch
            yield x * scale, y * scale
        rings, done = 2 * rings, len(_lattice(rings))


def free_places(kind: UnitKind, centre: Point, terrain: Terrain, placed: Sequence[Spawn]) -> Iterator[Point]:
    """Places on a square lattice round `centre` that are clear of walls and of earlier groups."""
    rivals = [spawn for spawn in placed if kind.shares_space_with(spawn.kind)]
    for dx, dy in _spiral(2 * kind.radius):
        place = centre[0] + dx, centre[1] + dy
        if terrain.admits(kind.locomotion, *place) and all(
            math.dist(place, rival.position) > kind.radius + rival.kind.radius - 2 * SQUEEZE for rival in rivals
        ):
            yield place


def places_among_others(kind: UnitKind, centre: Point, terrain: Terrain, placed: Sequence[Spawn]) -> Iterator[Point]:
    """For a group that is created where another stands. The game then tries a lattice of half the pitch."""
    rivals = [(spawn.position, spawn.kind.radius) for spawn in placed if kind.shares_space_with(spawn.kind)]
    for x, y in _lattice(MAX_SIDE // 2):
        place = centre[0] + x * kind.radius, centre[1] + y * kind.radius
        if terrain.admits(kind.locomotion, *place) and all(
            math.dist(place, other) > kind.radius + radius - SQUEEZE / 2 for other, radius in rivals
        ):
            rivals.append((place, kind.radius))
            yield place
