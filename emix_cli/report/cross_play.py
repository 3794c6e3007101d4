"""Cross-play: every run's agents beside every other run's."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.image import AxesImage

from emix_cli.base.errors import UsageError
from emix_cli.base.intervals import wilson_interval
from emix_cli.report import exports
from emix_cli.report.disturbances import HALF, Disturbance, Scorer
from emix_cli.report.figures import Plot
from emix_cli.report.grids import ScoreGrid
from emix_cli.report.look import Look
from emix_cli.report.results import Result
from emix_cli.report.statistics import Values
from emix_cli.report.tables import Table
from emix_cli.storage.summary import Score

MOST_RUNS, EPISODES = 30, 256
POINTS_AN_INCH = 72


def _runs_on(grid: ScoreGrid, task: str) -> dict[str, Result]:
    cells = ((method, grid.cells[task, method]) for method in grid.methods if (task, method) in grid.cells)
    return {
        f"{method} {r.spec.seed}": r for method, cell in cells for r in sorted(cell.results, key=lambda r: r.spec.seed)
    }


def refuse_too_many(grids: list[ScoreGrid]) -> None:
    for grid in grids:
        for task in grid.tasks:
            if (count := len(_runs_on(grid, task))) > MOST_RUNS:
                raise UsageError(
                    f"cross-play takes up to {MOST_RUNS} runs of a task, and {task} has {count}; narrow it with --algo"
                )


def _write_in_cells(image: AxesImage, values: Values, texts: list[list[str]]) -> bool:
    """Says whether they fit. If one of them doesn't, none is written."""
    axes, written = image.axes, []
    for (row, column), brightness in np.ndenumerate(np.asarray(image.norm(values))):
        colour = "black" if brightness > 0.55 else "white"
        place = {"x": column, "y": row, "ha": "center", "va": "center"}
        written.append(axes.text(s=texts[row][column], color=colour, fontsize="x-small", in_layout=False, **place))
    if max(max(text.get_window_extent().size) for text in written) <= axes.bbox.width / len(values):
        return True
    for text in written:
        text.remove()
    return False


class CrossPlay:
    """On one task. A row's policy gives some of its seats to a column's."""

    def __init__(self, grid: ScoreGrid, task: str, seats: int | None, episodes: int | None, scorer: Scorer) -> None:
        """Without a number of `seats`, it gives away half of them, rounded down."""
        self.grid, self.task, self.runs, self.episodes = grid, task, _runs_on(grid, task), episodes or EPISODES
        self._given = f"{seats} of its seats" if seats else "half of its seats, rounded down,"
        self.scores = [
            [self._score(ours, theirs, seats, scorer) for theirs in self.runs.values()] for ours in self.runs.values()
        ]

    def _score(self, ours: Result, theirs: Result, seats: int | None, scorer: Scorer) -> Score:
        beside = Disturbance("Beside", theirs.name, team={"seats": seats or HALF}, partner=theirs)
        return scorer(ours._replace(score=ours.score.model_copy(update={"episodes": self.episodes})), beside)

    @property
    def _values(self) -> list[list[float]]:
        return [[self.grid.kind.scale * getattr(score, self.grid.kind.metric) for score in row] for row in self.scores]

    @staticmethod
    def _interval(score: Score) -> tuple[float, float]:
        if score.win_rate is not None:
            low, high = wilson_interval(round(score.win_rate * score.episodes), score.episodes)
            return 100 * low, 100 * high
        margin = 1.96 * (score.return_deviation or 0) / score.episodes**0.5
        return score.mean_return - margin, score.mean_return + margin

    @property
    def _title(self) -> str:
        return f"Cross-play on {self.task}, {self.grid.kind.measure.lower()}: {self.grid.kind.source}"

    @property
    def _method(self) -> str:
        return (
            f"A run is named by its method and its seed. Each row's policy gives {self._given} to each column's, drawn "
            f"for each of {self.episodes:,} episodes."
        )

    def table(self) -> Table:
        form, values = ".0f" if self.grid.kind.metric == "win_rate" else self.grid.form(self.task), self._values
        rows = [
            [
                name,
                *(
                    f"{v:{form}} ({low:{form}} to {high:{form}})"
                    for v, (low, high) in zip(own, map(self._interval, scores), strict=True)
                ),
            ]
            for name, own, scores in zip(self.runs, values, self.scores, strict=True)
        ]
        strangers = [value for n, row in enumerate(values) for m, value in enumerate(row) if n != m]
        means = (
            f" The mean is {fmean(np.diagonal(values)):{form}} on the diagonal, and {fmean(strangers):{form}} off it."
            if strangers
            else ""
        )
        return Table(
            self._title,
            f"{self._method} Brackets give 95% intervals over the episodes.{means}",
            ["Run", *self.runs],
            rows,
        )

    def plot(self, look: Look) -> Plot:
        names, values, is_a_rate = list(self.runs), np.array(self._values), self.grid.kind.metric == "win_rate"
        side = 3.5 + 0.35 * len(names)
        figure = look.figure(self._title, side + 1.5, min(side, look.width or side))
        axes = figure.add_subplot()
        image = axes.imshow(values, cmap="viridis", vmin=0 if is_a_rate else None, vmax=100 if is_a_rate else None)
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", parse_math=False)
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.set(xlabel="Teammates", ylabel="Policy")
        figure.colorbar(image, label=self.grid.kind.measure, shrink=0.8)
        figure.draw_without_rendering()
        # Names that slant need more than their own height between them.
        room = 0.7 * axes.bbox.width / len(names) * POINTS_AN_INCH / figure.dpi
        axes.tick_params(labelsize=min(room, float(axes.get_xticklabels()[0].get_fontsize())))
        figure.draw_without_rendering()
        cells = [list(map(self._cell, own, scores)) for own, scores in zip(values, self.scores, strict=True)]
        caption = f"Cross-play. {self._method}"
        if _write_in_cells(image, values, cells):
            caption += " Under each score is its 95% interval."
        else:
            _write_in_cells(image, values, [[cell.partition("\n")[0] for cell in row] for row in cells])
        return Plot(f"cross-play-{self.task}", caption, figure)

    def _cell(self, value: float, score: Score) -> str:
        low, high = self._interval(score)
        if self.grid.kind.metric == "win_rate":
            return f"{value:.0f}\n{low:.0f}-{high:.0f}"
        return f"{value:.3g}\n±{high - value:.2g}"

    def records(self) -> Iterator[dict[str, Any]]:
        for ours, scores in zip(self.runs.values(), self.scores, strict=True):
            for theirs, score in zip(self.runs.values(), scores, strict=True):
                low, high = (end / self.grid.kind.scale for end in self._interval(score))
                pair = {"task": self.task, **exports.kind_of(self.grid), "run": ours.name, "teammates": theirs.name}
                yield (
                    pair
                    | score.model_dump(include={"episodes", "win_rate", "mean_return"})
                    | {"low": low, "high": high}
                )
