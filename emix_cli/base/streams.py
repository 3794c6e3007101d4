"""Standard output and error that outlive their reader, such as a closed pipe or terminal, and carry no secret."""

import errno
import io
import os
import sys
from collections.abc import Callable
from typing import Any, TextIO

from emix_cli.base.redaction import redacted

# Windows gives the last for a closed pipe.
_READER_IS_GONE = errno.EPIPE, errno.EIO, errno.EINVAL


class _Outliving:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _attempt(self, call: Callable[..., object], *arguments: str) -> None:
        try:
            call(*arguments)
        except OSError as error:
            if error.errno not in _READER_IS_GONE:
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, redacted(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)


def outlive_readers() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # A pipe on Windows would get a code page that lacks most of what tables are drawn with.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.stdout, sys.stderr = (stream and _Outliving(stream) for stream in (sys.stdout, sys.stderr))
