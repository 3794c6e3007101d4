"""Colours and type. Sides are blue and orange, which every common kind of colour blindness tells apart."""

from functools import cache
from pathlib import Path

import matplotlib
from PIL import ImageFont

Colour = tuple[int, int, int]

BACKDROP = 17, 21, 28
INK = 236, 239, 244
FAINT_INK = 150, 160, 175
AGENT = 86, 180, 233
ENEMY = 230, 140, 20
TRAIL = 240, 228, 66
FLOOR = 47, 55, 68

SIDE = 520
# Scenes are drawn at twice their size and reduced, for smooth edges.
OVERSAMPLING = 2

BACKEND_TITLES = {"sim": "built-in simulator", "sc2": "StarCraft II", "pettingzoo": "PettingZoo"}


def blend(base: Colour, top: Colour, share: float) -> Colour:
    red, green, blue = (round(low + (high - low) * share) for low, high in zip(base, top, strict=True))
    return red, green, blue


@cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / name, size)


def figure_title(key: str) -> str:
    """Of a logged figure."""
    return {"surprise_ratio": "Surprise ratio E"}.get(key, key)
