"""Showing a sweep's runs: a live table on a terminal, a line for each change elsewhere."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.cells import cell_len
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from emix_cli.cli.console import notices, notify
from emix_cli.cli.live import trend_line
from emix_cli.errors import printable
from emix_cli.sweep.runs import Run, Status

# In the order in which runs earn a place on a short screen.
STYLES = {Status.RUNNING: "cyan", Status.FAILED: "red", Status.DONE: "green", Status.WAITING: "dim"}
LINES_BESIDE_THE_ROWS = 7
WIDTH_BESIDE_THE_NAMES = 35


def tally(runs: list[Run]) -> str:
    counts = Counter(run.status for run in runs)
    return ", ".join(f"{counts[status]} {status}" for status in STYLES if counts[status])


def _score(run: Run) -> str:
    """The final score, or else the latest test's."""
    figures = run.summary.last.model_dump() if run.summary else run.tests[-1] if run.tests else None
    if figures is None:
        return ""
    return f"{figures['mean_return']:z.1f}" if figures["win_rate"] is None else f"{figures['win_rate']:.1%}"


def _trend(run: Run) -> str:
    if run.tests and run.tests[-1]["win_rate"] is not None:
        return trend_line([test["win_rate"] for test in run.tests], 0, 1)
    returns = [test["mean_return"] for test in run.tests]
    return trend_line(returns, min(returns), max(returns)) if returns else ""


def runs_table(runs: list[Run], most_rows: int | None = None, width: int = 80) -> Table:
    """A narrow screen loses the trends first, and then folds the names. The numbers stay whole."""
    longest = max(cell_len(printable(run.name)) for run in runs)
    name_width = min(longest, max(width - WIDTH_BESIDE_THE_NAMES, 1))
    count = most_rows and max(most_rows // math.ceil(longest / name_width), 1)
    shown = {run.name for run in sorted(runs, key=lambda run: list(STYLES).index(run.status))[:count]}
    labels = Column("Run", width=name_width, overflow="fold"), Column("Status", no_wrap=True)
    numbers = Column("Trained", justify="right", no_wrap=True), Column("Score", justify="right", no_wrap=True)
    table = Table(*labels, *numbers, Column("Tests", style="cyan"))
    table.box, table.caption = box.SIMPLE_HEAD, tally(runs)
    for run in (run for run in runs if run.name in shown):
        steps = run.spec.learner.steps
        step = steps if run.summary else min(run.tests[-1]["step"], steps) if run.tests else 0
        status = Text(run.status, STYLES[run.status])
        table.add_row(Text(printable(run.name)), status, f"{step / steps:.0%}", _score(run), _trend(run))
    return table


@contextmanager
def watch_sweep(runs: list[Run]) -> Iterator[Callable[[], None]]:
    known = {run.name: run.status for run in runs}

    def tell_changes() -> None:
        for run in runs:
            if known[run.name] != run.status:
                known[run.name] = run.status
                detail = {Status.DONE: f", {_score(run)}", Status.FAILED: f": {run.cause}"}.get(run.status, "")
                notify(f"{run.name} {run.status}{detail}")

    def picture() -> Table:
        return runs_table(runs, max(notices.height - LINES_BESIDE_THE_ROWS, 1), notices.width)

    if notices.is_terminal and not notices.is_dumb_terminal:
        with Live(console=notices, get_renderable=picture, refresh_per_second=1, transient=True):
            yield lambda: None
    else:
        yield tell_changes
