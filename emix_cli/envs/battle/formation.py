"""Where the game puts a group of units that is created at one point."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from emix_cli.envs.battle.catalogue import UnitKind
from emix_cli.envs.battle.terrain import MAX_SIDE, Terrain

Point = tuple[float, float]

# The four places next to the centre lie this much closer than the others.
SQUEEZE = 0.0615


class Spawn(NamedTuple):
    name: str
    kind: UnitKind
    position: Point


def _spiral(pitch: float) -> Iterator[Point]:
    yield 0, 0
    for ring in range(1, math.ceil(MAX_SIDE / pitch)):
        for along in range(ring + 1):
            scale = pitch - SQUEEZE if (ring, along) == (1, 0) else pitch
            for x, y in [(along, -ring), (ring, -along)][: 2 if 0 < along < ring else 1]:
                for turned_x, turned_y in (x, y), (-y, x), (-x, -y), (y, -x):
                    yield turned_x * scale, turned_y * scale


def free_places(kind: UnitKind, centre: Point, terrain: Terrain, placed: Sequence[Spawn]) -> Iterator[Point]:
    """Places on a square spiral round `centre` that are clear of walls and of earlier groups."""
    rivals = [spawn for spawn in placed if kind.shares_space_with(spawn.kind)]
    for dx, dy in _spiral(2 * kind.radius):
        place = centre[0] + dx, centre[1] + dy
        if terrain.admits(kind.locomotion, *place) and all(
            math.dist(place, rival.position) > kind.radius + rival.kind.radius - 2 * SQUEEZE for rival in rivals
        ):
            yield place
