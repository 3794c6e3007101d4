"""What the program is doing, and what the user should know. The command line shows both. The API only warns."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from emix_cli.base.redaction import redacted


@dataclass(eq=False)
class Activity:
    title: str
    totals: dict[str, int]  # by unit, such as episodes
    counts: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        parts = [
            f"{self.counts[unit]:,}{f' of {self.totals[unit]:,}' if unit in self.totals else ''} {unit}"
            for unit in self.totals | dict(self.counts)
        ]
        return f"{self.title}: {', '.join(parts)}" if parts else self.title


_activities: list[Activity] = []
_listeners: list[Callable[[str], None]] = []


@contextmanager
def doing(title: str, **totals: int) -> Iterator[None]:
    _activities.append(activity := Activity(title, totals))
    try:
        yield
    finally:
        _activities.remove(activity)


def count(**done: int) -> None:
    """Towards the innermost activity."""
    for activity in _activities[-1:]:
        activity.counts.update(done)


def current() -> Activity | None:
    return next(iter(_activities[-1:]), None)


def note(text: str) -> None:
    text = redacted(text)
    if _listeners:
        _listeners[-1](text)
    else:
        warnings.warn(text, stacklevel=2)


@contextmanager
def notes_to(listener: Callable[[str], None]) -> Iterator[None]:
    """Each note is passed on once."""
    said: set[str] = set()

    def say_once(text: str) -> None:
        if text not in said:
            said.add(text)
            listener(text)

    _listeners.append(say_once)
    try:
        yield
    finally:
        _listeners.remove(say_once)
