"""Writing a file whole or not at all."""

import itertools
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from emix_cli.errors import EmixError, UsageError
from emix_cli.status import doing

READERS_BLOCK_RENAMES = os.name == "nt"
TRIES_BEFORE_OVERWRITING, SECONDS_BETWEEN_TRIES = 40, 0.05


def _overwrite(path: Path, source: Path) -> None:
    with source.open("rb") as content, path.open("r+b") as file:
        shutil.copyfileobj(content, file)
        file.truncate()


def _put_in_place(partial: Path, path: Path) -> None:
    """Windows replaces no file that is open. Most readers soon close it, and most of the rest let it be written to."""
    for tries in itertools.count():
        try:
            partial.replace(path)
            return
        except PermissionError:
            if not (READERS_BLOCK_RENAMES and path.is_file() and os.access(path, os.W_OK)):
                raise
        if tries >= TRIES_BEFORE_OVERWRITING:
            with suppress(PermissionError):
                _overwrite(path, partial)
                return
        with doing(f"Waiting for another program to close {path}"):
            time.sleep(SECONDS_BETWEEN_TRIES)


@contextmanager
def writing_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Readers see the old file or the new one, whenever the process or the disk gives out."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _put_in_place(partial, path)
    except OSError as error:
        raise EmixError(f"can't write {path}: {error.strerror or error}") from None
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    with writing_atomically(path) as file:
        file.write(content)


def expanded(name: str) -> Path:
    """With a leading ~ as a shell reads it, which leaves that of an unknown user alone."""
    if "\0" in name:
        raise UsageError(f"the name {name!r} has a NUL character")
    return Path(os.path.expanduser(name))  # noqa: PTH111


def claim_new(path: Path, is_folder: bool = False) -> Path:
    """Makes `path`, or else a numbered name beside it, so that processes that start together never share one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stem, suffix = (path.name, "") if is_folder else (path.stem, path.suffix)
    for copy in itertools.count(2):
        with suppress(FileExistsError):
            path.mkdir() if is_folder else path.touch(exist_ok=False)
            break
        path = path.with_name(f"{stem}-{copy}{suffix}")
    return path
