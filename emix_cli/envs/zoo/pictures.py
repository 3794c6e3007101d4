"""Pictures of Level-Based Foraging and the Multi-Robot Warehouse, whose own viewers need a display."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

FLOOR, LINE, INK = (47, 55, 68), (66, 76, 92), (17, 21, 28)
AGENT, WANTED, SHELF, GOAL = (86, 180, 233), (230, 140, 20), (110, 120, 138), (0, 158, 115)
SIDE = 1040
HEADINGS = {"UP": (0, -1), "DOWN": (0, 1), "LEFT": (-1, 0), "RIGHT": (1, 0)}


class _Board:
    def __init__(self, rows: int, columns: int) -> None:
        self.cell = max(SIDE // max(rows, columns), 8)
        self.image = Image.new("RGB", (columns * self.cell, rows * self.cell), FLOOR)
        self.draw = ImageDraw.Draw(self.image)
        for row, column in np.ndindex(rows, columns):
            self.draw.rectangle(self.box(column, row, 1), outline=LINE, width=2)

    def box(self, x: float, y: float, size: float) -> list[float]:
        return [(middle + 0.5 + side * size / 2) * self.cell for side in (-1, 1) for middle in (x, y)]

    def label(self, x: int, y: int, text: object) -> None:
        middle = (x + 0.5) * self.cell, (y + 0.5) * self.cell
        self.draw.text(middle, str(text), INK, ImageFont.load_default(0.45 * self.cell), "mm")


def foraging(env: Any) -> NDArray[np.uint8]:
    """Food is square and agents are round, each with its level."""
    grid = _Board(*env.field.shape)
    for y, x in zip(*env.field.nonzero(), strict=True):
        grid.draw.rounded_rectangle(grid.box(x, y, 0.7), grid.cell // 8, WANTED)
        grid.label(x, y, env.field[y, x])
    for player in env.players:
        y, x = player.position
        grid.draw.ellipse(grid.box(x, y, 0.8), AGENT, "white", 4)
        grid.label(x, y, player.level)
    return np.asarray(grid.image)


def warehouse(env: Any) -> NDArray[np.uint8]:
    """Requested shelves are orange and goals green. A dot shows where a robot faces."""
    grid = _Board(*env.grid_size)
    for x, y in env.goals:
        grid.draw.rectangle(grid.box(x, y, 0.95), GOAL)
    for shelf in env.shelfs:
        grid.draw.rectangle(grid.box(shelf.x, shelf.y, 0.85), WANTED if shelf in env.request_queue else SHELF)
    for robot in env.agents:
        east, south = HEADINGS[robot.dir.name]
        grid.draw.ellipse(grid.box(robot.x, robot.y, 0.7), AGENT, INK if robot.carrying_shelf else "white", 5)
        grid.draw.ellipse(grid.box(robot.x + 0.18 * east, robot.y + 0.18 * south, 0.18), INK)
    return np.asarray(grid.image)


# By the package that defines the environment.
PAINTERS: dict[str, Callable[[Any], NDArray[np.uint8]]] = {"lbforaging": foraging, "rware": warehouse}
