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

from emix_cli.base.errors import UsageError
from emix_cli.envs.scenes import PictureScene
from emix_cli.render.bodies import Points, bodies_in, rows_of
from emix_cli.render.recordings import Recording, RecordingsByPolicy, scales_of
from emix_cli.render.stills.field import Window, draw_bodies, draw_events, draw_ground, key_to, key_to_events
from emix_cli.render.stills.page import Page, Theme, as_hex
from emix_cli.render.style import AGENT, ENEMY
from emix_cli.render.surprise import SURPRISED, Scales, SurpriseTrace, energy_range

# Okabe and Ito's colours and then Tol's, less the enemy's orange.
PATH_COLOURS = "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#8d5fd3", "#999933", "#CC3311", "#44AA99", "#AA4499"
DEFAULT_MOMENTS = 5
ARROWS_ACROSS = 5
OWN = "#1fa971"
CURVE_HEIGHT = 0.35


def _window(by_policy: RecordingsByPolicy) -> Window:
    seen = (bodies_in(shot.scene) for recordings in by_policy for recording in recordings for shot in recording.shots)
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


def _draw_paths(axes: Axes, recording: Recording, window: Window, theme: Theme) -> None:
    moments = [bodies_in(shot.scene) for shot in recording.shots]
    places, last = np.stack([bodies.places for bodies in moments]), moments[-1]
    count, lives = last.is_agent.sum(), np.sum([bodies.alive for bodies in moments], 0)
    colours = PATH_COLOURS[:count] if count <= len(PATH_COLOURS) else list(colormaps["turbo"](np.linspace(0, 1, count)))
    draw_ground(axes, rows_of(recording.shots[0].scene), window, theme)
    for body, life in enumerate(lives):
        if last.is_agent[body]:
            _draw_path(axes, places[: life + 1, body], colours[body], (window.high - window.low).max() / ARROWS_ACROSS)
        else:
            axes.plot(*places[: life + 1, body].T, color=as_hex(ENEMY), linewidth=0.5, alpha=0.3, zorder=1)
    draw_bodies(axes, last, theme, colours)
    ending = f"{recording.ending.lower()} after {recording.shots[-1].step} steps"
    axes.set_title(f"{recording.method}, episode {recording.number}\n{ending}")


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


def paths(by_policy: RecordingsByPolicy, page: Page) -> Figure:
    """A row for each episode and a column for each policy: its last moment, and every path that led there."""
    first, window, scales = by_policy[0][0], _window(by_policy), scales_of(by_policy)
    heights = [window.aspect, *([CURVE_HEIGHT] if first.surprise else [])] * len(by_policy[0])
    with page.figure(
        first.task, [recordings[0] for recordings in by_policy], len(by_policy), sum(heights), 0.7 + 0.35 * len(heights)
    ) as figure:
        grid = figure.subplots(len(heights), len(by_policy), squeeze=False, height_ratios=heights)
        steps = max(recording.shots[-1].step for recordings in by_policy for recording in recordings)
        for column, recordings in zip(grid.T, by_policy, strict=True):
            for panels, recording in zip(column.reshape(len(recordings), -1), recordings, strict=True):
                _draw_paths(panels[0], recording, window, page.theme)
                if recording.surprise:
                    _draw_curves(panels[1], recording.surprise, scales, steps)
        start = Line2D([], [], linestyle="", marker="o", color=page.theme.ink, markerfacecolor="none", label="start")
        bodies = [bodies_in(recording.shots[0].scene) for recordings in by_policy for recording in recordings]
        _legend(figure, [*key_to(bodies, page.theme.ink), start])
    return figure


def _draw_moment(axes: Axes, recording: Recording, moment: int, scales: Scales, theme: Theme) -> set[str]:
    """Returns the kinds of event that it drew.

    Agents are tinted by the step that they are about to play, so that those who die in it are seen.
    """
    shot = next(shot for shot in reversed(recording.shots) if shot.step <= moment)
    axes.set_title(f"step {shot.step}" + (f": {recording.ending.lower()}" if shot is recording.shots[-1] else ""))
    if isinstance(shot.scene, PictureScene):
        axes.imshow(shot.scene.pixels)
        axes.set(xticks=[], yticks=[])
        return set()
    bodies, tints = bodies_in(shot.scene), recording.surprise.tints(shot.step, scales) if recording.surprise else []
    window = Window.round(bodies.places[bodies.alive] if bodies.alive.any() else bodies.places).squared()
    draw_ground(axes, rows_of(shot.scene), window, theme)
    draw_bodies(axes, bodies, theme, [as_hex(tint) for tint in tints])
    draw_events(axes, bodies, events := recording.events(shot.step))
    return {event.kind for event in events}


def strip(by_policy: RecordingsByPolicy, page: Page, moments: Sequence[int] = ()) -> Figure:
    """A row for each episode of each policy. Each picture frames the units that are still alive."""
    recordings = [recording for together in zip(*by_policy, strict=True) for recording in together]
    first, scales, longest = (
        recordings[0],
        scales_of(by_policy),
        max(recording.shots[-1].step for recording in recordings),
    )
    if max(moments, default=0) > longest:
        raise UsageError(f"--moments asks for step {max(moments)}, but the longest episode has {longest}")
    moments = moments or np.unique(np.linspace(0, longest, DEFAULT_MOMENTS).round().astype(int)).tolist()
    has_bodies = not isinstance(first.shots[0].scene, PictureScene)
    with page.figure(first.task, recordings, len(moments), len(recordings), 0.8 + 0.15 * len(recordings)) as figure:
        grid, kinds = figure.subplots(len(recordings), len(moments), squeeze=False), set[str]()
        for row, recording in zip(grid, recordings, strict=True):
            row[0].set_ylabel(f"{textwrap.fill(recording.method, 16)}\nepisode {recording.number}")
            for axes, moment in zip(row, moments, strict=True):
                kinds |= _draw_moment(axes, recording, moment, scales, page.theme)
        if has_bodies:
            bodies = [bodies_in(recording.shots[0].scene) for recording in recordings]
            _legend(figure, [*key_to(bodies), *key_to_events(kinds, page.theme)])
        if has_bodies and first.surprise:
            tints = LinearSegmentedColormap.from_list("surprise", [as_hex(AGENT), as_hex(SURPRISED)])
            scale = ScalarMappable(Normalize(0, scales.agent), tints)
            figure.colorbar(scale, ax=grid, extend="max", pad=0.01, label="Surprise in the coming step")
    return figure
