"""Sharing compiled work among threads. No result may depend on how many there are."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Generic, TypeVar

Part = TypeVar("Part")

_helpers = 0


def set_helpers(count: int) -> None:
    """How many threads work beside the caller's."""
    global _helpers
    if _helpers:
        _pool(_helpers, os.getpid()).free()
    _helpers = count


def helpers() -> int:
    return _helpers


class _Pool(ThreadPoolExecutor):
    def __init__(self, size: int) -> None:
        super().__init__(size, "emix")
        self.standing_by: list[Future[None]] = []
        self.dismiss: Callable[[], None] = lambda: None

    def free(self) -> None:
        self.dismiss()
        self.standing_by = []


@cache
def _pool(size: int, process: int) -> _Pool:
    """A forked child has none of its parent's threads, so it needs a pool of its own."""
    return _Pool(size)


def stand_by(begin_shift: Callable[[], tuple[Callable[[], None], Callable[[], None]]]) -> None:
    """Keep the helpers at one task until there is `Work`. `begin_shift` gives that task, and what ends it."""
    pool = _pool(_helpers, os.getpid()) if _helpers else None
    if pool and len(busy := [offer for offer in pool.standing_by if not offer.done()]) < _helpers:
        task, pool.dismiss = begin_shift()
        pool.standing_by = busy + [pool.submit(task) for _ in range(_helpers - len(busy))]


class Work(Generic[Part]):
    """`do(part)` for each part. Free helpers start at once, and `finish` does whatever they have not taken."""

    def __init__(self, do: Callable[[Part], object], parts: Sequence[Part], most_helpers: int | None = None) -> None:
        self._do, self._parts = do, iter(parts)
        asked = min(_helpers, len(parts) if most_helpers is None else most_helpers)
        self._offers: list[Future[None]] = []
        if asked > 0:
            pool = _pool(_helpers, os.getpid())
            pool.free()
            self._offers = [pool.submit(self._take_parts) for _ in range(asked)]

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


def even_share(count: int) -> int:
    """The most that one thread takes when all share `count` things."""
    return -(-count // (_helpers + 1))
