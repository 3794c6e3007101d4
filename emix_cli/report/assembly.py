"""Putting a report together."""

import gc
import re
from pathlib import Path

from emix_cli.errors import UsageError
from emix_cli.outputs import Output
from emix_cli.render.curve import figure_bytes
from emix_cli.report import exports, tables
from emix_cli.report.comparisons import compare, interquartile_means, refuse_unknown_reference, why_untested
from emix_cli.report.disturbances import Disturbance, Scorer, disturbed_grids
from emix_cli.report.documents import Part, Picture, as_html, as_latex, as_markdown
from emix_cli.report.figures import Plot, plots_of
from emix_cli.report.grids import ScoreGrid, make_grids
from emix_cli.report.results import LeftOut, Result
from emix_cli.report.robustness import Robustness
from emix_cli.report.tables import Table
from emix_cli.status import count

MOST_WINS_NAMED = 6


class Report:
    def __init__(
        self, results: list[Result], left_out: list[LeftOut], best: bool, reference: str | None = None
    ) -> None:
        self.left_out, self.reference = list(left_out), reference
        self.unscored: list[LeftOut] = []
        self.robustness: dict[int, Robustness] = {}  # by the grid's number
        self.grids = make_grids(results, self.left_out)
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

    def _summary(self) -> list[str]:
        lines = []
        for grid, comparisons in zip(self.grids, self.comparisons, strict=True):
            runs, decided = (
                sum(len(cell.results) for cell in grid.cells.values()),
                [c for c in comparisons if c.winner],
            )
            counts = f"runs: {runs:,}; methods: {len(grid.methods)}; tasks: {len(grid.tasks)}"
            wins = [f"{c.winner} over {c.other if c.winner == c.method else c.method} on {c.task}" for c in decided]
            named = "; ".join(wins[:MOST_WINS_NAMED]) + ("; and more" if len(wins) > MOST_WINS_NAMED else "")
            tests = f"Significant in {len(decided)} of {len(comparisons)} tests" + (f": {named}" if wins else "")
            verdict = tests if comparisons else "Nothing is tested"
            lines.append(f"{grid.kind.measure}, {grid.kind.source} ({counts}). {verdict}.")
        return lines + ([f"Runs left out: {len(self.left_out):,}. The last tables say why."] if self.left_out else [])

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
        return Picture(path, plot.caption, files[f"{path}.png"])

    def _files(self) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        parts: list[Part] = []
        details: list[Part] = []
        records: dict[str, list[exports.Record]] = {"results.csv": [], "runs.csv": [], "comparisons.csv": []}
        for number, (grid, comparisons) in enumerate(zip(self.grids, self.comparisons, strict=True)):
            means = interquartile_means(grid)
            curves, *pictures = (self._picture(plot, grid, files) for plot in plots_of(grid, means))
            parts += [self.headlines[number], curves]
            if robustness := self.robustness.get(number):
                details += [robustness.scores(), self._picture(robustness.plot(), grid, files), robustness.tests()]
                records.setdefault("robustness.csv", []).extend(robustness.records())
            details += [tables.by_opponent(grid), tables.over_training(grid)]
            details += [tables.measured_surprise(grid, "surprise_per_episode", "Surprise an episode", ",.1f")]
            details += [tables.measured_surprise(grid, "surprise_per_step", "Surprise a step", ",.2f")]
            details += [tables.observed_surprise(grid)]
            details += [tables.across_tasks(grid, means), tables.improvement(grid, comparisons)]
            details += [tables.tests(grid, comparisons), tables.logged_figures(grid), *pictures]
            records["results.csv"] += exports.cell_records(grid)
            records["runs.csv"] += exports.run_records(grid)
            records["comparisons.csv"] += exports.comparison_records(grid, comparisons)
        parts += [*details, tables.omissions(self.left_out), tables.unscored(self.unscored)]
        parts = [part for part in parts if not isinstance(part, Table) or part.rows]
        texts = {
            "report.md": as_markdown(parts),
            "report.tex": as_latex(parts),
            "report.html": as_html(parts, self._summary()),
        }
        texts |= {name: exports.as_csv(rows) if rows else "" for name, rows in records.items()}
        texts["marl_eval.json"] = exports.as_marl_eval(self.grids)
        return files | {name: text.encode() for name, text in texts.items()}

    def write(self, out: Path, force: bool = False) -> None:
        try:
            (out / "figures").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"can't make the report's folder {out}: {error.strerror}") from None
        # Every name is checked before the first file is written, so a refusal leaves no half of a report.
        for output, content in [(Output(out / name, force), content) for name, content in self._files().items()]:
            output.write(content)
