"""Stopping on Ctrl-C or SIGTERM at a point from which a run can resume."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Stopped(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number


class StopRequests:
    """A signal stops the run at once, unless it is inside `held()`."""

    def __init__(self) -> None:
        self._requested: int | None = None
        self._holding = False

    def _handle(self, signal_number: int, _: FrameType | None) -> None:
        self._requested = signal_number
        self._stop_if_requested()

    def _stop_if_requested(self) -> None:
        if self._requested is not None and not self._holding:
            # Later signals must not cut short the saving that follows.
            self._holding = True
            raise Stopped(self._requested)

    @contextmanager
    def listening(self) -> Iterator[None]:
        numbers = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
        before = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def held(self) -> Iterator[None]:
        """For changes to the run's state, which must happen whole."""
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        self._stop_if_requested()
