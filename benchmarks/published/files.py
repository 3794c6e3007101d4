"""The files that are filled in from the summaries."""

import re
from statistics import fmean

import yaml

from benchmarks.published.runs import ROOT, default_runs, mean_seconds
from benchmarks.published.tables import TABLES
from emix_cli.report.documents import markdown_table
from emix_cli.report.tables import Table
from emix_cli.spec.measured import MEASURED, Measured

MARKED_TABLE = re.compile(r"^(<!-- table: (.+) -->\n\n)(?:\|.*\n)+", re.MULTILINE)
PAGES = ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))


def _markdown(name):
    header, rows = TABLES[name]()
    return markdown_table(Table(name, "", header, [list(map(str, row)) for row in rows], 1 + ("Map" in header))) + "\n"


def _measured(results):
    wins = [result.score.win_rate for result in results]
    return Measured(
        seeds=len(results),
        seconds=round(mean_seconds(results)),
        win_rate=None if None in wins else round(fmean(wins), 3),
        mean_return=round(fmean(result.score.mean_return for result in results), 2),
    ).model_dump()


def up_to_date(path):
    """The text that the file should have."""
    if path == MEASURED:
        figures = {task: _measured(results) for task, results in default_runs().items()}
        heading = "# What `emix maps` expects. `python -m benchmarks.published` writes it from benchmarks/results.\n"
        return heading + yaml.safe_dump(figures, default_flow_style=None, sort_keys=False)
    return MARKED_TABLE.sub(lambda found: found[1] + _markdown(found[2]), path.read_text("utf-8"))
