"""A report's figures."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from emix_cli.algorithms.settings import METHODS
from emix_cli.render.curve import style_curve_axes
from emix_cli.study.results import Board, Cell
from emix_cli.study.statistics import Estimate

# Okabe and Ito's colours, which colour-blind readers tell apart: one for each method, then some for variants.
COLOURS = "#D55E00", "#E69F00", "#CC79A7", "#0072B2", "#009E73", "#56B4E9", "#555555"
VARIANT_COLOURS = "#7B3294", "#1B7837", "#8C510A", "#000000"
VARIANT_DASHES = "--", ":", "-."
PANELS_ACROSS = 3


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure


def _pens(board: Board) -> dict[str, tuple[str, str]]:
    """A method has the same colour in every report. Its variants have dashes."""
    pens, n_variants = {}, 0
    for number, algo in enumerate(METHODS):
        for place, method in enumerate(board.methods_of(algo)):
            variant = (
                VARIANT_COLOURS[n_variants % len(VARIANT_COLOURS)],
                VARIANT_DASHES[n_variants % len(VARIANT_DASHES)],
            )
            pens[method] = variant if place else (COLOURS[number % len(COLOURS)], "-")
            n_variants += place > 0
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
    metric, measure, emixes = board.kind.metric, board.kind.measure, board.methods_of("emix")
    yield Plot("curves", f"Tests during training. {bands}", _curves(board, board.methods, board.tasks, metric, measure))
    if len(emixes) > 1:
        tasks = [task for task in board.tasks if any((task, method) in board.cells for method in emixes[1:])]
        yield Plot("emix", f"EMIX by its settings. {bands}", _curves(board, emixes, tasks, metric, measure))
    if tasks := [task for task in board.tasks if any((task, method) in board.cells for method in emixes)]:
        figure = _curves(board, emixes, tasks, "surprise_ratio", "Surprise ratio E")
        yield Plot("surprise", f"EMIX's surprise ratio E in training batches. {bands}", figure)
    if means:
        yield Plot("iqm", "Interquartile means, with 95% intervals.", _intervals(board, means))
