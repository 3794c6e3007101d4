"""Showing that a command is alive and what it is doing: a spinner on a terminal, a line now and then elsewhere."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from emix_cli.base import status
from emix_cli.cli.console import can_animate, moving, notices, notify, stop_moving

SECONDS_BEFORE_SPINNING = 0.7
SECONDS_BEFORE_A_LINE, SECONDS_BETWEEN_LINES, SECONDS_BETWEEN_LOOKS = 2, 30, 0.25


def _spin() -> None:
    started, spinner = time.monotonic(), Spinner("dots")

    def picture() -> Spinner | Text:
        seconds = time.monotonic() - started
        spinner.update(text=Text(f"{status.current() or 'Loading'} ({seconds:.0f} s)", "dim"))
        return spinner if seconds > SECONDS_BEFORE_SPINNING else Text()

    live = Live(console=notices, get_renderable=picture, transient=True, redirect_stdout=False)
    live.start()
    moving.append(live.stop)


class LineWriter:
    """Tells of an activity once it has lasted. Compiling is many short ones, so a title counts as one."""

    def __init__(self) -> None:
        self.seen: tuple[str, object] | None = None
        self.since = 0.0
        self.told: dict[str, float] = {}

    def look(self, now: float) -> None:
        if not (activity := status.current()):
            self.seen = None
            return
        seen = activity.title, activity if activity.counts or activity.totals else None
        if seen != self.seen:
            self.seen, self.since = seen, now
        # A line with no counts has nothing new to say the second time.
        pause = SECONDS_BETWEEN_LINES if activity.counts or activity.totals else math.inf
        is_news = activity.title not in self.told or now - self.told[activity.title] >= pause
        if now - self.since >= SECONDS_BEFORE_A_LINE and is_news:
            self.told[activity.title] = now
            notify(f"{activity}…")

    def watch(self, ended: threading.Event) -> None:
        while not ended.wait(SECONDS_BETWEEN_LOOKS):
            self.look(time.monotonic())


@contextmanager
def showing_activity() -> Iterator[None]:
    ended = threading.Event()
    if can_animate():
        _spin()
    else:
        threading.Thread(target=LineWriter().watch, args=(ended,), daemon=True).start()
    try:
        with status.notes_to(lambda text: notify(f"note: {text}", "yellow")):
            yield
    finally:
        ended.set()
        stop_moving()
