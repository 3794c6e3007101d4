"""Showing EMIX's surprise: each agent's share as a tint, and the team's F as a curve."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from emix_cli.render.style import AGENT, BACKDROP, FAINT_INK, FLOOR, INK, OVERSAMPLING, SIDE, Colour, blend, font

SURPRISED = 255, 60, 170
HEIGHT = 104
# Of the oversampled strip
LEFT, RIGHT, TOP, BOTTOM = 130, OVERSAMPLING * SIDE - 28, 56, OVERSAMPLING * HEIGHT - 22


class SurpriseTrace(NamedTuple):
    shares: NDArray[np.float32]  # [moment, agent]; each moment's sum to 1
    free_energy: NDArray[np.float32]  # [moment]

    def tints(self, moment: int) -> list[Colour]:
        """The scale spans the episode's shares, which may all be close to even. The strip states it."""
        low, span = self.shares.min(), np.ptp(self.shares) or 1
        return [blend(AGENT, SURPRISED, float((share - low) / span)) for share in self.shares[moment]]


def surprise_strip(trace: SurpriseTrace, moment: int) -> Image.Image:
    image = Image.new("RGB", (OVERSAMPLING * SIDE, OVERSAMPLING * HEIGHT), BACKDROP)
    draw, energy = ImageDraw.Draw(image), trace.free_energy
    draw.text((28, 26), f"Free energy F  {energy[moment]:z.2f}", INK, font(26), "lm")
    draw.text((RIGHT - 230, 26), f"share of surprise  {trace.shares.min():.1%}", FAINT_INK, font(24), "rm")
    for x in range(120):
        draw.line([RIGHT - 215 + x, 16, RIGHT - 215 + x, 36], blend(AGENT, SURPRISED, x / 119))
    draw.text((RIGHT - 85, 26), f"{trace.shares.max():.1%}", FAINT_INK, font(24), "lm")
    for y, value in (TOP, energy.max()), (BOTTOM, energy.min()):
        draw.line([LEFT, y, RIGHT, y], FLOOR, 2)
        draw.text((LEFT - 12, y), f"{value:z.2f}", FAINT_INK, font(24), "rm")
    heights = BOTTOM + (TOP - BOTTOM) * (energy - energy.min()) / (np.ptp(energy) or 1)
    points = list(zip(np.linspace(LEFT, RIGHT, len(energy)).tolist(), heights.tolist(), strict=True))
    draw.line(points, blend(FLOOR, INK, 0.2), 3)
    draw.line(points[: moment + 1], INK, 4)
    draw.circle(points[moment], 7, SURPRISED)
    return image.reduce(OVERSAMPLING)
