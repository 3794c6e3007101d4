"""Colours and type. Sides are blue and orange, which every common kind of colour blindness tells apart."""

import math
from collections.abc import Sequence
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

THEME = Path(__file__).with_name("theme.css")

SIDE = 520
# Scenes are drawn at twice their size and reduced, for smooth edges.
OVERSAMPLING = 2

BACKEND_TITLES = {
    "sim": "built-in simulator",
    "sc2": "StarCraft II",
    "pettingzoo": "PettingZoo",
    "gymnasium": "Gymnasium",
}


def blend(base: Colour, top: Colour, share: float) -> Colour:
    red, green, blue = (round(low + (high - low) * share) for low, high in zip(base, top, strict=True))
    return red, green, blue


@cache
def font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / name, size)


def return_format(returns: Sequence[float], least_decimals: int = 1) -> str:
    """Three digits of the largest, and two of the spread between them, within the five that a summary keeps."""

    def decimals(size: float, digits: int) -> int:
        return digits - 1 - math.floor(math.log10(size)) if 0 < size < math.inf else 0

    largest, spread = max(map(abs, returns), default=0), max(returns, default=0) - min(returns, default=0)
    wanted = min(max(decimals(largest, 3), decimals(spread, 2)), decimals(largest, 5))
    return f"z.{max(wanted, least_decimals)}f"


def figure_title(key: str) -> str:
    """Of a logged figure."""
    return {"surprise_ratio": "Surprise ratio E"}.get(key, key)
