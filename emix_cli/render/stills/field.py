"""Drawing the ground and the bodies on it in a figure."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, PathPatch
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from emix_cli.envs.battle.scenario import terrain
from emix_cli.render.bodies import Bodies, Points
from emix_cli.render.events import Event
from emix_cli.render.glyphs import OUTLINES
from emix_cli.render.stills.page import Theme, as_hex
from emix_cli.render.style import AGENT, ENEMY

MARGIN, LEAST_SIDE = 1.5, 7
LIFE_SIZE_WIDTH = 12
# A number's height, as a share of its body's radius.
NUMBER_SIZE = 1.05
HEALTH, ENEMY_FILL = "#1fa971", "#fff4e6"
LINE_GAP, LARGEST_NUMBER = 0.3, 1.4
HEADS = {"hit": "-|>", "heal": "-[", "shot": "-"}


class Window(NamedTuple):
    """The part of the ground that is shown."""

    low: Points
    high: Points

    @classmethod
    def round(cls, places: Points) -> "Window":
        """No flatter than one to two, so that the ground can be recognised."""
        low, high = places.min(0) - MARGIN, places.max(0) + MARGIN
        grown = np.maximum((high - low).max() / 2 - (high - low), 0) / 2
        return cls(low - grown, high + grown)

    def squared(self) -> "Window":
        centre, side = (self.low + self.high) / 2, max((self.high - self.low).max(), LEAST_SIDE)
        return Window(centre - side / 2, centre + side / 2)

    @property
    def aspect(self) -> float:
        width, height = self.high - self.low
        return float(height / width)


def draw_ground(axes: Axes, rows: Sequence[str], window: Window, theme: Theme) -> None:
    colours = {terrain.GROUND: to_rgba(theme.floor), terrain.HIGH_GROUND: to_rgba(theme.high_ground)}
    colours |= {terrain.RAMP: to_rgba(theme.high_ground, 0.7), terrain.CLIFF: to_rgba(theme.ink, 0.4)}
    cells = np.array([[colours.get(cell, (0, 0, 0, 0)) for cell in row] for row in rows], float)
    axes.imshow(cells, origin="lower", extent=(0, len(rows[0]), 0, len(rows)), interpolation="none")
    axes.set(xlim=(window.low[0], window.high[0]), ylim=(window.low[1], window.high[1]), xticks=[], yticks=[])
    axes.spines[:].set(color=theme.high_ground, linewidth=0.6)


def _number(axes: Axes, number: int, place: Points, radius: float) -> None:
    """As a path in the field's own units, so that it fits its body at any size of figure."""
    digits = TextPath(
        (0, 0), str(number), NUMBER_SIZE * radius * (1.25 if number < 10 else 1), FontProperties(weight="bold")
    )
    box = digits.get_extents()
    centred = digits.transformed(Affine2D().translate(*(place - box.get_points().mean(0))))
    axes.add_artist(PathPatch(centred, facecolor="black", edgecolor="white", linewidth=0.1, zorder=6))


def draw_bodies(axes: Axes, bodies: Bodies, theme: Theme, agent_colours: Sequence[Any] = ()) -> None:
    """Enemies are pale inside a bold rim. On a wide field, bodies are drawn larger than life, to be seen in print."""
    bodies = bodies._replace(radii=bodies.radii * max(np.ptp(axes.get_xlim()) / LIFE_SIZE_WIDTH, 1))
    sides = [as_hex(AGENT if is_agent else ENEMY) for is_agent in bodies.is_agent]
    colours, living = [*agent_colours, *sides[len(agent_colours) :]], np.flatnonzero(bodies.alive)
    # The large go first, so that a flier or a colossus hides nobody.
    living = living[np.argsort(-bodies.radii[living], kind="stable")]
    for body in np.flatnonzero(bodies.fallen):
        mark, size, alpha = ("x", 4, 1) if bodies.is_agent[body] else ("o", 2.5, 0.6)
        axes.plot(*bodies.places[body], mark, color=colours[body], mfc="none", ms=size, alpha=alpha, zorder=3)
    outlines = []
    for body in living:
        x, y = bodies.facings[body] * bodies.radii[body]
        outlines.append(bodies.places[body] + np.array(OUTLINES[bodies.glyphs[body]]) @ [[x, y], [-y, x]])
    rims = [theme.ink if bodies.is_agent[body] else colours[body] for body in living]
    fills = [colours[body] if bodies.is_agent[body] else ENEMY_FILL for body in living]
    axes.add_collection(PolyCollection(outlines, facecolors=fills, edgecolors=rims, linewidths=0.6, zorder=4))
    for body in living:
        size = min(bodies.radii[body], LARGEST_NUMBER * bodies.radii.min())
        _number(axes, int(bodies.numbers[body]), bodies.places[body], float(size))
    if bodies.health is not None:
        hurt = living[bodies.health[living] < 1]
        starts = bodies.places[hurt] + bodies.radii[hurt, None] * (-1, 1.4)
        ends = starts + (2 * bodies.radii * bodies.health)[hurt, None] * (1, 0)
        axes.add_collection(LineCollection(list(np.stack([starts, ends], 1)), colors=HEALTH, linewidths=1, zorder=3.5))


def draw_events(axes: Axes, bodies: Bodies, events: Sequence[Event]) -> None:
    for kind, source, target, _ in events:
        is_agent = bodies.is_agent[source]
        colour = HEALTH if kind == "heal" else as_hex(AGENT if is_agent else ENEMY)
        pen: dict[str, Any] = {"color": colour, "ls": "-" if is_agent else "--", "lw": 0.3 if kind == "shot" else 0.8}
        pen |= {"arrowstyle": HEADS[kind], "mutation_scale": 5, "shrinkA": 0, "shrinkB": 0, "zorder": 5}
        start, end = bodies.places[[source, target]]
        # It stops short of the numbers.
        way = (end - start) * min(LINE_GAP / max(math.dist(start, end), LINE_GAP), 0.3)
        axes.add_artist(FancyArrowPatch(tuple(start + way), tuple(end - way), **pen))


def key_to_events(kinds: set[str], theme: Theme) -> list[Line2D]:
    pens = {"hit": (theme.ink, 0.8, ">"), "shot": (theme.ink, 0.3, ""), "heal": (HEALTH, 0.8, "|")}
    return [
        Line2D([], [], color=colour, linewidth=width, marker=head, markersize=4, label=f"{kind} in this step")
        for kind, (colour, width, head) in pens.items()
        if kind in kinds
    ]


def key_to(many: Sequence[Bodies], agent_colour: str = as_hex(AGENT)) -> list[Line2D]:
    """Legend entries: each kind on each side, and the fallen."""
    kinds = {kind for each in many for kind in zip(~each.is_agent, each.names, each.glyphs, strict=True)}
    enemy = as_hex(ENEMY)
    marks: list[tuple[str, Any, str, str]] = [
        (f"{'enemy' if is_enemy else 'agent'}: {name.replace('_', ' ')}", 2 * OUTLINES[glyph], *colours)
        for is_enemy, name, glyph in sorted(kinds)
        for colours in [(enemy, ENEMY_FILL) if is_enemy else (agent_colour, agent_colour)]
    ]
    marks += [("fallen agent", "x", agent_colour, "none"), ("fallen enemy", ".", enemy, "none")]
    return [
        Line2D([], [], linestyle="", marker=marker, color=rim, markerfacecolor=fill, markersize=6, label=label)
        for label, marker, rim, fill in marks
    ]
