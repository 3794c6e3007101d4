"""One shape for each kind of unit. Agents are solid, and enemies are hollow."""

import math

from PIL.ImageDraw import ImageDraw

from emix_cli.render.style import AGENT, BACKDROP, ENEMY, INK, Colour, blend, font

LEAST_FONT = 15

Outline = list[tuple[float, float]]


def _ring(corners: int, *radii: float, turn: float = 0) -> Outline:
    count = corners * len(radii)
    angles = (turn + math.tau * corner / count for corner in range(count))
    return [(r * math.cos(angle), r * math.sin(angle)) for angle, r in zip(angles, radii * corners, strict=True)]


_ARM = 0.35
# In units of the radius, facing east.
OUTLINES: dict[str, Outline] = {
    "marine": _ring(20, 0.95),
    "marauder": _ring(4, 1.1, turn=math.pi / 4),
    "medivac": [
        corner
        for x, y in ((1, 0), (0, 1), (-1, 0), (0, -1))
        for corner in ((x + _ARM * y, y - _ARM * x), (x - _ARM * y, y + _ARM * x), (_ARM * (x - y), _ARM * (x + y)))
    ],
    "zealot": [(1.15, 0), (-0.75, 0.85), (-0.75, -0.85)],
    "stalker": [(1.15, 0), (0, 0.8), (-1, 0), (0, -0.8)],
    "colossus": _ring(6, 0.95),
    "zergling": [(1.2, 0), (-0.9, 0.85), (-0.45, 0), (-0.9, -0.85)],
    "baneling": _ring(8, 1.1, 0.78),
    "hydralisk": _ring(5, 1.0),
    "spine_crawler": _ring(6, 1.1, 0.6),
}


def draw_glyph(
    draw: ImageDraw,
    kind: str,
    is_agent: bool,
    x: float,
    y: float,
    radius: float,
    facing: tuple[float, float] = (0, 1),
    tint: Colour | None = None,
    number: int | None = None,
) -> None:
    """At pixel (x, y). `facing` is in map directions, where y points up."""
    cos, sin = facing[0] * radius, facing[1] * radius
    corners = [(x + along * cos - aside * sin, y - along * sin - aside * cos) for along, aside in OUTLINES[kind]]
    draw.polygon(corners, fill=tint or (AGENT if is_agent else blend(BACKDROP, ENEMY, 0.2)))
    draw.line([*corners, corners[0]], fill=INK if is_agent else ENEMY, width=2 if is_agent else 4, joint="curve")
    if number is not None:
        size = max(round(radius * (1.2 if number < 10 else 0.95)), LEAST_FONT)
        draw.text((x, y), str(number), BACKDROP if is_agent else INK, font(size, bold=True), "mm")
