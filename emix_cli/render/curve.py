"""A run's learning curve."""

import io
import warnings
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Any

from emix_cli.base.files import write_atomically
from emix_cli.base.status import doing
from emix_cli.render.style import BACKEND_TITLES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_NAMED = 8
STEPS = "Environment steps"
PANELS = {"win_rate": "Win rate", "mean_return": "Return", "surprise_ratio": "Surprise ratio E"}


def axis_of(settings: dict[str, Any]) -> str:
    """What a run's progress is counted in."""
    if not settings.get("updates"):
        return STEPS
    return f"{settings['updates']:,} updates, then environment steps" if settings["steps"] else "Updates"


def _style_axes(axes: "Axes", axis: str) -> None:
    from matplotlib.ticker import EngFormatter

    axes.set_xlabel(axis)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)


def figure_bytes(figure: "Figure", suffix: str) -> bytes:
    from matplotlib import rc_context

    picture = io.BytesIO()
    # Many venues refuse the Type 3 fonts that are the default in a PDF.
    with warnings.catch_warnings(), rc_context({"pdf.fonttype": 42}), doing("Drawing"):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format=suffix)
    return picture.getvalue()


def draw_curve(tests: list[dict[str, Any]], title: str, backend: str, path: Path, axis: str) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    keys = [key for key in PANELS if tests[-1].get(key) is not None]
    figure = Figure(figsize=(max(4 * len(keys), 6), 3.4), dpi=110, layout="constrained")
    figure.suptitle(
        f"{shorten(title.replace('+', ' + '), 90).replace(' + ', '+')} ({BACKEND_TITLES[backend]})", parse_math=False
    )
    for axes, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        axes.plot(*zip(*((row["step"], row[key]) for row in tests if key in row), strict=True), ".-", color="#0072B2")
        for own in (name for name in tests[-1] if name.startswith(f"{key}/")):
            line = zip(*((row["step"], row[own]) for row in tests if own in row), strict=True)
            axes.plot(*line, linewidth=0.7, alpha=0.6, label=own.partition("/")[2].replace("$", r"\$"))
        if 0 < len(axes.get_legend_handles_labels()[1]) <= MOST_NAMED:
            axes.legend(fontsize="x-small", frameon=False)
        axes.set_ylabel(PANELS[key])
        _style_axes(axes, axis)
        if key == "win_rate":
            axes.set_ylim(-0.03, 1.03)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    write_atomically(path, figure_bytes(figure, "png"))
