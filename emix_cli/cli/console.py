"""Results go to standard output, progress and errors to standard error. Users' text is never markup."""

from collections.abc import Callable
from typing import Any

from rich.console import Console

from emix_cli.base.errors import printable

# Whatever is moving on the terminal, by the function that removes it.
moving: list[Callable[[], None]] = []


def stop_moving() -> None:
    while moving:
        moving.pop()()


class _Results(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        stop_moving()
        super().print(*objects, **options)


results = _Results(markup=False, highlight=False, emoji=False)
notices = Console(markup=False, highlight=False, emoji=False, stderr=True)


def can_animate() -> bool:
    return notices.is_terminal and not notices.is_dumb_terminal


def say(text: str) -> None:
    results.print(printable(text), soft_wrap=True)


def notify(text: str, style: str | None = None) -> None:
    notices.print(printable(text), style=style, soft_wrap=True)
