"""Putting a report together."""

import re
from pathlib import Path

from emix_cli.errors import UsageError
from emix_cli.files import write_atomically
from emix_cli.render.curve import figure_bytes
from emix_cli.report import exports, tables
from emix_cli.report.boards import make_boards
from emix_cli.report.comparisons import compare, interquartile_means, refuse_unknown_reference, why_untested
from emix_cli.report.documents import Part, Picture, as_html, as_latex, as_markdown
from emix_cli.report.figures import plots_of
from emix_cli.report.results import LeftOut, Result
from emix_cli.report.tables import Table


class Report:
    def __init__(
        self, results: list[Result], left_out: list[LeftOut], best: bool, reference: str | None = None
    ) -> None:
        self.left_out = list(left_out)
        self.boards = make_boards(results, self.left_out)
        if reference:
            refuse_unknown_reference(self.boards, reference)
        self.comparisons = [compare(board, reference) for board in self.boards]
        self.headlines = [
            tables.final_scores(board, comparisons, best, why_untested(board, reference, comparisons))
            for board, comparisons in zip(self.boards, self.comparisons, strict=True)
        ]

    def _files(self) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        parts: list[Part] = [tables.omissions(self.left_out)]
        records: dict[str, list[exports.Record]] = {"results.csv": [], "runs.csv": [], "comparisons.csv": []}
        for board, comparisons, headline in zip(self.boards, self.comparisons, self.headlines, strict=True):
            means = interquartile_means(board)
            parts += [headline, tables.over_training(board), tables.observed_surprise(board)]
            parts += [tables.across_tasks(board, means), tables.improvement(board, comparisons)]
            parts += [tables.tests(board, comparisons), tables.logged_figures(board)]
            for plot in plots_of(board, means):
                words = "-".join([plot.name[:60], *(part[:40] for part in board.kind.parts)])
                path = "figures/" + re.sub(r"[^A-Za-z0-9_-]+", "_", words)
                while f"{path}.png".lower() in map(str.lower, files):
                    path += "_"
                files |= {f"{path}.{suffix}": figure_bytes(plot.figure, suffix) for suffix in ("png", "pdf")}
                parts.append(Picture(path, plot.caption, files[f"{path}.png"]))
            records["results.csv"] += exports.cell_records(board)
            records["runs.csv"] += exports.run_records(board)
            records["comparisons.csv"] += exports.comparison_records(board, comparisons)
        parts = [part for part in parts if not isinstance(part, Table) or part.rows]
        texts = {"report.md": as_markdown(parts), "report.tex": as_latex(parts), "report.html": as_html(parts)}
        texts |= {name: exports.as_csv(rows) if rows else "" for name, rows in records.items()}
        texts["marl_eval.json"] = exports.as_marl_eval(self.boards)
        return files | {name: text.encode() for name, text in texts.items()}

    def write(self, out: Path) -> None:
        try:
            (out / "figures").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"can't make the report's folder {out}: {error.strerror}") from None
        for name, content in self._files().items():
            write_atomically(out / name, content)
