"""The `emix` command's process. It takes charge of signals before anything slow is imported."""

import contextlib
import os
import signal
import socket
import sys
import threading
import time

from emix_cli.base.files import remove_unfinished
from emix_cli.base.streams import outlive_readers
from emix_cli.training.stopping import Stopped, StopRequests

# A wrapper such as `timeout` passes one Ctrl-C on twice.
LEAST_SECONDS_BETWEEN_TWO = 0.05
SHOW_CURSOR = b"\x1b[?25h\n"


def _quit_now(signal_number: int, words: bytes = b"") -> None:
    remove_unfinished()
    with contextlib.suppress(OSError):
        os.write(2, SHOW_CURSOR * os.isatty(2) + words)
    os._exit(128 + signal_number)


class _CommandStops(StopRequests):
    def during_an_import(self, signal_number: int) -> None:
        """Outside a run there is nothing to save, and an import may take seconds."""
        _quit_now(signal_number)


def _tell_unless_a_stop(swallowed: "sys.UnraisableHookArgs") -> None:
    """A stop that was swallowed is raised again, so it is no news."""
    if not isinstance(swallowed.exc_value, Stopped):
        sys.__unraisablehook__(swallowed)


def _quit_on_second_interrupt(signals: socket.socket, _kept_open: socket.socket) -> None:
    """In a thread, since Python's handlers wait while compiled code runs. Files are written whole, so this is safe."""
    first = None
    while number := signals.recv(1):
        if number[0] == signal.SIGINT:
            first = first or time.monotonic()
            if time.monotonic() - first > LEAST_SECONDS_BETWEEN_TWO:
                _quit_now(signal.SIGINT, b"Stopped at once. What was saved earlier stays.\n")


def main() -> None:
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    threading.Thread(target=_quit_on_second_interrupt, args=(reader, writer), daemon=True).start()
    outlive_readers()
    sys.unraisablehook, stops = _tell_unless_a_stop, _CommandStops()
    try:
        with stops.listening():
            try:
                from emix_cli.cli import app

                status = app.run(sys.argv[1:])
            finally:
                # A library may have turned the stop into an error or a status of its own.
                stops.check()
    except Stopped as stop:
        status = 128 + stop.signal_number
    sys.exit(status)


if __name__ == "__main__":
    main()
