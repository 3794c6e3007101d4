"""Sharing compiled work among threads. How work is cut into parts never depends on how many there are."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Generic, TypeVar

Part = TypeVar("Part")

_helpers = 0


def set_helpers(count: int) -> None:
    """How many threads work beside the caller's."""
    global _helpers
    _helpers = count


def helpers() -> int:
    return _helpers


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads, so it needs a pool of its own."""
    return ThreadPoolExecutor(size, "emix")


class Work(Generic[Part]):
    """`do(part)` for each part. Free helpers start at once, and `finish` does whatever they have not taken."""

    def __init__(self, do: Callable[[Part], object], parts: Sequence[Part], most_helpers: int | None = None) -> None:
        self._do, self._parts = do, iter(parts)
        asked = min(_helpers, len(parts) if most_helpers is None else most_helpers)
        self._offers = [_pool(_helpers, os.getpid()).submit(self._take_parts) for _ in range(asked)]

    def _take_parts(self) -> None:
        for part in self._parts:
            self._do(part)

    def finish(self) -> None:
        try:
            self._take_parts()
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Drop the parts that nobody has taken, and wait for the others."""
        for _ in self._parts:
            pass
        for offer in self._offers:
            if not offer.cancel():
                offer.result()


def share(do: Callable[[Part], object], parts: Sequence[Part]) -> None:
    """Do every part now. List the longest first."""
    if _helpers and len(parts) > 1:
        Work(do, parts, len(parts) - 1).finish()
    else:
        for part in parts:
            do(part)


def spans(count: int, size: int) -> list[tuple[int, int]]:
    """The first and the end of each run of `size` within `count`."""
    return [(first, min(first + size, count)) for first in range(0, count, size)]
