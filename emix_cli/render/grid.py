"""Drawing predator-prey."""

from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageDraw

from emix_cli.envs.scenes import GridScene
from emix_cli.render.glyphs import draw_glyph
from emix_cli.render.style import AGENT, BACKDROP, FLOOR, INK, OVERSAMPLING, SIDE, TRAIL, Colour, blend, font

MARGIN, LEGEND_HEIGHT = 28, 64
TRAIL_STEPS, CATCH_STEPS = 6, 4
PREDATOR_GLYPH, PREY_GLYPH = "stalker", "marine"


class GridPainter:
    def __init__(self, scenes: Sequence[GridScene]) -> None:
        self.scenes = scenes
        self.size, self.n_predators = scenes[0].grid_size, scenes[0].n_predators
        self.cell = (OVERSAMPLING * SIDE - 2 * MARGIN) / self.size
        self.ground = Image.new("RGB", (OVERSAMPLING * SIDE, OVERSAMPLING * SIDE + LEGEND_HEIGHT), BACKDROP)
        draw = ImageDraw.Draw(self.ground)
        for x in range(self.size):
            for y in range(self.size):
                corners = [self._pixel((x - 0.47, y + 0.47)), self._pixel((x + 0.47, y - 0.47))]
                draw.rectangle(corners, FLOOR)

    def _pixel(self, cell: Any) -> tuple[float, float]:
        return MARGIN + (cell[0] + 0.5) * self.cell, MARGIN + (self.size - cell[1] - 0.5) * self.cell

    def paint(self, index: int, tints: Sequence[Colour] = ()) -> Image.Image:
        image, scene = self.ground.copy(), self.scenes[index]
        draw = ImageDraw.Draw(image)
        self._trails(draw, index)
        for body in scene.present.nonzero()[0].tolist():
            hunts = bool(body < self.n_predators)
            glyph = PREDATOR_GLYPH if hunts else PREY_GLYPH
            radius, tint = self.cell * (0.36 if hunts else 0.28), tints[body] if body < len(tints) else None
            draw_glyph(
                draw,
                glyph,
                hunts,
                *self._pixel(scene.cells[body]),
                radius,
                tint=tint,
                number=body - self.n_predators * (not hunts),
            )
        sides = scene.present[: self.n_predators], scene.present[self.n_predators :]
        for column, (glyph, label) in enumerate([(PREDATOR_GLYPH, "predators"), (PREY_GLYPH, "prey")]):
            x, y = MARGIN + 20 + column * SIDE, image.height - LEGEND_HEIGHT * 0.7
            draw_glyph(draw, glyph, column == 0, x, y, 15)
            draw.text((x + 30, y), f"{label}  {sides[column].sum()}/{len(sides[column])}", INK, font(26), "lm")
        return image.reduce(OVERSAMPLING)

    def _trails(self, draw: ImageDraw.ImageDraw, index: int) -> None:
        """Each predator's last steps, and a ring where a catch has just been made."""
        for time in range(max(index - TRAIL_STEPS, 0) + 1, index + 1):
            before, after = self.scenes[time - 1], self.scenes[time]
            colour = blend(TRAIL, FLOOR, 0.2 + 0.8 * (index - time) / TRAIL_STEPS)
            for body in range(self.n_predators):
                draw.line([self._pixel(before.cells[body]), self._pixel(after.cells[body])], colour, 5)
            if index - time < CATCH_STEPS:
                for body in (before.present & ~after.present).nonzero()[0].tolist():
                    colour = blend(AGENT if body < self.n_predators else INK, FLOOR, (index - time) / CATCH_STEPS)
                    draw.circle(self._pixel(after.cells[body]), 0.4 * self.cell, outline=colour, width=6)
