"""A report's figures."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike

from emix_cli.learner.registry import BUILT_IN
from emix_cli.render.curve import STEPS
from emix_cli.render.style import figure_title
from emix_cli.report.grids import Cell, ScoreGrid
from emix_cli.report.look import Look
from emix_cli.report.series import Series, swept_settings
from emix_cli.report.statistics import Estimate, Values, mean_and_deviation

# Okabe and Ito's colours, which colour-blind readers tell apart, then Tol's: one for each built-in method.
COLOURS = (
    *("#D55E00", "#999933", "#E69F00", "#CC79A7", "#0072B2", "#009E73"),
    *("#56B4E9", "#555555", "#882255", "#332288", "#44AA99"),
)
OTHER_COLOURS = "#7B3294", "#1B7837", "#8C510A", "#000000"
VARIANT_DASHES = "--", ":", "-."
# The gap is a share of a panel's diagonal.
MARKERS, MARK_GAP = "osD^vPX*", 0.3
LEAST_POINTS_SHOWN, MOST_TICKS, LEAST_RATIO_FOR_LOGARITHMS = 10, 6, 10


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


def style_panel(axes: Axes, task: str, x_label: str, y_label: str) -> None:
    axes.set_title(task, parse_math=False, fontsize="medium", wrap=True)
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)


def draw_points(axes: Axes, places: ArrayLike, scores: list[Values], look: Look, form: str, colour: str) -> None:
    centre, low, high = np.transpose([look.summarise(each) for each in scores])
    axes.plot(places, centre, form, color=colour)
    axes.vlines(places, low, high, colour, linewidth=1)


def _curves(grid: ScoreGrid, methods: list[str], tasks: list[str], key: str, label: str, look: Look) -> Figure:
    figure, across = look.panelled(f"{label}: {grid.kind.source}", len(tasks), len(methods))
    pens, down = pens_of(grid), math.ceil(len(tasks) / across)
    markers = dict(zip(grid.methods, itertools.cycle(MARKERS), strict=False))
    for number, task in enumerate(tasks, 1):
        axes = figure.add_subplot(down, across, number)
        for method in (method for method in methods if (task, method) in grid.cells):
            (steps, values), (colour, dashes) = grid.cells[task, method].curves(key), pens[method]
            centre, low, high = look.summarise(values * (100 if key == "win_rate" else 1))
            # Equal curves would hide each other, so each has marks of its own at places of its own.
            marks = MARK_GAP * (methods.index(method) + 0.5) / len(methods), MARK_GAP
            axes.plot(steps, centre, dashes, color=colour, marker=markers[method], markevery=marks)
            axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        style_panel(axes, task, grid.kind.axis.capitalize() or STEPS, label)
        if key == "win_rate":
            axes.set_ylim(-3, 103)
    add_legend(figure, methods, pens, max(across + 1, 3), markers)
    return figure


def _along_setting(grid: ScoreGrid, key: str, series: list[Series], look: Look) -> Figure:
    tasks = [task for task in grid.tasks if any(each.task == task for each in series)]
    titles = list(dict.fromkeys(each.title for each in series))
    figure, across = look.panelled(f"{grid.kind.measure} by {key}: {grid.kind.source}", len(tasks), len(titles))
    pens = {each.title: (pens_of(grid)[each.method][0], "-") for each in reversed(series)}
    for number, task in enumerate(tasks, 1):
        axes, own = (
            figure.add_subplot(math.ceil(len(tasks) / across), across, number),
            [s for s in series if s.task == task],
        )
        for each in own:
            scores = [grid.kind.scale * cell.scores for cell in each.cells.values()]
            draw_points(axes, list(each.cells), scores, look, "o-", pens[each.title][0])
        values = sorted({value for each in own for value in each.cells})
        least = min(abs(value) for value in values if value)
        if values[-1] >= LEAST_RATIO_FOR_LOGARITHMS * least and values[0] >= 0:
            axes.set_xscale("log") if values[0] else axes.set_xscale("symlog", linthresh=least)
        if len(values) <= MOST_TICKS:
            axes.set_xticks(values, [f"{value:g}" for value in values])
            axes.set_xticks([], minor=True)
        style_panel(axes, task, key, grid.kind.measure)
        _widen_win_rates(axes, grid)
    add_legend(figure, titles, pens, max(across + 1, 3))
    return figure


def _widen_win_rates(axes: Axes, grid: ScoreGrid) -> None:
    """A few episodes' difference must not fill the panel."""
    if grid.kind.metric == "win_rate":
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, high - LEAST_POINTS_SHOWN), high + 1)


def add_legend(
    figure: Figure,
    methods: list[str],
    pens: dict[str, tuple[str, str]],
    columns: int,
    markers: dict[str, str] | None = None,
) -> None:
    handles = [Line2D([], [], color=pens[m][0], ls=pens[m][1], marker=(markers or {}).get(m), label=m) for m in methods]
    longest = max(map(len, methods))
    columns = max(min(columns, int(figure.get_figwidth() / ((6 + 0.8 * longest) * rcParams["font.size"] / 100))), 1)
    for text in figure.legend(handles=handles, loc="outside lower center", ncols=columns, frameon=False).get_texts():
        text.set_parse_math(False)


def _trade(grid: ScoreGrid, tasks: list[str], look: Look) -> Figure:
    """Each method's score against its surprise. A line joins the variants of one method, in the order of their beta."""
    figure, across = look.panelled(f"Surprise and score: {grid.kind.source}", len(tasks), len(grid.methods))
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
        style_panel(axes, task, "Surprise an episode", grid.kind.measure)
        axes.ticklabel_format(useOffset=False)
        _widen_win_rates(axes, grid)
    add_legend(figure, grid.methods, {method: (pen[0], "-") for method, pen in pens.items()}, max(across + 1, 3))
    return figure


def _has_surprise(cell: Cell) -> bool:
    return all(result.score.surprise_per_episode is not None for result in cell.results)


def _intervals(grid: ScoreGrid, means: dict[str, Estimate], look: Look) -> Figure:
    height = 0.6 + 0.25 * len(means) if look.width else 0.9 + 0.35 * len(means)
    figure, pens = look.figure(f"Interquartile mean: {grid.kind.source}", 7, height), pens_of(grid)
    axes = figure.add_subplot()
    for place, (method, (value, interval)) in enumerate(means.items()):
        axes.hlines(place, *interval or (value, value), pens[method][0], linewidth=9, alpha=0.5)
        axes.plot(value, place, "|", color="black", markersize=12)
    axes.set_yticks(range(len(means)), list(means), parse_math=False)
    axes.set(ylim=(len(means) - 0.5, -0.5), xlabel=grid.kind.measure if grid.kind.scale > 1 else "Scaled return")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", alpha=0.3)
    return figure


def _tasks_of(grid: ScoreGrid, methods: list[str]) -> list[str]:
    return [task for task in grid.tasks if any((task, method) in grid.cells for method in methods)]


def learning_curves(grid: ScoreGrid, look: Look) -> Plot:
    figure = _curves(grid, grid.methods, grid.tasks, grid.kind.metric, grid.kind.measure, look)
    return Plot("curves", f"Evaluations during training. {look.key()}", figure)


def plots_of_scores(grid: ScoreGrid, means: dict[str, Estimate], look: Look) -> Iterator[Plot]:
    if means:
        yield Plot("iqm", "Interquartile means, with 95% intervals.", _intervals(grid, means, look))
    for key, series in swept_settings(grid).items():
        caption = f"Final scores against {key}. {look.key('Points', 'bars')}"
        yield Plot(f"by_{key}", caption, _along_setting(grid, key, series, look))
    for algo in grid.algos:
        if len(methods := grid.methods_of(algo)) > 1:
            title = next(iter(grid.column(methods[0]).values())).spec.origin.title
            shown = [method for method in grid.methods if method in methods]
            figure = _curves(grid, shown, _tasks_of(grid, methods[1:]), grid.kind.metric, grid.kind.measure, look)
            yield Plot(algo, f"{title} by its settings. {look.key()}", figure)


def plots_of_surprise(grid: ScoreGrid, look: Look) -> Iterator[Plot]:
    """And of whatever else the methods logged."""
    if measured := [
        task for task in grid.tasks if any(_has_surprise(c) for (t, _), c in grid.cells.items() if t == task)
    ]:
        caption = "Final scores against measured surprise. Points are means over seeds, and bars one deviation."
        yield Plot("trade", caption, _trade(grid, measured, look))
    for key, methods in grid.methods_logging().items():
        figure = _curves(grid, methods, _tasks_of(grid, methods), key, figure_title(key), look)
        name = "surprise" if key == "surprise_ratio" else f"logged_{key}"
        yield Plot(name, f"{figure_title(key)}, as logged in training. {look.key()}", figure)
