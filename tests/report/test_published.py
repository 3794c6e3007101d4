"""The summaries in docs/results are stored data of format 1, and the source of the documented tables."""

import re
from pathlib import Path

import pytest

from emix_cli.report.assembly import Report
from emix_cli.report.results import read_results
from emix_cli.report.tables import MISSING, spread

ROOT = Path(__file__).parents[2]
OUR_CELL = re.compile(r"\(\d+ \N{MULTIPLICATION SIGN} \w+\)$")


@pytest.fixture(scope="module")
def stored_cells():
    results, left_out = read_results(ROOT / "docs" / "results", False, None)
    report = Report(results, left_out, False)
    assert not report.left_out
    return {
        (task, method, str(cell))
        for table in report.headlines
        for task, *cells in table.rows
        for method, cell in zip(table.header[1:], cells, strict=True)
        if cell != MISSING
    }


def documented_cells(page):
    """Task, method and text of every table cell that gives seeds and steps."""
    found = set()
    for table in re.findall(r"(?:^\|.*\n)+", (ROOT / page).read_text("utf-8"), re.MULTILINE):
        header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
        found |= {(row[0], *pair) for row in rows for pair in zip(header, row, strict=True) if OUR_CELL.search(pair[1])}
    return found


def test_the_reproduction_has_every_stored_cell_and_no_other(stored_cells):
    assert documented_cells("docs/reproduction.md") == stored_cells


def test_the_readme_has_stored_cells_of_emix_and_qmix_on_six_maps(stored_cells):
    cells = documented_cells("README.md")
    assert cells <= stored_cells and len(cells) == 12


def test_the_surprise_table_has_the_stored_figures():
    results, left_out = read_results(ROOT / "docs" / "surprise", False, None)
    assert not left_out
    folders = {
        "QMIX": "qmix",
        "EMIX": "emix",
        "Grounded EMIX": "emix-grounded",
        "QMIX, price on deaths": "death_price.DeathPriceQmix",
    }
    page = (ROOT / "docs" / "surprise.md").read_text("utf-8")
    rows = re.findall(r"^\| (\w+) \| (.+) \| (\d) \| (.+) \| (.+) \|$", page, re.MULTILINE)
    assert len(rows) == 12
    for task, method, seeds, wins, surprise in rows:
        scores = [result.score for result in results if f"{task}/{folders[method]}/" in result.path.as_posix()]
        assert len(scores) == int(seeds)
        assert spread([100 * score.win_rate for score in scores], ".1f") == wins
        assert spread([score.surprise_per_episode for score in scores], ".1f") == surprise
