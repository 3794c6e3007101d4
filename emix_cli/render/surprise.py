"""Showing surprise: each agent's as a tint, and the team's as a curve beside the method's own F."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from emix_cli.render.style import AGENT, BACKDROP, FAINT_INK, FLOOR, INK, OVERSAMPLING, SIDE, Colour, blend, font

SURPRISED, OWN = (255, 60, 170), (150, 255, 200)
HEIGHT = 124
# Of the oversampled strip
LEFT, RIGHT, TOP, BOTTOM = 100, OVERSAMPLING * SIDE - 116, 100, OVERSAMPLING * HEIGHT - 22
# No scale is shorter: it is the surprise of one feature that goes unforeseen from 0 to 1.
LEAST_SPAN = 1.0
# Deaths are many times more surprising than the rest, and would leave it all one colour.
TINT_QUANTILE = 0.95


class OwnSurprise(NamedTuple):
    """A method's own notion of it."""

    values: NDArray[np.float32]  # V, [moment, agent]
    free_energy: NDArray[np.float32]  # F, [moment]


class Scales(NamedTuple):
    """The tops of two scales that start at zero."""

    agent: float
    team: float


class SurpriseTrace(NamedTuple):
    measured: NDArray[np.float32]  # [step, agent]; zero for the dead
    own: OwnSurprise | None

    def tints(self, step: int, scales: Scales) -> list[Colour]:
        """Of the agents while `step` is played, counting from 0. There is none before the first or after the last."""
        shares = self.measured[step] / scales.agent if 0 <= step < len(self.measured) else ()
        return [blend(AGENT, SURPRISED, min(float(share), 1)) for share in shares]


def common_scales(traces: Sequence[SurpriseTrace]) -> Scales:
    living = np.concatenate([[0.0], *(trace.measured[trace.measured > 0] for trace in traces)])
    team = max((float(trace.measured.sum(1).max()) for trace in traces), default=0)
    return Scales(max(float(np.quantile(living, TINT_QUANTILE)), LEAST_SPAN), max(team, LEAST_SPAN))


def energy_range(energy: NDArray[np.float32]) -> tuple[float, float]:
    """Each method's F has a scale of its own."""
    low = float(energy.min())
    return low, max(float(energy.max()), low + LEAST_SPAN)


def _curve(draw: ImageDraw.ImageDraw, shares: NDArray[np.float32], step: int, colour: Colour) -> None:
    xs, ys = np.linspace(LEFT, RIGHT, len(shares)), BOTTOM + (TOP - BOTTOM) * shares
    points = list(zip(xs.tolist(), ys.tolist(), strict=True))
    draw.line(points, blend(BACKDROP, colour, 0.3), 3)
    if step >= 0:
        draw.line(points[: step + 1], colour, 4)
        draw.circle(points[step], 7, colour)


def surprise_strip(trace: SurpriseTrace, step: int, scales: Scales) -> Image.Image:
    image = Image.new("RGB", (OVERSAMPLING * SIDE, OVERSAMPLING * HEIGHT), BACKDROP)
    draw, team = ImageDraw.Draw(image), trace.measured.sum(1)
    draw.text((28, 22), "An agent's surprise   0", FAINT_INK, font(24), "lm")
    for x in range(160):
        draw.line([306 + x, 12, 306 + x, 32], blend(AGENT, SURPRISED, x / 159))
    draw.text((476, 22), f"{scales.agent:.3g} or more", FAINT_INK, font(24), "lm")
    draw.text((28, 64), f"Team's surprise, {team[: step + 1].sum():,.0f} so far", SURPRISED, font(26), "lm")
    for y, value in (TOP, scales.team), (BOTTOM, 0):
        draw.line([LEFT, y, RIGHT, y], FLOOR, 2)
        draw.text((LEFT - 14, y), f"{value:.3g}", blend(SURPRISED, INK, 0.3), font(24), "rm")
    if trace.own:
        energy = trace.own.free_energy[:-1]
        low, high = energy_range(energy)
        draw.text((OVERSAMPLING * SIDE - 28, 64), "The method's own F", OWN, font(26), "rm")
        for y, value in (TOP, high), (BOTTOM, low):
            draw.text((RIGHT + 14, y), f"{value:z.1f}", OWN, font(24), "lm")
        _curve(draw, (energy - low) / (high - low), step, OWN)
    _curve(draw, team / scales.team, step, SURPRISED)
    return image.reduce(OVERSAMPLING)
