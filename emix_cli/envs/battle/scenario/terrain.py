"""Terrain written as text, one character a cell, north at the top."""

import math
from functools import cache

from emix_cli.base.errors import known_name
from emix_cli.envs.battle.scenario.catalogue import DATA

MAX_SIDE = 64
GROUND, HIGH_GROUND, RAMP, CLIFF, WALL = ".^/c#"
PASSABLE = {
    "walks": GROUND + HIGH_GROUND + RAMP,
    "strides": GROUND + HIGH_GROUND + RAMP + CLIFF,
    "flies": GROUND + HIGH_GROUND + RAMP + CLIFF + WALL,
}


class Terrain:
    def __init__(self, text: str) -> None:
        lines = text.split()
        if not 2 <= len(lines) <= MAX_SIDE or not 2 <= len(lines[0]) <= MAX_SIDE:
            raise ValueError(f"terrain needs 2 to {MAX_SIDE} rows of 2 to {MAX_SIDE} cells, without spaces")
        for number, line in enumerate(lines, 1):
            if len(line) != len(lines[0]):
                raise ValueError(f"row {number} has {len(line)} cells, but row 1 has {len(lines[0])}")
            if strangers := set(line) - set(PASSABLE["flies"]):
                raise ValueError(f"row {number} holds {min(strangers)!r}; use only . ^ / c #")
        self.rows = lines[::-1]
        self.width, self.height = len(lines[0]), len(lines)

    @property
    def open_share(self) -> float:
        return sum(cell in PASSABLE["walks"] for row in self.rows for cell in row) / (self.width * self.height)

    def contains(self, x: float, y: float) -> bool:
        return 0 <= x < self.width and 0 <= y < self.height

    def admits(self, locomotion: str, x: float, y: float) -> bool:
        return self.contains(x, y) and self.rows[math.floor(y)][math.floor(x)] in PASSABLE[locomotion]

    def has_ground_inside(self, border: int) -> bool:
        inside = (row[border : self.width - border] for row in self.rows[border : self.height - border])
        return any(cell in PASSABLE["walks"] for row in inside for cell in row)


@cache
def load_terrain(name_or_text: str) -> Terrain:
    """A built-in terrain by name, or the one that the text draws."""
    if len(name_or_text.split()) > 1:
        return Terrain(name_or_text)
    files = {path.stem: path for path in sorted((DATA / "terrains").glob("*.txt"))}
    return Terrain(files[known_name("terrain", name_or_text, files)].read_text(encoding="ascii"))
