"""How a run's time divides between its phases."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """It times the main thread, so play that goes on beside the updates counts only while they wait for it."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._phases: list[str] = []
        self._since = 0.0

    def _charge(self) -> None:
        since, self._since = self._since, time.perf_counter()
        if self._phases:
            self.seconds[self._phases[-1]] += self._since - since

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """A phase within another takes its time away from the outer one."""
        self._charge()
        self._phases.append(phase)
        try:
            yield
        finally:
            self._charge()
            self._phases.pop()

    def shares(self) -> dict[str, float]:
        total = sum(self.seconds.values())
        return {phase: seconds / total for phase, seconds in self.seconds.items() if total}
