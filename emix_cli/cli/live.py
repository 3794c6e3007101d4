"""Showing a run's progress: a live table on a terminal, plain lines elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta

from rich import box
from rich.console import Group
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from emix_cli.base import status
from emix_cli.base.errors import printable
from emix_cli.cli.console import can_animate, notices, notify, stop_moving
from emix_cli.envs.battle.opponents.names import SELF
from emix_cli.render.style import BACKEND_TITLES, return_format
from emix_cli.training.progress import Observer, Progress

BARS = "▁▂▃▄▅▆▇█"
TREND_LENGTH = 24
SECONDS_OF_A_PAUSE, SECONDS_BETWEEN_LINES = 0.7, 60
FORMS = {"epsilon": ".3f", "surprise_ratio": "+z.4f"}
LABELS = {"train_return": "return"}
PHASES = {"playing": "play", "acting": "act", "learning": "learn", "evaluating": "evaluate"}
UNSHOWN = "grad_norm", "train_length"


def trend_line(values: list[float], low: float, high: float, length: int = TREND_LENGTH) -> str:
    """The whole history, thinned to fit, ending on the latest value."""
    shown = values[:: -max(-(-len(values) // length), 1)][::-1]
    return "".join(BARS[round((value - low) / (high - low or 1) * (len(BARS) - 1))] for value in shown)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _warm_up_map(progress: Progress) -> str | None:
    """While the run trains on it."""
    settings = progress.spec.learner
    return settings.warm_up_map if progress.step < settings.warm_up_map_steps else None


def _stage(progress: Progress) -> tuple[str, int, int]:
    """The unit of its progress, how much is done, and the whole."""
    updates, steps = progress.spec.updates or 0, progress.spec.learner.steps
    if updates and progress.step <= updates:
        return "updates", progress.step, updates
    return "steps", progress.step - updates, steps


def _heading(progress: Progress) -> tuple[str, str]:
    spec = progress.spec
    threads = f"{progress.threads} thread{'s' if progress.threads > 1 else ''}"
    return (
        printable(f"{spec.method_title} on {spec.task.title}"),
        f"{BACKEND_TITLES[spec.task.backend]}, {progress.device}, {threads}, {spec.learner.agent} agent, "
        f"{spec.preset} preset, seed {spec.seed}",
    )


def _readings(progress: Progress, rate: float | None) -> dict[str, str]:
    unit, done, steps = _stage(progress)
    readings = {unit: f"{done:,} / {steps:,}"}
    if smaller := _warm_up_map(progress):
        readings["warming up on"] = smaller
    if rate:
        readings |= {"rate": f"{rate:,.0f} {unit}/s", "time left": _clock(max(steps - done, 0) / rate)}
    if rate and progress.time_shares:
        phases = [phase for phase in PHASES if phase in progress.time_shares]
        readings["time " + "/".join(map(PHASES.__getitem__, phases))] = " / ".join(
            f"{progress.time_shares[phase]:.0%}" for phase in phases
        )
    for key in sorted(progress.figures, key=lambda key: key == "train_return"):
        if key not in UNSHOWN:
            label = printable(LABELS.get(key, key))
            # A method may well call a figure "rate" or "return".
            is_taken = label in readings or (label in LABELS.values() and key not in LABELS)
            form = return_format([progress.figures[key]], 2) if key == "train_return" else FORMS.get(key, "z.4g")
            readings[label + (" (logged)" if is_taken else "")] = format(progress.figures[key], form)
    if progress.tests:
        test = progress.tests[-1]
        readings["evaluation return"] = format(test["mean_return"], return_format([test["mean_return"]], 2))
        if test["win_rate"] is not None:
            readings["evaluation win rate"] = f"{test['win_rate']:.1%}"
    return readings


def progress_panel(progress: Progress, rate: float | None, seconds_since: float = 0) -> Panel:
    """`seconds_since` the run gave `progress`."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", min_width=16)
    table.add_column(justify="right", min_width=21)
    table.add_column(style="cyan", min_width=TREND_LENGTH)
    trends, (unit, done, whole) = {}, _stage(progress)
    if progress.tests:
        returns = [test["mean_return"] for test in progress.tests]
        trends["evaluation return"] = trend_line(returns, min(returns), max(returns))
        trends["evaluation win rate"] = trend_line([test["win_rate"] or 0 for test in progress.tests], 0, 1)
    for label, value in _readings(progress, rate).items():
        table.add_row(
            Text(label), value, ProgressBar(whole, done, TREND_LENGTH) if label == unit else trends.get(label, "")
        )
    title, details = _heading(progress)
    activity = str(status.current() or "") if seconds_since > SECONDS_OF_A_PAUSE or not progress.tests else ""
    return Panel(
        Group(Text(details, "dim"), Text(), table, Text(activity, "dim", no_wrap=True, overflow="ellipsis")),
        box.ROUNDED,
        title=Text(title, "bold"),
        subtitle=_clock(progress.seconds + seconds_since),
        expand=False,
    )


class _Watcher:
    """Keeps the latest progress, and in plain mode prints a heading and then one line for each test."""

    def __init__(self, plain: bool) -> None:
        self.plain = plain
        self.latest: Progress | None = None
        self.tests_shown = 0
        self.heard = self.spoke = time.monotonic()
        # The rate is timed from the end of the first round of updates, which may include compilation.
        self.first_updates = 0
        self.warm: Progress | None = None

    @property
    def rate(self) -> float | None:
        if self.warm and self.latest and self.latest.step > self.warm.step:
            return (self.latest.step - self.warm.step) / max(self.latest.seconds - self.warm.seconds, 1e-3)
        return None

    def __call__(self, progress: Progress) -> None:
        if self.latest and len({(_warm_up_map(each), _stage(each)[0]) for each in (self.latest, progress)}) > 1:
            # The next stage has a rate of its own.
            self.warm = None
        is_first, self.latest, self.heard = self.latest is None, progress, time.monotonic()
        if is_first:
            self.first_updates = progress.updates
            self._introduce(progress)
        elif self.plain and (len(progress.tests) > self.tests_shown or self.heard - self.spoke > SECONDS_BETWEEN_LINES):
            self.spoke = self.heard
            notify(" | ".join(f"{label} {value}" for label, value in _readings(progress, self.rate).items()))
        if self.warm is None and progress.updates > self.first_updates:
            self.warm = progress
        self.tests_shown = len(progress.tests)

    def _introduce(self, progress: Progress) -> None:
        if smaller := _warm_up_map(progress):
            steps, own = progress.spec.learner.warm_up_map_steps, progress.spec.task.name
            notify(f"The run's first {steps:,} steps are a warm-up on {smaller}. Every evaluation is on {own}.")
        if self.plain:
            notify(f"{': '.join(_heading(progress))}; writing to {progress.folder.path}")
        if progress.spec.opponent == SELF:
            notify("It trains against its own earlier policies, and is evaluated against the map's own enemy.", "dim")
        if progress.spec.dataset:
            notify(f"It learns from {', '.join(progress.spec.dataset)} for {progress.spec.updates:,} updates.", "dim")
        if progress.spec.learner.steps:
            notify(f"Episodes are played {progress.play}.", "dim")
        if not progress.tests:
            return
        if progress.step >= progress.spec.budget:
            notify(f"The run has already reached step {progress.step:,}; a larger --{_stage(progress)[0]} extends it.")
        elif progress.step:
            empty = (
                ""
                if progress.stored_episodes or _stage(progress)[0] == "updates"
                else "; the replay buffer was not kept, so it restarts empty"
            )
            notify(f"Resuming at step {progress.step:,}{empty}.")

    def picture(self) -> Panel | Text:
        waited = time.monotonic() - self.heard
        if self.latest:
            return progress_panel(self.latest, self.rate, waited)
        return Text(f"{status.current() or 'Starting'} ({waited:.0f} s)", "dim")


@contextmanager
def watch_training() -> Iterator[Observer]:
    stop_moving()
    watcher = _Watcher(plain=not can_animate())
    with nullcontext() if watcher.plain else Live(console=notices, get_renderable=watcher.picture):
        yield watcher
