"""Heat maps over many episodes: where agents stand, die and are surprised."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from numpy.typing import NDArray

from emix_cli.render.recordings import Survey
from emix_cli.render.stills.field import Window, draw_ground
from emix_cli.render.stills.page import Page

# For each map: its title, the trace's column that it sums, and the least that its colours span.
MAPS = ("Steps spent", None, 0.1), ("Deaths", "died", 0.01), ("Surprise", "surprise", 0.1)


def heat_of(survey: Survey, column: str | None) -> NDArray[np.float64]:
    """[y, x]: the column's sum in each cell, in a mean episode."""
    trace, size = survey.trace, np.array([survey.terrain.height, survey.terrain.width])
    weights = trace[column].astype(float) if column else None
    sums, _ = np.histogramdd((trace["y"], trace["x"]), size, [(0, end) for end in size], weights=weights)
    return np.asarray(sums / survey.episodes)


def heat_maps(surveys: Sequence[Survey], page: Page) -> Figure:
    """A row for each policy. Each column has one scale, of square roots, or the start would outshine the rest."""
    first, terrain = surveys[0], surveys[0].terrain
    window = Window.round(np.concatenate([np.stack([s.trace["x"], s.trace["y"]], 1) for s in surveys]))
    title = f"{first.task}, {first.episodes:,} episodes"
    with page.figure(title, surveys, len(MAPS), len(surveys) * window.aspect, 1.0) as figure:
        grid = figure.subplots(len(surveys), len(MAPS), squeeze=False)
        for panels, (name, column, least) in zip(grid.T, MAPS, strict=True):
            heats = [heat_of(survey, column) for survey in surveys]
            top = max(least, *(np.quantile(heat[heat > 0], 0.99) for heat in heats if heat.any()), 0)
            for axes, heat in zip(panels, heats, strict=True):
                draw_ground(axes, terrain.rows, window, page.theme)
                shown = axes.imshow(
                    np.ma.masked_equal(heat, 0),
                    page.theme.heat,
                    PowerNorm(0.5, 0, top),
                    origin="lower",
                    extent=(0, terrain.width, 0, terrain.height),
                    interpolation="none",
                )
            panels[0].set_title(name)
            figure.colorbar(shown, ax=panels, location="bottom", extend="max", pad=0.02, label="per cell and episode")
        for axes, survey in zip(grid[:, 0], surveys, strict=True):
            axes.set_ylabel(textwrap.fill(survey.method, 24))
    return figure
