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
from emix_cli.report.boards import Board, Cell
from emix_cli.report.statistics import Estimate

# Okabe and Ito's colours, which colour-blind readers tell apart, then Tol's: one for each built-in method.
COLOURS = "#D55E00", "#E69F00", "#CC79A7", "#0072B2", "#009E73", "#56B4E9", "#555555", "#882255", "#332288", "#999933"
OTHER_COLOURS = "#7B3294", "#1B7837", "#8C510A", "#000000"
VARIANT_DASHES = "--", ":", "-."
PANELS_ACROSS = 3


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure


def _pens(board: Board) -> dict[str, tuple[str, str]]:
    """A built-in method has the same colour in every report. Variants have dashes."""
    pens, colours, dashes = {}, itertools.cycle(OTHER_COLOURS), itertools.cycle(VARIANT_DASHES)
    fixed = dict(zip(BUILT_IN, COLOURS, strict=False))
    for algo in board.algos:
        plain, *variants = board.methods_of(algo)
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


def _curves(board: Board, methods: list[str], tasks: list[str], key: str, label: str) -> Figure:
    across, pens = min(len(tasks), PANELS_ACROSS), _pens(board)
    down = math.ceil(len(tasks) / across)
    figure = Figure(
        figsize=(max(3.8 * across, 6), 2.7 * down + 0.7 + 0.25 * math.ceil(len(methods) / 3)),
        dpi=110,
        layout="constrained",
    )
    figure.suptitle(f"{label}: {board.kind.source}", parse_math=False)
    for number, task in enumerate(tasks, 1):
        axes = figure.add_subplot(down, across, number)
        for method in methods:
            if cell := board.cells.get((task, method)):
                _draw_band(axes, cell, key, 100 if key == "win_rate" else 1, *pens[method])
        axes.set_title(task, parse_math=False, fontsize="medium")
        style_curve_axes(axes)
        if key == "win_rate":
            axes.set_ylim(-3, 103)
    handles = [Line2D([], [], color=pens[method][0], linestyle=pens[method][1], label=method) for method in methods]  # type: ignore[arg-type]
    legend = figure.legend(handles=handles, loc="outside lower center", ncols=max(across + 1, 3), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _intervals(board: Board, means: dict[str, Estimate]) -> Figure:
    figure, pens = Figure(figsize=(7, 1.2 + 0.35 * len(means)), dpi=110, layout="constrained"), _pens(board)
    figure.suptitle(f"Interquartile mean: {board.kind.source}", parse_math=False)
    axes = figure.add_subplot()
    for place, (method, (value, interval)) in enumerate(means.items()):
        axes.hlines(place, *interval or (value, value), pens[method][0], linewidth=9, alpha=0.5)
        axes.plot(value, place, "|", color="black", markersize=12)
    axes.set_yticks(range(len(means)), list(means), parse_math=False)
    axes.set(ylim=(len(means) - 0.5, -0.5), xlabel=board.kind.measure if board.kind.scale > 1 else "Scaled return")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", alpha=0.3)
    return figure


def plots_of(board: Board, means: dict[str, Estimate]) -> Iterator[Plot]:
    bands = "Lines are means over seeds, and bands one standard deviation."
    metric, measure = board.kind.metric, board.kind.measure

    def tasks_of(methods: list[str]) -> list[str]:
        return [task for task in board.tasks if any((task, method) in board.cells for method in methods)]

    yield Plot("curves", f"Tests during training. {bands}", _curves(board, board.methods, board.tasks, metric, measure))
    for algo in board.algos:
        if len(methods := board.methods_of(algo)) > 1:
            title = next(iter(board.column(methods[0]).values())).spec.origin.title
            yield Plot(
                algo,
                f"{title} by its settings. {bands}",
                _curves(board, methods, tasks_of(methods[1:]), metric, measure),
            )
    for key, methods in board.methods_logging().items():
        figure = _curves(board, methods, tasks_of(methods), key, figure_title(key))
        name = "surprise" if key == "surprise_ratio" else f"logged_{key}"
        yield Plot(name, f"{figure_title(key)}, as logged in training. {bands}", figure)
    if means:
        yield Plot("iqm", "Interquartile means, with 95% intervals.", _intervals(board, means))
