"""A report's figures."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from emix_cli.methods.registry import BUILT_IN
from emix_cli.render.curve import style_curve_axes
from emix_cli.render.style import figure_title
from emix_cli.report.grids import Cell, ScoreGrid
from emix_cli.report.statistics import Estimate, mean_and_deviation

# Okabe and Ito's colours, which colour-blind readers tell apart, then Tol's: one for each built-in method.
COLOURS = (
    *("#D55E00", "#999933", "#E69F00", "#CC79A7", "#0072B2", "#009E73"),
    *("#56B4E9", "#555555", "#882255", "#332288", "#44AA99"),
)
OTHER_COLOURS = "#7B3294", "#1B7837", "#8C510A", "#000000"
VARIANT_DASHES = "--", ":", "-."
PANELS_ACROSS = 3
LEAST_POINTS_SHOWN = 10


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure


def pens_of(grid: ScoreGrid) -> dict[str, tuple[str, str]]:
    """A built-in method has the same colour in every report. Variants have dashes."""
    pens, colours, dashes = {}, itertools.cycle(OTHER_COLOURS), itertools.cycle(VARIANT_DASHES)
    fixed = dict(zip(BUILT_IN, COLOURS, strict=False))
    for algo in grid.algos:
        plain, *variants = grid.methods_of(algo)
        pens[plain] = fixed.get(algo) or next(colours), "-"
        pens |= {variant: (next(colours), next(dashes)) for variant in variants}
    return pens


def _draw_band(axes: Axes, cell: Cell, key: str, scale: int, colour: str, dashes: str) -> None:
    """Runs test at slightly different steps, so each is read at the first one's."""
    curves = [curve for result in cell.results if len((curve := result.curve(key))[0])]
    if curves:
        steps = curves[0][0]
        values = scale * np.array([np.interp(steps, *curve) for curve in curves])
        mean, deviation = values.mean(0), values.std(0, ddof=1) if len(values) > 1 else 0
        axes.plot(steps, mean, dashes, color=colour, linewidth=1.8)
        axes.fill_between(steps, mean - deviation, mean + deviation, color=colour, alpha=0.15, linewidth=0)


def _panelled(title: str, panels: int, methods: int) -> tuple[Figure, int]:
    """An empty figure with room for a legend, and how many panels go across it."""
    across = min(panels, PANELS_ACROSS)
    size = max(3.8 * across, 7), 2.7 * math.ceil(panels / across) + 0.7 + 0.25 * math.ceil(methods / 3)
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure, across


def _curves(grid: ScoreGrid, methods: list[str], tasks: list[str], key: str, label: str) -> Figure:
    figure, across = _panelled(f"{label}: {grid.kind.source}", len(tasks), len(methods))
    pens, down = pens_of(grid), math.ceil(len(tasks) / across)
    for number, task in enumerate(tasks, 1):
        axes = figure.add_subplot(down, across, number)
        for method in methods:
            if cell := grid.cells.get((task, method)):
                _draw_band(axes, cell, key, 100 if key == "win_rate" else 1, *pens[method])
        axes.set_title(task, parse_math=False, fontsize="medium")
        style_curve_axes(axes)
        if key == "win_rate":
            axes.set_ylim(-3, 103)
    add_legend(figure, methods, pens, max(across + 1, 3))
    return figure


def add_legend(figure: Figure, methods: list[str], pens: dict[str, tuple[str, str]], columns: int) -> None:
    handles = [Line2D([], [], color=pens[method][0], linestyle=pens[method][1], label=method) for method in methods]  # type: ignore[arg-type]
    longest = max(map(len, methods))
    columns = max(min(columns, int(figure.get_figwidth() / (0.6 + 0.08 * longest))), 1)
    for text in figure.legend(handles=handles, loc="outside lower center", ncols=columns, frameon=False).get_texts():
        text.set_parse_math(False)


def _trade(grid: ScoreGrid, tasks: list[str]) -> Figure:
    """Each method's score against its surprise. A line joins the variants of one method, in the order of their beta."""
    figure, across = _panelled(f"Surprise and score: {grid.kind.source}", len(tasks), len(grid.methods))
    pens = pens_of(grid)
    for number, task in enumerate(tasks, 1):
        axes = figure.add_subplot(math.ceil(len(tasks) / across), across, number)
        for algo in grid.algos:
            means = []
            for method in grid.methods_of(algo):
                if (cell := grid.cells.get((task, method))) and _has_surprise(cell):
                    surprise = [result.score.surprise_per_episode for result in cell.results]
                    x, x_error = mean_and_deviation(surprise)
                    y, y_error = mean_and_deviation((grid.kind.scale * cell.scores).tolist())
                    axes.errorbar([x], [y], y_error, x_error, "o", color=pens[method][0], elinewidth=0.8)  # type: ignore[arg-type]
                    means.append((cell.results[0].settings.get("beta"), x, y))
            if len(betas := {beta for beta, _, _ in means}) == len(means) > 1 and None not in betas:
                axes.plot(*np.array(sorted(means)).T[1:], color="#999999", linewidth=1, zorder=0)
                for rank, (beta, *place) in enumerate(sorted(means)):
                    shift = 4, -12 if rank % 2 else 4
                    axes.annotate(f"β {beta:g}", place, shift, textcoords="offset points", fontsize="small")  # type: ignore[arg-type]
        axes.set_title(task, parse_math=False, fontsize="medium")
        axes.set(xlabel="Surprise an episode", ylabel=grid.kind.measure)
        axes.ticklabel_format(useOffset=False)
        if grid.kind.metric == "win_rate":
            # A few episodes' difference must not fill the panel.
            low, high = axes.get_ylim()
            axes.set_ylim(min(low, high - LEAST_POINTS_SHOWN), high + 1)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
    add_legend(figure, grid.methods, {method: (pen[0], "-") for method, pen in pens.items()}, max(across + 1, 3))
    return figure


def _has_surprise(cell: Cell) -> bool:
    return all(result.score.surprise_per_episode is not None for result in cell.results)


def _intervals(grid: ScoreGrid, means: dict[str, Estimate]) -> Figure:
    figure, pens = Figure(figsize=(7, 1.2 + 0.35 * len(means)), dpi=110, layout="constrained"), pens_of(grid)
    figure.suptitle(f"Interquartile mean: {grid.kind.source}", parse_math=False)
    axes = figure.add_subplot()
    for place, (method, (value, interval)) in enumerate(means.items()):
        axes.hlines(place, *interval or (value, value), pens[method][0], linewidth=9, alpha=0.5)
        axes.plot(value, place, "|", color="black", markersize=12)
    axes.set_yticks(range(len(means)), list(means), parse_math=False)
    axes.set(ylim=(len(means) - 0.5, -0.5), xlabel=grid.kind.measure if grid.kind.scale > 1 else "Scaled return")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", alpha=0.3)
    return figure


def plots_of(grid: ScoreGrid, means: dict[str, Estimate]) -> Iterator[Plot]:
    bands = "Lines are means over seeds, and bands one standard deviation."
    metric, measure = grid.kind.metric, grid.kind.measure

    def tasks_of(methods: list[str]) -> list[str]:
        return [task for task in grid.tasks if any((task, method) in grid.cells for method in methods)]

    yield Plot("curves", f"Tests during training. {bands}", _curves(grid, grid.methods, grid.tasks, metric, measure))
    for algo in grid.algos:
        if len(methods := grid.methods_of(algo)) > 1:
            title = next(iter(grid.column(methods[0]).values())).spec.origin.title
            yield Plot(
                algo,
                f"{title} by its settings. {bands}",
                _curves(grid, methods, tasks_of(methods[1:]), metric, measure),
            )
    for key, methods in grid.methods_logging().items():
        figure = _curves(grid, methods, tasks_of(methods), key, figure_title(key))
        name = "surprise" if key == "surprise_ratio" else f"logged_{key}"
        yield Plot(name, f"{figure_title(key)}, as logged in training. {bands}", figure)
    if measured := sorted({task for (task, _), cell in grid.cells.items() if _has_surprise(cell)}):
        caption = "Final scores against measured surprise. Points are means over seeds, and bars one deviation."
        yield Plot("trade", caption, _trade(grid, measured))
    if means:
        yield Plot("iqm", "Interquartile means, with 95% intervals.", _intervals(grid, means))
