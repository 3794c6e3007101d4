"""Showing a sweep's runs: a live table on a terminal, a line for each change elsewhere."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import box
from rich.cells import cell_len
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from emix_cli.base.errors import printable
from emix_cli.cli.console import can_animate, notices, notify, stop_moving
from emix_cli.cli.live import TREND_LENGTH, trend_line
from emix_cli.render.style import return_format
from emix_cli.report.conditions import described
from emix_cli.report.results import StoredSpec
from emix_cli.spec.origin import as_assignments, task_options, varied_settings
from emix_cli.sweep.runs import Run, Status

# In the order in which runs earn a place on a short screen.
STYLES = {Status.RUNNING: "cyan", Status.FAILED: "red", Status.DONE: "green", Status.WAITING: "dim"}
LINES_BESIDE_THE_ROWS = 8
SHORTEST_TREND = 5
WIDTH_BESIDE_THE_NAMES = 37 + SHORTEST_TREND


def tally(runs: list[Run]) -> str:
    counts = Counter(run.status for run in runs)
    return ", ".join(f"{counts[status]} {status}" for status in STYLES if counts[status])


def _score(run: Run) -> str:
    """The final score, or else the latest test's."""
    figures = run.summary.last.model_dump() if run.summary else run.tests[-1] if run.tests else None
    if figures is None:
        return ""
    if figures["win_rate"] is None:
        return format(figures["mean_return"], return_format([figures["mean_return"]]))
    return f"{figures['win_rate']:.1%}"


def _trend(run: Run, length: int) -> str:
    if run.tests and run.tests[-1]["win_rate"] is not None:
        return trend_line([test["win_rate"] or 0 for test in run.tests], 0, 1, length)
    returns = [test["mean_return"] for test in run.tests]
    return trend_line(returns, min(returns), max(returns), length) if returns else ""


def _names(runs: list[Run]) -> tuple[str, list[str]]:
    """What all the runs share, and what sets each apart. A folder's name may have lost that to its limit of length."""
    words = []
    for run in runs:
        flat = run.spec.flat()
        kind = (["sc2"] if run.spec.backend == "sc2" else []) + ([run.spec.preset] if run.spec.preset != "fast" else [])
        settings = as_assignments(task_options(flat) | varied_settings(flat))
        words.append(
            [
                *map(printable, [run.spec.task.name, run.spec.origin.configuration or run.spec.algo, *kind, *settings]),
                f"seed{run.spec.seed}",
            ]
        )
    shared = [word for word in words[0][:-1] if all(word in each for each in words)]
    return " ".join(shared), [" ".join(word for word in each if word not in shared) for each in words]


def _conditions(runs: list[Run]) -> str:
    """A method is named with the settings that set it apart from the others."""
    flats = [run.spec.flat() for run in runs]
    settings = [as_assignments(task_options(flat) | varied_settings(flat)) for flat in flats]
    shared, cells = set(settings[0]).intersection(*settings), {}
    for spec, own in zip(map(StoredSpec.checked, flats), settings, strict=True):
        words = [spec.origin.configuration or spec.algo, *(word for word in own if word not in shared)]
        words += [spec.preset] if spec.preset != "fast" else []
        cells[spec.task_name, " ".join(words)] = spec.conditions
    return described(cells)


def runs_table(runs: list[Run], most_rows: int | None = None, width: int = 80) -> Table:
    """A narrow screen thins the trends first, and then folds the names. Nothing is cut off."""
    shared, names = ("", [printable(run.name) for run in runs])
    room = max(width - WIDTH_BESIDE_THE_NAMES, 1)
    if max(map(cell_len, names)) > room:
        shared, names = _names(runs)
    name_width = min(max(map(cell_len, names)), room)
    trend_length = min(SHORTEST_TREND + room - name_width, TREND_LENGTH)
    shown = {run.name for run in sorted(runs, key=lambda run: list(STYLES).index(run.status))[:most_rows]}
    labels = Column("Run", width=name_width, overflow="fold"), Column("Status", no_wrap=True)
    numbers = Column("Trained", justify="right", no_wrap=True), Column("Score", justify="right", no_wrap=True)
    table = Table(*labels, *numbers, Column("Trend", style="cyan", no_wrap=True))
    table.box, table.caption = box.SIMPLE_HEAD, tally(runs)
    # The live table has no lines to spare for these sentences.
    if most_rows is None:
        table.caption, table.caption_justify = Text(f"{tally(runs)}. {printable(_conditions(runs))}", "dim"), "left"
    table.title = Text(shared, "bold") if shared else None
    for run, name in (pair for pair in zip(runs, names, strict=True) if pair[0].name in shown):
        steps = run.spec.budget
        step = steps if run.summary else min(run.tests[-1]["step"], steps) if run.tests else 0
        status = Text("scoring" if run.status == Status.RUNNING and step == steps else run.status, STYLES[run.status])
        table.add_row(Text(name), status, f"{step / steps:.0%}", _score(run), _trend(run, trend_length))
    return table


@contextmanager
def watch_sweep(runs: list[Run]) -> Iterator[Callable[[], None]]:
    known, started = {run.name: run.status for run in runs}, time.monotonic()

    def tell_changes() -> None:
        for run in runs:
            if known[run.name] != run.status:
                known[run.name] = run.status
                detail = {Status.DONE: f", {_score(run)}", Status.FAILED: f": {run.cause}"}.get(run.status, "")
                notify(f"{run.name} {run.status}{detail}")

    def picture() -> Table:
        table = runs_table(runs, max(notices.height - LINES_BESIDE_THE_ROWS, 1), notices.width)
        table.caption = f"{table.caption}; {timedelta(seconds=round(time.monotonic() - started))}"
        return table

    if can_animate():
        stop_moving()
        with Live(console=notices, get_renderable=picture, refresh_per_second=1, transient=True):
            yield lambda: None
    else:
        yield tell_changes
