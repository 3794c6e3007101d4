"""Putting a report together."""

import gc
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from emix_cli.base.status import count
from emix_cli.render.curve import figure_bytes
from emix_cli.report import exports, tables
from emix_cli.report.answers import findings_of
from emix_cli.report.by_battle import curves_by_battle, scores_by_battle
from emix_cli.report.comparisons import compare, interquartile_means, refuse_unknown_reference, why_untested
from emix_cli.report.cross_play import CrossPlay, refuse_too_many
from emix_cli.report.disturbances import Disturbance, Scorer, disturbed_grids
from emix_cli.report.documents import Part, Picture, as_latex, as_markdown
from emix_cli.report.figures import Plot, learning_curves, plots_of_scores, plots_of_surprise
from emix_cli.report.folder import replace_report
from emix_cli.report.follow_ups import FollowUp, follow_ups, seeds_table
from emix_cli.report.grids import ScoreGrid, make_grids
from emix_cli.report.look import Look
from emix_cli.report.naming import presented
from emix_cli.report.page import as_html
from emix_cli.report.results import LeftOut, Result
from emix_cli.report.robustness import Robustness
from emix_cli.report.tables import Table


class Report:
    def __init__(
        self,
        results: list[Result],
        left_out: list[LeftOut],
        best: bool,
        reference: str | None = None,
        names: Sequence[str] = (),
        order: str = "",
    ) -> None:
        self.left_out, self.reference = list(left_out), reference
        self.unscored: list[LeftOut] = []
        self.robustness: dict[int, Robustness] = {}  # by the grid's number
        self.cross_plays: list[CrossPlay] = []
        self.grids = presented(make_grids(results, self.left_out), names, order)
        if reference:
            refuse_unknown_reference(self.grids, reference)
        self.comparisons = [compare(grid, reference) for grid in self.grids]
        self.headlines = [
            tables.final_scores(grid, comparisons, best, why_untested(grid, reference, comparisons))
            for grid, comparisons in zip(self.grids, self.comparisons, strict=True)
        ]

    def disturb(self, disturbances: list[Disturbance], scorer: Scorer) -> None:
        twins = disturbed_grids(self.grids, disturbances, scorer, self.unscored)
        self.robustness = {
            number: Robustness(self.grids[number], own, self.reference) for number, own in enumerate(twins) if own
        }

    def cross_play(self, seats: int | None, episodes: int | None, scorer: Scorer) -> None:
        refuse_too_many(self.grids)
        self.cross_plays = [
            CrossPlay(grid, task, seats, episodes, scorer) for grid in self.grids for task in grid.tasks
        ]

    @staticmethod
    def _picture(plot: Plot, grid: ScoreGrid, files: dict[str, bytes]) -> Picture:
        words = "-".join([plot.name[:60], *(part[:40] for part in grid.kind.parts)])
        path = "figures/" + re.sub(r"[^A-Za-z0-9_-]+", "_", words)
        while f"{path}.png".lower() in map(str.lower, files):
            path += "_"
        files |= {f"{path}.{suffix}": figure_bytes(plot.figure, suffix) for suffix in ("png", "pdf")}
        # A figure is full of cycles, and its canvas is large.
        plot.figure.clear()
        gc.collect()
        count(figures=1)
        return Picture(path, f"{plot.caption} Source: {grid.kind.source}. {grid.conditions()}", files[f"{path}.png"])

    def follow_ups(self, root: Path) -> list[FollowUp]:
        return [each for pair in zip(self.grids, self.comparisons, strict=True) for each in follow_ups(*pair, root)]

    def _files(self, look: Look) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        parts: list[Part] = []
        details: list[Part] = []
        of_surprise: list[Part] = []
        names = "results.csv", "runs.csv", "comparisons.csv", "curves.csv", "curve_bands.csv"
        records: dict[str, list[Iterator[exports.Record]]] = {name: [] for name in names}
        for number, (grid, comparisons) in enumerate(zip(self.grids, self.comparisons, strict=True)):
            means, picture = interquartile_means(grid), partial(self._picture, grid=grid, files=files)
            parts += [self.headlines[number], picture(learning_curves(grid, look))]
            if (battles := scores_by_battle(grid)).rows:
                parts += [battles, *map(picture, curves_by_battle(grid, look))]
                records.setdefault("battles.csv", []).append(exports.battle_records(grid))
            details += [tables.tests(grid, comparisons), seeds_table(grid, follow_ups(grid, comparisons, Path()))]
            details += [tables.across_tasks(grid, means), tables.improvement(grid, comparisons)]
            details += [tables.over_training(grid), *map(picture, plots_of_scores(grid, means, look))]
            details += [tables.by_opponent(grid)]
            if robustness := self.robustness.get(number):
                details += [robustness.scores(), picture(robustness.plot(look)), robustness.tests()]
                records.setdefault("robustness.csv", []).append(robustness.records())
            for matrix in (each for each in self.cross_plays if each.grid is grid):
                details += [matrix.table(), picture(matrix.plot(look))]
                records.setdefault("cross_play.csv", []).append(matrix.records())
            of_surprise += [tables.measured_surprise(grid, "surprise_per_episode", "Surprise an episode", ",.1f")]
            of_surprise += [tables.measured_surprise(grid, "surprise_per_step", "Surprise a step", ",.2f")]
            of_surprise += [tables.observed_surprise(grid), tables.logged_figures(grid)]
            of_surprise += map(picture, plots_of_surprise(grid, look))
            records["results.csv"].append(exports.cell_records(grid))
            records["runs.csv"].append(exports.run_records(grid))
            records["comparisons.csv"].append(exports.comparison_records(grid, comparisons))
            records["curves.csv"].append(exports.curve_records(grid))
            records["curve_bands.csv"].append(exports.band_records(grid, look))
        parts += [*details, *of_surprise, tables.omissions(self.left_out), tables.unscored(self.unscored)]
        parts = [part for part in parts if not isinstance(part, Table) or part.rows]
        texts = {
            "report.md": as_markdown(parts),
            "report.tex": as_latex(parts),
            "report.html": as_html(parts, list(map(findings_of, self.grids, self.comparisons)), len(self.left_out)),
        }
        texts |= {name: exports.as_csv(chain(*rows)) for name, rows in records.items()}
        texts["marl_eval.json"] = exports.as_marl_eval(self.grids)
        return files | {name: text.encode() for name, text in texts.items()}

    def write(self, out: Path, look: Look, force: bool = False) -> None:
        (out / "figures").mkdir(parents=True, exist_ok=True)
        with look.styled():
            replace_report(out, self._files(look), force)
