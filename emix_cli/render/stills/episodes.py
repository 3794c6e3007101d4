"""Single episodes as stills: whole paths, and strips of moments."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from emix_cli.envs.scenes import PictureScene
from emix_cli.errors import UsageError
from emix_cli.render.bodies import Points, bodies_in, rows_of
from emix_cli.render.stills.field import Window, draw_bodies, draw_ground, key_to
from emix_cli.render.stills.page import Page, Theme, as_hex
from emix_cli.render.style import AGENT, ENEMY
from emix_cli.render.surprise import SURPRISED, Scales, SurpriseTrace, energy_range
from emix_cli.render.takes import Casts, Take, scales_of

# Okabe and Ito's colours and then Tol's, less the enemy's orange.
PATH_COLOURS = "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#8d5fd3", "#999933", "#CC3311", "#44AA99", "#AA4499"
DEFAULT_MOMENTS = 5
ARROWS_ACROSS = 5
OWN = "#1fa971"
CURVE_HEIGHT = 0.35


def _window(casts: Casts) -> Window:
    seen = (bodies_in(shot.scene) for cast in casts for take in cast for shot in take.shots)
    return Window.round(np.concatenate([bodies.places[bodies.alive] for bodies in seen]))


def _legend(figure: Figure, handles: list[Line2D]) -> None:
    # Above the small print, which lies outside the layout.
    layout = figure.get_layout_engine().get()["rect"]  # type: ignore[union-attr]
    columns = max(int(figure.get_figwidth() / 1.3), 1)
    figure.legend(
        handles=handles,
        loc="outside lower center",
        bbox_to_anchor=layout,
        ncols=columns,
        handletextpad=0.3,
        columnspacing=1,
    )


def _draw_path(axes: Axes, path: Points, colour: object, spacing: float) -> None:
    axes.plot(*path.T, color=colour, linewidth=1.2, zorder=2)
    axes.plot(*path[0], "o", color=colour, markerfacecolor="none", markersize=4)
    travelled = np.hypot(*np.diff(path, axis=0).T).cumsum()
    for move in np.searchsorted(travelled, np.arange(spacing / 2, travelled[-1] if len(travelled) else 0, spacing)):
        head = {"arrowstyle": "-|>", "color": colour, "linewidth": 0, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", tuple(path[move + 1]), tuple(path[move]), arrowprops=head | {"mutation_scale": 9}, zorder=2)


def _draw_paths(axes: Axes, take: Take, window: Window, theme: Theme) -> None:
    moments = [bodies_in(shot.scene) for shot in take.shots]
    places, last = np.stack([bodies.places for bodies in moments]), moments[-1]
    count, lives = last.is_agent.sum(), np.sum([bodies.alive for bodies in moments], 0)
    colours = PATH_COLOURS[:count] if count <= len(PATH_COLOURS) else list(colormaps["turbo"](np.linspace(0, 1, count)))
    draw_ground(axes, rows_of(take.shots[0].scene), window, theme)
    for body, life in enumerate(lives):
        if last.is_agent[body]:
            _draw_path(axes, places[: life + 1, body], colours[body], (window.high - window.low).max() / ARROWS_ACROSS)
        else:
            axes.plot(*places[: life + 1, body].T, color=as_hex(ENEMY), linewidth=0.5, alpha=0.3, zorder=1)
    draw_bodies(axes, last, theme, colours)
    axes.set_title(f"{take.method}, episode {take.number}\n{take.ending.lower()} after {take.shots[-1].step} steps")


def _draw_curves(axes: Axes, trace: SurpriseTrace, scales: Scales, steps: int) -> None:
    axes.plot(trace.measured.sum(1), color=as_hex(SURPRISED), linewidth=1.2)
    axes.set(xlabel="Step", xlim=(0, steps), ylim=(0, 1.05 * scales.team))
    axes.set_ylabel("Team's surprise", color=as_hex(SURPRISED))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if trace.own:
        own, energy = axes.twinx(), trace.own.free_energy[:-1]
        own.plot(energy, "--", color=OWN, linewidth=1)
        low, high = energy_range(energy)
        own.set_ylim(low, low + 1.05 * (high - low))
        own.set_ylabel("Its own F", color=OWN)


def paths(casts: Casts, page: Page) -> Figure:
    """A row for each episode and a column for each policy: its last moment, and every path that led there."""
    first, window, scales = casts[0][0], _window(casts), scales_of(casts)
    heights = [window.aspect, *([CURVE_HEIGHT] if first.surprise else [])] * len(casts[0])
    with page.figure(
        first.task, [cast[0] for cast in casts], len(casts), sum(heights), 0.7 + 0.35 * len(heights)
    ) as figure:
        grid = figure.subplots(len(heights), len(casts), squeeze=False, height_ratios=heights)
        steps = max(take.shots[-1].step for cast in casts for take in cast)
        for column, cast in zip(grid.T, casts, strict=True):
            for panels, take in zip(column.reshape(len(cast), -1), cast, strict=True):
                _draw_paths(panels[0], take, window, page.theme)
                if take.surprise:
                    _draw_curves(panels[1], take.surprise, scales, steps)
        start = Line2D([], [], linestyle="", marker="o", color=page.theme.ink, markerfacecolor="none", label="start")
        bodies = [bodies_in(take.shots[0].scene) for cast in casts for take in cast]
        _legend(figure, [*key_to(bodies, page.theme, page.theme.ink), start])
    return figure


def _draw_moment(axes: Axes, take: Take, moment: int, scales: Scales, theme: Theme) -> None:
    """Agents are tinted by the step that they are about to play, so that those who die in it are seen."""
    shot = next(shot for shot in reversed(take.shots) if shot.step <= moment)
    axes.set_title(f"step {shot.step}" + (f": {take.ending.lower()}" if shot is take.shots[-1] else ""))
    if isinstance(shot.scene, PictureScene):
        axes.imshow(shot.scene.pixels)
        axes.set(xticks=[], yticks=[])
        return
    bodies, tints = bodies_in(shot.scene), take.surprise.tints(shot.step, scales) if take.surprise else []
    window = Window.round(bodies.places[bodies.alive] if bodies.alive.any() else bodies.places).squared()
    draw_ground(axes, rows_of(shot.scene), window, theme)
    draw_bodies(axes, bodies, theme, [as_hex(tint) for tint in tints])


def strip(casts: Casts, page: Page, moments: Sequence[int] = ()) -> Figure:
    """A row for each episode of each policy. Each picture frames the units that are still alive."""
    takes = [take for together in zip(*casts, strict=True) for take in together]
    first, scales, longest = takes[0], scales_of(casts), max(take.shots[-1].step for take in takes)
    if max(moments, default=0) > longest:
        raise UsageError(f"--moments asks for step {max(moments)}, but the longest episode has {longest}")
    moments = moments or np.unique(np.linspace(0, longest, DEFAULT_MOMENTS).round().astype(int)).tolist()
    has_bodies = not isinstance(first.shots[0].scene, PictureScene)
    with page.figure(first.task, takes, len(moments), len(takes), 0.55 + 0.15 * len(takes)) as figure:
        grid = figure.subplots(len(takes), len(moments), squeeze=False)
        for row, take in zip(grid, takes, strict=True):
            row[0].set_ylabel(f"{textwrap.fill(take.method, 16)}\nepisode {take.number}")
            for axes, moment in zip(row, moments, strict=True):
                _draw_moment(axes, take, moment, scales, page.theme)
        if has_bodies:
            _legend(figure, key_to([bodies_in(take.shots[0].scene) for take in takes], page.theme))
        if has_bodies and first.surprise:
            tints = LinearSegmentedColormap.from_list("surprise", [as_hex(AGENT), as_hex(SURPRISED)])
            scale = ScalarMappable(Normalize(0, scales.agent), tints)
            figure.colorbar(scale, ax=grid, extend="max", pad=0.01, label="Surprise in the coming step")
    return figure
