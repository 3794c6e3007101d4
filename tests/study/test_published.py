"""The summaries in docs/results are stored data of format 1, and the source of the documented table."""

from pathlib import Path

from emix_cli.study.report import Report
from emix_cli.study.results import read_results

DOCS = Path(__file__).parents[2] / "docs"


def test_the_documented_cells_are_those_of_the_stored_runs():
    boards, left_out = read_results(DOCS / "results", False, None)
    lines = (DOCS / "reproduction.md").read_text("utf-8").splitlines()
    rows = [row for table in Report(boards, left_out, False).headlines for row in table.rows]
    assert rows and not left_out
    for task, *cells in rows:
        assert any(line.startswith(f"| {task} |") and all(cell in line for cell in cells) for line in lines)
