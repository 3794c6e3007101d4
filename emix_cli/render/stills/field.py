"""The ground and the bodies on it, for battles and grids alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from emix_cli.envs.battle.scenario import terrain
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.scenes import BattleScene, GridScene, Scene
from emix_cli.render.glyphs import OUTLINES
from emix_cli.render.grid import PREDATOR_GLYPH, PREY_GLYPH
from emix_cli.render.stills.page import Theme, as_hex
from emix_cli.render.style import AGENT, ENEMY

MARGIN = 1.5
LIFE_SIZE_WIDTH = 18
HEALTH = "#1fa971"

Points = NDArray[np.floating]


class Bodies(NamedTuple):
    """Agents first."""

    places: Points  # [body, (x, y)]
    facings: Points
    radii: Points
    health: Points | None  # as a share of the full
    alive: NDArray[np.bool_]
    is_agent: NDArray[np.bool_]
    glyphs: list[str]
    names: list[str]


def bodies_in(scene: Scene) -> Bodies:
    if isinstance(scene, BattleScene):
        units = scene.units
        kinds = [list(unit_kinds())[kind] for kind in units["kind"]]
        places, facings = np.stack([units["x"], units["y"]], 1), np.stack([units["facing_x"], units["facing_y"]], 1)
        health = (units["health"] + units["shield"]) / (units["max_health"] + units["max_shield"])
        return Bodies(places, facings, units["radius"], health, units["alive"], units["is_agent"], kinds, kinds)
    assert isinstance(scene, GridScene)
    hunts = np.arange(len(scene.cells)) < scene.n_predators
    glyphs, names = (np.where(hunts, *pair).tolist() for pair in ((PREDATOR_GLYPH, PREY_GLYPH), ("predator", "prey")))
    north = np.tile([0.0, 1.0], (len(hunts), 1))
    return Bodies(scene.cells + 0.5, north, np.where(hunts, 0.36, 0.28), None, scene.present, hunts, glyphs, names)


def rows_of(scene: Scene) -> Sequence[str]:
    """The terrain, from the south."""
    if isinstance(scene, BattleScene):
        return scene.scenario.grid.rows
    assert isinstance(scene, GridScene)
    return [terrain.GROUND * scene.grid_size] * scene.grid_size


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


def draw_bodies(axes: Axes, bodies: Bodies, theme: Theme, agent_colours: Sequence[Any] = ()) -> None:
    """The dead leave a cross. On a wide field, bodies are drawn larger than life, to be seen in print."""
    bodies = bodies._replace(radii=bodies.radii * max(np.ptp(axes.get_xlim()) / LIFE_SIZE_WIDTH, 1))
    sides = [as_hex(AGENT if is_agent else ENEMY) for is_agent in bodies.is_agent]
    colours, living = [*agent_colours, *sides[len(agent_colours) :]], np.flatnonzero(bodies.alive)
    for body in np.flatnonzero(~bodies.alive):
        size, alpha = (4, 1) if bodies.is_agent[body] else (2, 0.45)
        axes.plot(*bodies.places[body], "x", color=colours[body], markersize=size, alpha=alpha, zorder=3)
    outlines = []
    for body in living:
        x, y = bodies.facings[body] * bodies.radii[body]
        outlines.append(bodies.places[body] + np.array(OUTLINES[bodies.glyphs[body]]) @ [[x, y], [-y, x]])
    rims = [theme.ink if bodies.is_agent[body] else theme.backdrop for body in living]
    fills = [colours[body] for body in living]
    axes.add_collection(PolyCollection(outlines, facecolors=fills, edgecolors=rims, linewidths=0.4, zorder=4))
    if bodies.health is not None:
        hurt = living[bodies.health[living] < 1]
        starts = bodies.places[hurt] + bodies.radii[hurt, None] * (-1, 1.4)
        ends = starts + (2 * bodies.radii * bodies.health)[hurt, None] * (1, 0)
        axes.add_collection(LineCollection(list(np.stack([starts, ends], 1)), colors=HEALTH, linewidths=1, zorder=5))


def key_to(many: Sequence[Bodies], theme: Theme, agent_colour: str = as_hex(AGENT)) -> list[Line2D]:
    """Legend entries: each kind on each side, and the cross."""
    kinds = {kind for each in many for kind in zip(~each.is_agent, each.names, each.glyphs, strict=True)}
    marks: list[tuple[str, Any, str]] = [
        (f"{'enemy' if is_enemy else 'agent'}: {name.replace('_', ' ')}", OUTLINES[glyph], colour)
        for is_enemy, name, glyph in sorted(kinds)
        for colour in [as_hex(ENEMY) if is_enemy else agent_colour]
    ]
    return [
        Line2D([], [], linestyle="", marker=marker, color=colour, markersize=6, label=label)
        for label, marker, colour in [*marks, ("fallen", "x", theme.ink)]
    ]
