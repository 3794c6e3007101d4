"""Turning every signal that would end the process into an exception, so that a command can save and tidy first."""

import _thread
import inspect
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_OTHER_ENDINGS = "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGBREAK"
SECONDS_BETWEEN_TRIES = 0.05


class Stopped(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number


def imports_under_way(frame: FrameType | None) -> int:
    """An exception in the middle of one can come out as an ImportError, or crash a C extension."""
    return sum(each.f_code.co_name == "_find_and_load" for each, _ in traceback.walk_stack(frame))


def _is_stopping() -> bool:
    """Whether the code that runs now is saving or tidying after a stop."""
    error = sys.exception()
    while error and not isinstance(error, Stopped):
        error = error.__context__
    return error is not None


def _endings() -> list[int]:
    """A signal that is ignored, as under nohup, or that has someone else's handler, is left alone."""
    others = [getattr(signal, name) for name in _OTHER_ENDINGS if hasattr(signal, name)]
    handlers = {number: signal.getsignal(number) for number in others}
    free = [
        n for n, h in handlers.items() if h == signal.SIG_DFL or isinstance(getattr(h, "__self__", None), StopRequests)
    ]
    return [signal.SIGINT, signal.SIGTERM, *free]


class StopRequests:
    """A signal stops the run at once, unless it is inside `held()`."""

    def __init__(self) -> None:
        self._requested: int | None = None
        self._holding = self._is_listening = False
        self._imports_at_start = 0

    def _handle(self, signal_number: int, frame: FrameType | None) -> None:
        if self._requested is None:
            self._requested = signal_number
            # The locks of `threading` may be held by the code that this handler has interrupted.
            _thread.start_new_thread(self._insist, ())
        if self._holding or _is_stopping():
            return
        if imports_under_way(frame) > self._imports_at_start:
            self.during_an_import(self._requested)
        else:
            self.check()

    def during_an_import(self, signal_number: int) -> None:
        """The stop waits for the import to end."""

    def _insist(self) -> None:
        """A finaliser or a callback from C swallows exceptions, so the stop is asked for until it has happened."""
        time.sleep(SECONDS_BETWEEN_TRIES)
        while self._is_listening:
            _thread.interrupt_main(signal.SIGTERM)
            time.sleep(SECONDS_BETWEEN_TRIES)

    def check(self) -> None:
        if self._requested is not None:
            raise Stopped(self._requested)

    @contextmanager
    def listening(self) -> Iterator[None]:
        numbers = _endings() if threading.current_thread() is threading.main_thread() else []
        self._imports_at_start, self._is_listening = imports_under_way(inspect.currentframe()), True
        before = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield
        finally:
            self._is_listening = False
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def held(self) -> Iterator[None]:
        """For writes that belong together."""
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        self.check()
