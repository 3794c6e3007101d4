"""The `emix` command's process. It takes charge of Ctrl-C before anything slow is imported."""

import contextlib
import os
import signal
import socket
import sys
import threading
import time
from types import FrameType

from emix_cli.streams import outlive_readers
from emix_cli.training.stopping import imports_under_way

INTERRUPTED = 128 + signal.SIGINT
# A wrapper such as `timeout` passes one Ctrl-C on twice.
LEAST_SECONDS_BETWEEN_TWO = 0.05
SHOW_CURSOR = b"\x1b[?25h\n"


def _quit_now(words: bytes = b"") -> None:
    with contextlib.suppress(OSError):
        os.write(2, SHOW_CURSOR * os.isatty(2) + words)
    os._exit(INTERRUPTED)


def _interrupt(_: int, frame: FrameType | None) -> None:
    if imports_under_way(frame):
        _quit_now()
    raise KeyboardInterrupt


def _quit_on_second_interrupt(signals: socket.socket, _kept_open: socket.socket) -> None:
    """In a thread, since Python's handlers wait while compiled code runs. Files are written whole, so this is safe."""
    first = None
    while number := signals.recv(1):
        if number[0] == signal.SIGINT:
            first = first or time.monotonic()
            if time.monotonic() - first > LEAST_SECONDS_BETWEEN_TWO:
                _quit_now(b"Stopped at once. What was saved earlier stays.\n")


def main() -> None:
    signal.signal(signal.SIGINT, _interrupt)
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    threading.Thread(target=_quit_on_second_interrupt, args=(reader, writer), daemon=True).start()
    outlive_readers()
    try:
        from emix_cli.cli import app

        sys.exit(app.run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
