"""Putting a report together."""

import gc
import re
from pathlib import Path

from emix_cli.errors import UsageError
from emix_cli.outputs import Output
from emix_cli.render.curve import figure_bytes
from emix_cli.report import exports, tables
from emix_cli.report.boards import Board, make_boards
from emix_cli.report.comparisons import compare, interquartile_means, refuse_unknown_reference, why_untested
from emix_cli.report.disturbances import Disturbance, Scorer, disturbed_boards
from emix_cli.report.documents import Part, Picture, as_html, as_latex, as_markdown
from emix_cli.report.figures import Plot, plots_of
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
        self.robustness: dict[int, Robustness] = {}  # by the board's number
        self.boards = make_boards(results, self.left_out)
        if reference:
            refuse_unknown_reference(self.boards, reference)
        self.comparisons = [compare(board, reference) for board in self.boards]
        self.headlines = [
            tables.final_scores(board, comparisons, best, why_untested(board, reference, comparisons))
            for board, comparisons in zip(self.boards, self.comparisons, strict=True)
        ]

    def disturb(self, disturbances: list[Disturbance], scorer: Scorer) -> None:
        twins = disturbed_boards(self.boards, disturbances, scorer, self.unscored)
        self.robustness = {
            number: Robustness(self.boards[number], own, self.reference) for number, own in enumerate(twins) if own
        }

    def _summary(self) -> list[str]:
        lines = []
        for board, comparisons in zip(self.boards, self.comparisons, strict=True):
            runs, decided = (
                sum(len(cell.results) for cell in board.cells.values()),
                [c for c in comparisons if c.winner],
            )
            counts = f"runs: {runs:,}; methods: {len(board.methods)}; tasks: {len(board.tasks)}"
            wins = [f"{c.winner} over {c.other if c.winner == c.method else c.method} on {c.task}" for c in decided]
            named = "; ".join(wins[:MOST_WINS_NAMED]) + "; and more" * (len(wins) > MOST_WINS_NAMED)
            tests = f"Significant in {len(decided)} of {len(comparisons)} tests{': ' * bool(wins)}{named}"
            verdict = tests if comparisons else "Nothing is tested"
            lines.append(f"{board.kind.measure}, {board.kind.source} ({counts}). {verdict}.")
        return lines + [f"Runs left out: {len(self.left_out):,}. The last tables say why."] * bool(self.left_out)

    @staticmethod
    def _picture(plot: Plot, board: Board, files: dict[str, bytes]) -> Picture:
        words = "-".join([plot.name[:60], *(part[:40] for part in board.kind.parts)])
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
        for number, (board, comparisons) in enumerate(zip(self.boards, self.comparisons, strict=True)):
            means = interquartile_means(board)
            curves, *pictures = (self._picture(plot, board, files) for plot in plots_of(board, means))
            parts += [self.headlines[number], curves]
            if robustness := self.robustness.get(number):
                details += [robustness.scores(), self._picture(robustness.plot(), board, files), robustness.tests()]
                records.setdefault("robustness.csv", []).extend(robustness.records())
            details += [tables.over_training(board)]
            details += [tables.measured_surprise(board, "surprise_per_episode", "Surprise an episode", ",.1f")]
            details += [tables.measured_surprise(board, "surprise_per_step", "Surprise a step", ",.2f")]
            details += [tables.observed_surprise(board)]
            details += [tables.across_tasks(board, means), tables.improvement(board, comparisons)]
            details += [tables.tests(board, comparisons), tables.logged_figures(board), *pictures]
            records["results.csv"] += exports.cell_records(board)
            records["runs.csv"] += exports.run_records(board)
            records["comparisons.csv"] += exports.comparison_records(board, comparisons)
        parts += [*details, tables.omissions(self.left_out), tables.unscored(self.unscored)]
        parts = [part for part in parts if not isinstance(part, Table) or part.rows]
        texts = {
            "report.md": as_markdown(parts),
            "report.tex": as_latex(parts),
            "report.html": as_html(parts, self._summary()),
        }
        texts |= {name: exports.as_csv(rows) if rows else "" for name, rows in records.items()}
        texts["marl_eval.json"] = exports.as_marl_eval(self.boards)
        return files | {name: text.encode() for name, text in texts.items()}

    def write(self, out: Path, force: bool = False) -> None:
        try:
            (out / "figures").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"can't make the report's folder {out}: {error.strerror}") from None
        # Every name is checked before the first file is written, so a refusal leaves no half of a report.
        for output, content in [(Output(out / name, force), content) for name, content in self._files().items()]:
            output.write(content)
