"""Writing a file whole or not at all, and leaving nothing else behind."""

import itertools
import os
import platform
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.base.status import doing

READERS_BLOCK_RENAMES = os.name == "nt"
TRIES_BEFORE_OVERWRITING, SECONDS_BETWEEN_TRIES = 40, 0.05
LOCK, CLAIM, MACHINE = ".emix.lock", "claim", f"{zlib.crc32(os.fsencode(platform.node())):08x}"
# Whoever clears litter holds each lock for a moment.
SECONDS_TO_AWAIT_A_LOCK = 0.5

_held: set[Path] = set()


def _remove(lock: Path) -> None:
    """The lock stays for as long as its partial file does, since litter is found by its lock."""
    with suppress(OSError):
        lock.with_suffix(".partial").unlink(missing_ok=True)
        lock.unlink()


def remove_unfinished() -> None:
    """For a process that ends without unwinding."""
    for lock in list(_held):
        _remove(lock)


@contextmanager
def _holding(path: Path, is_ours: bool = True) -> Iterator[None]:
    """The system lifts a lock when its holder ends, however it ends. TimeoutError means that the holder lives."""
    from filelock import FileLock

    # filelock would make a folder that is missing.
    path.parent.stat()
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path, timeout=SECONDS_TO_AWAIT_A_LOCK * is_ours, thread_local=False))
        except NotImplementedError:
            # Some network file systems have no locks. There anyone may write, and any writer may be alive.
            if not is_ours:
                raise TimeoutError from None
        try:
            _held.add(path)
            yield
        finally:
            if READERS_BLOCK_RENAMES:
                # Windows removes no file that is open, which also keeps the next holder's lock safe.
                stack.close()
            _remove(path)
            _held.discard(path)


def _clear_litter(path: Path) -> None:
    """Of writers that were killed. Some clusters' locks hold on one machine only, so others' work is left alone."""
    for lock in set(path.parent.glob(f".*{LOCK}")) - _held:
        if lock.name.startswith(f".{path.name}.") or lock.name.endswith((MACHINE + LOCK, CLAIM + LOCK)):
            with suppress(OSError), _holding(lock, is_ours=False):
                pass


@contextmanager
def claiming(path: Path) -> Iterator[None]:
    """One command at a time may be at work on the file."""
    with ExitStack() as stack:
        try:
            stack.enter_context(_holding(path.absolute().with_name(f".{path.name}.{CLAIM}{LOCK}")))
        except TimeoutError:
            raise UsageError(f"another command is writing {path}; wait for it, or choose another name") from None
        except OSError as error:
            raise UsageError(f"can't write {path}: {error.strerror or error}") from None
        yield


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A name that no other writer has. Whatever is left under it is removed."""
    _clear_litter(path := path.absolute())
    with _holding(lock := path.with_name(f".{path.name[:50]}.{os.urandom(6).hex()}{MACHINE}{LOCK}")):
        yield lock.with_suffix(".partial")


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


def _put_where_nothing_is(partial: Path, path: Path) -> None:
    """Unlike a rename, a link fails if the name is taken. Not every file system has links."""
    try:
        path.hardlink_to(partial)
    except OSError:
        if os.path.lexists(path):
            raise UsageError(f"{path} appeared during the work, and was left alone") from None
        _put_in_place(partial, path)


@contextmanager
def writing_atomically(path: Path, replaces: bool = True) -> Iterator[IO[bytes]]:
    """Readers see the old file or one writer's whole new one, whenever the process or the disk gives out."""
    try:
        with scratch_beside(path) as partial:
            with partial.open("x+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            (_put_in_place if replaces else _put_where_nothing_is)(partial, path)
    except OSError as error:
        raise EmixError(f"can't write {path}: {error.strerror or error}") from None


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    with writing_atomically(path) as file:
        file.write(content)


def expanded(name: str) -> Path:
    """With a leading ~ as a shell reads it, which leaves that of an unknown user alone."""
    if "\0" in name:
        raise UsageError(f"the name {name!r} has a NUL character")
    return Path(os.path.expanduser(name))  # noqa: PTH111


def cache_folder(*parts: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "emix", *parts)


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
