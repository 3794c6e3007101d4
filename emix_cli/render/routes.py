"""A whole episode's path, as a line with arrows."""

import numpy as np
from numpy.typing import NDArray
from PIL.ImageDraw import ImageDraw

from emix_cli.render.style import Colour

# In pixels
ARROW_SPACING, ARROW_LENGTH, ARROW_HALF_WIDTH, START_RADIUS = 110, 20, 9, 7


def draw_route(draw: ImageDraw, path: NDArray[np.float64], colour: Colour, width: int, arrows: bool = True) -> None:
    """`path` is [time, (x, y)] in pixels. A ring marks its start."""
    draw.circle(tuple(path[0]), START_RADIUS, outline=colour, width=width - 1)
    if len(path) > 1:
        draw.line(path.ravel().tolist(), colour, width, joint="curve")
    moves = np.diff(path, axis=0)
    lengths = np.hypot(*moves.T)
    travelled = np.cumsum(lengths)
    marks = np.arange(ARROW_SPACING / 2, lengths.sum(), ARROW_SPACING) if arrows else np.zeros(0)
    for mark, move in zip(marks, np.searchsorted(travelled, marks), strict=True):
        ahead = moves[move] / lengths[move]
        tip, aside = path[move + 1] - (travelled[move] - mark) * ahead, ARROW_HALF_WIDTH * ahead[::-1] * (1, -1)
        tail = tip - ARROW_LENGTH * ahead
        draw.polygon([tuple(tip), tuple(tail + aside), tuple(tail - aside)], colour)
