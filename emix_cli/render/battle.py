"""Drawing a battle."""

import cmath
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from emix_cli.envs.battle.rules import records
from emix_cli.envs.battle.scenario import terrain
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.scenes import BattleScene
from emix_cli.render.events import Event, events_in
from emix_cli.render.glyphs import draw_glyph
from emix_cli.render.style import (
    AGENT,
    BACKDROP,
    ENEMY,
    FAINT_INK,
    FLOOR,
    INK,
    OVERSAMPLING,
    SIDE,
    TRAIL,
    Colour,
    blend,
    font,
)

LEGEND_ROW, FIELD_HEIGHT = 24, 400
# The view's least width and its margin, in cells; and the loops over which it moves.
LEAST_WIDTH, MARGIN, CAMERA_LOOPS = 11, 1.3, 33
BODY_SHARE = 0.78
TRAIL_LOOPS, TRAIL_SHADES = 96, 6
SHOT_LOOPS, BLAST_LOOPS = 4, 8
# A line stops this share of a radius short of a unit's middle, where its number is.
LINE_GAP, HEAD_PIXELS = 0.5, 11

GROUND_COLOURS = {
    terrain.GROUND: FLOOR,
    terrain.HIGH_GROUND: (72, 82, 98),
    terrain.RAMP: (59, 68, 83),
    terrain.CLIFF: (33, 38, 48),
}
HEALTH, SHIELD, HEALING = (60, 200, 140), (215, 228, 255), (150, 255, 200)


def follow(xs: NDArray[np.float64], ys: NDArray[np.float64], living: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each scene, the centre's x and y and the width of a view that holds the living, and moves gently."""
    shown = living | ~living.any(1, keepdims=True)
    places = np.where(shown, [xs, ys], np.nan)
    # Each bound is first widened over as many scenes as it is then averaged over, so nobody leaves the view.
    low, high = (
        uniform_filter1d(widen(bound(places, 2), CAMERA_LOOPS, mode="nearest"), CAMERA_LOOPS, mode="nearest")
        for widen, bound in ((minimum_filter1d, np.nanmin), (maximum_filter1d, np.nanmax))
    )
    wide, tall = high - low + 2 * MARGIN
    return np.stack([*(low + high) / 2, np.maximum(np.maximum(wide, tall * SIDE / FIELD_HEIGHT), LEAST_WIDTH)], 1)


def draw_event(draw: ImageDraw.ImageDraw, event: Event, source: Any, target: Any, scale: float) -> None:
    """A hit ends in an arrow, which is solid from an agent and hollow from an enemy. A heal ends in a dot."""
    start, end = complex(*source["pixel"]), complex(*target["pixel"])
    way = cmath.rect(1, cmath.phase(end - start))
    start, end = start + way * LINE_GAP * source["radius"] * scale, end - way * LINE_GAP * target["radius"] * scale
    colour = HEALING if event.kind == "heal" else blend(AGENT if source["is_agent"] else ENEMY, INK, 0.5)
    draw.line([start.real, start.imag, end.real, end.imag], colour, 1 if event.kind == "shot" else 3)
    if event.kind == "heal":
        draw.circle((end.real, end.imag), HEAD_PIXELS / 2, colour)
    elif event.kind == "hit":
        head = (end - HEAD_PIXELS * way * corner for corner in (0, 1 + 0.5j, 1 - 0.5j))
        draw.polygon([(each.real, each.imag) for each in head], colour if source["is_agent"] else BACKDROP, colour, 2)


class BattlePainter:
    def __init__(self, scenes: Sequence[BattleScene]) -> None:
        self.scenes = scenes
        self.loops = np.array([scene.loop for scene in scenes])
        self.kinds = list(unit_kinds())
        self.first, self.rows = scenes[0].units, scenes[0].scenario.grid.rows
        self.xs, self.ys = (np.array([scene.units[axis] for scene in scenes]) for axis in "xy")
        living = np.array([scene.units["alive"] for scene in scenes])
        self.views, self.last_alive = follow(self.xs, self.ys, living), living.sum(0) - 1
        self.legends: dict[bytes, Image.Image] = {}
        self._look_at(0)

    def _look_at(self, index: int) -> None:
        x, y, width = self.views[index].tolist()
        self.scale, self.left, self.top = (
            OVERSAMPLING * SIDE / width,
            x - width / 2,
            y + width * FIELD_HEIGHT / SIDE / 2,
        )

    def _pixel(self, x: Any, y: Any) -> tuple[Any, Any]:
        return (x - self.left) * self.scale, (self.top - y) * self.scale

    def _ground(self) -> Image.Image:
        image = Image.new("RGB", (OVERSAMPLING * SIDE, OVERSAMPLING * FIELD_HEIGHT), BACKDROP)
        draw = ImageDraw.Draw(image)
        for y, row in enumerate(self.rows):
            for x, cell in enumerate(row):
                if colour := GROUND_COLOURS.get(cell):
                    draw.rectangle([self._pixel(x, y + 1), self._pixel(x + 1, y)], colour, blend(colour, INK, 0.04))
        return image

    def paint(self, index: int, tints: Sequence[Colour] = ()) -> Image.Image:
        scene, n_agents = self.scenes[index], int(self.first["is_agent"].sum())
        self._look_at(index)
        units = [dict(zip(records.UNIT.names or (), values, strict=True)) for values in scene.units.tolist()]
        for place, unit in enumerate(units):
            unit["pixel"], unit["number"] = self._pixel(unit["x"], unit["y"]), place - n_agents * (place >= n_agents)
        for unit, tint in zip(units[:n_agents], tints, strict=False):
            unit["tint"] = tint
        image = self._ground()
        draw = ImageDraw.Draw(image)
        for number, unit in enumerate(units):
            if not unit["alive"] and not unit["is_absent"]:
                self._remains(draw, unit, number, scene.loop)
        self._trails(draw, index)
        # Fliers and colossi go first, so that they hide nobody.
        for unit in sorted((unit for unit in units if unit["alive"]), key=lambda unit: -unit["locomotion"]):
            self._rings(draw, unit)
            (x, y), radius = unit["pixel"], BODY_SHARE * unit["radius"] * self.scale
            kind, facing = self.kinds[unit["kind"]], (unit["facing_x"], unit["facing_y"])
            draw_glyph(draw, kind, unit["is_agent"], x, y, radius, facing, unit.get("tint"), unit["number"])
        for event in events_in(self.scenes[max(index - SHOT_LOOPS, -1) + 1 : index + 1]):
            draw_event(draw, event, units[event.source], units[event.target], self.scale)
        field, legend = image.reduce(OVERSAMPLING), self._legend(scene.units)
        frame = Image.new("RGB", (SIDE, field.height + legend.height))
        frame.paste(field)
        frame.paste(legend, (0, field.height))
        return frame

    def _trails(self, draw: ImageDraw.ImageDraw, index: int) -> None:
        """Each agent's recent path, in bands that fade with age."""
        edges = np.searchsorted(self.loops, self.loops[index] - np.linspace(TRAIL_LOOPS, 0, TRAIL_SHADES + 1))
        for shade in range(TRAIL_SHADES):
            colour = blend(FLOOR, TRAIL, 0.8 * (shade + 1) / TRAIL_SHADES)
            for agent in np.flatnonzero(self.first["is_agent"]):
                recent = slice(edges[shade], min(edges[shade + 1], self.last_alive[agent]) + 1)
                path = np.stack(self._pixel(self.xs[recent, agent], self.ys[recent, agent]), 1)
                if len(path) > 1:
                    draw.line(path.ravel().tolist(), colour, 4)

    def _remains(self, draw: ImageDraw.ImageDraw, unit: dict[str, Any], number: int, loop: int) -> None:
        (x, y), side = unit["pixel"], AGENT if unit["is_agent"] else ENEMY
        age = (loop - self.loops[self.last_alive[number] + 1]) / BLAST_LOOPS
        if unit["effect"] == records.BLAST and age < 1:
            radius = unit["splash"] * self.scale * min(0.6 + age, 1)
            draw.circle((x, y), radius, blend(FLOOR, side, 0.35 * (1 - age)), blend(FLOOR, side, 1 - age), 3)
        arm = 0.2 * self.scale
        if not unit["is_agent"]:
            draw.circle((x, y), 0.7 * arm, None, blend(FLOOR, side, 0.4), 2)
        for slope in (-1, 1) if unit["is_agent"] else ():
            draw.line([x - arm, y - arm * slope, x + arm, y + arm * slope], blend(FLOOR, side, 0.4), 3)

    def _rings(self, draw: ImageDraw.ImageDraw, unit: dict[str, Any]) -> None:
        """Health and then shield, round the unit's own edge, where they cover no neighbour."""
        (x, y), radius = unit["pixel"], unit["radius"] * self.scale
        box, full, start = (
            [x - radius, y - radius, x + radius, y + radius],
            unit["max_health"] + unit["max_shield"],
            -90,
        )
        draw.circle((x, y), radius, BACKDROP)
        for amount, colour in (unit["health"], HEALTH), (unit["shield"], SHIELD):
            if amount > 0:
                draw.arc(box, start, start := start + 360 * amount / full, colour, max(round(0.16 * radius), 3))

    def _legend(self, units: Any) -> Image.Image:
        """Each side's kinds, with how many are left."""
        key = units["alive"].tobytes()
        if key not in self.legends:
            sides = [Counter(units["kind"][units["is_agent"] == is_agent].tolist()) for is_agent in (True, False)]
            row = OVERSAMPLING * LEGEND_ROW
            image = Image.new("RGB", (OVERSAMPLING * SIDE, row * max(map(len, sides)) + 16), BACKDROP)
            draw = ImageDraw.Draw(image)
            for column, (is_agent, title) in enumerate([(True, "Agents"), (False, "Enemy")]):
                left = 28 + column * SIDE
                draw.text((left, row / 2), title, FAINT_INK, font(26), "lm")
                for line, (kind, count) in enumerate(sorted(sides[column].items())):
                    left_alive = (units["alive"] & (units["kind"] == kind) & (units["is_agent"] == is_agent)).sum()
                    draw_glyph(draw, self.kinds[kind], is_agent, left + 130, (line + 0.5) * row, 15)
                    label = f"{self.kinds[kind].replace('_', ' ')}  {left_alive}/{count}"
                    draw.text((left + 160, (line + 0.5) * row), label, INK, font(26), "lm")
            self.legends[key] = image.reduce(OVERSAMPLING)
        return self.legends[key]
