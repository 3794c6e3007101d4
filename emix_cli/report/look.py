"""How a report's figures are drawn: their size, and what their lines and bands stand for."""

import math
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator
from scipy import stats

from emix_cli.base.validation import Settings
from emix_cli.report.statistics import Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In inches: a column and a page of the usual two-column papers.
WIDTHS = {"column": 3.25, "page": 6.75}
PANELS_ACROSS, LEAST_PRINTED_PANEL, PRINTED_POINTS = 3, 2.1, 8
BANDS = {
    "sd": "one standard deviation on each side of the mean",
    "ci": "the mean's 95% confidence interval",
    "quartiles": "the first to the third quartile",
    "range": "the lowest to the highest run",
}


class Look(Settings):
    width: Annotated[float, Field(ge=2, le=30)] | None = None  # None suits a screen
    centre: Literal["mean", "median"] = "mean"
    band: Literal["sd", "ci", "quartiles", "range"]
    has_title: bool = True

    @model_validator(mode="before")
    @classmethod
    def _with_what_follows(cls, values: dict[str, Any]) -> dict[str, Any]:
        width, is_median = values.get("width"), values.get("centre") == "median"
        if is_median and values.get("band") in ("sd", "ci"):
            raise ValueError(f"the band {values['band']} lies round the mean; for a median, take quartiles or range")
        return {"band": "quartiles" if is_median else "sd"} | values | {"width": WIDTHS.get(str(width), width)}

    def key(self, marks: str = "Lines", spreads: str = "bands") -> str:
        return f"{marks} are {self.centre}s over seeds, and {spreads} show {BANDS[self.band]}."

    def summarise(self, values: Values) -> tuple[Values, Values, Values]:
        """From [run, ...] to the centre, and the band's low and high edge. One run has no band."""
        centre, runs = np.median(values, 0) if self.centre == "median" else values.mean(0), len(values)
        if runs < 2:
            return centre, centre, centre
        if self.band in ("quartiles", "range"):
            low, high = np.quantile(values, (0.25, 0.75) if self.band == "quartiles" else (0, 1), 0)
            return centre, low, high
        margin = values.std(0, ddof=1) * (1 if self.band == "sd" else stats.t.ppf(0.975, runs - 1) / math.sqrt(runs))
        return centre, centre - margin, centre + margin

    def styled(self) -> AbstractContextManager[None]:
        from matplotlib import rc_context

        if self.width:
            return rc_context({"font.size": PRINTED_POINTS, "lines.linewidth": 1.2, "lines.markersize": 3})
        return rc_context({"lines.linewidth": 1.8, "lines.markersize": 5})

    def figure(self, title: str, width: float, height: float) -> "Figure":
        """The width is the one for a screen."""
        from matplotlib.figure import Figure

        size = self.width or width, height + 0.3 * self.has_title
        figure = Figure(figsize=size, dpi=200 if self.width else 110, layout="constrained")
        if self.has_title:
            figure.suptitle(title, parse_math=False, wrap=True, fontsize="medium" if self.width else "large")
        return figure

    def panelled(self, title: str, panels: int, methods: int) -> "tuple[Figure, int]":
        """An empty figure with room for a legend, and how many panels go across it."""
        across = min(panels, max(int(self.width // LEAST_PRINTED_PANEL), 1) if self.width else PANELS_ACROSS)
        tall = min(0.25 + 0.55 * self.width / across, 2.7) if self.width else 2.7
        legend = 0.2 * math.ceil(methods / (max(self.width // 1.6, 1) if self.width else 3))
        return self.figure(title, max(3.8 * across, 7), tall * math.ceil(panels / across) + 0.3 + legend), across
