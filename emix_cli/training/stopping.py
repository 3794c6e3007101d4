"""Turning every signal that would end the process into an exception, so that a run can save first."""

import _thread
import inspect
import signal
import threading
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
        self._requested = self._requested or signal_number
        if self._holding:
            return
        if imports_under_way(frame) > self._imports_at_start:
            threading.Timer(SECONDS_BETWEEN_TRIES, self._try_again).start()
        else:
            self.check()

    def _try_again(self) -> None:
        if self._is_listening:
            _thread.interrupt_main(signal.SIGTERM)

    def check(self) -> None:
        """A callback from C swallows exceptions, so the loop asks again."""
        if self._requested is not None:
            # Later signals must not cut short the saving that follows.
            self._holding = True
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
