"""Writing where the user says, without replacing what is theirs.

Each folder that emix writes such files to gets a list of their digests. A file that is on the list is as emix made it,
so it can be made again. One that was edited since is the user's.
"""

import hashlib
import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from emix_cli.base.errors import UsageError
from emix_cli.base.files import claiming, writing_atomically

LIST_NAME = ".emix-made"


def _entry(path: Path) -> str:
    if path.is_symlink():
        return "link " + hashlib.sha256(bytes(path.readlink())).hexdigest()
    with path.open("rb") as file:
        return "file " + hashlib.file_digest(file, "sha256").hexdigest()


def entries_beside(path: Path) -> list[str]:
    with suppress(OSError):
        return path.with_name(LIST_NAME).read_text("ascii", "replace").splitlines()
    return []


def is_made_by_emix(path: Path) -> bool:
    return (path.is_symlink() or path.is_file()) and _entry(path) in entries_beside(path)


def note_as_made(path: Path) -> None:
    """Lines are only ever added, so that commands which run at once lose none."""
    if not is_made_by_emix(path) and not path.with_name(LIST_NAME).is_symlink():
        with path.with_name(LIST_NAME).open("a", encoding="ascii") as file:
            file.write(_entry(path) + "\n")


class Output:
    """A file that a command is to write. Making one refuses a bad path before the work that would fill it.

    No other command can have the path until this one has written it, or has let go of the `Output`.
    One that `is_precious`, as weights or a dataset are, is never replaced without `force`, even if emix made it.
    """

    def __init__(self, path: Path, force: bool, *inputs: Path, is_precious: bool = False) -> None:
        self.path, self._force, self._is_precious = path, force, is_precious
        if path.is_dir():
            raise UsageError(f"{path} is a folder; name a file to write")
        if not path.parent.is_dir():
            raise UsageError(f"can't write {path}: there is no folder {path.parent}")
        if any(path.resolve() == source.resolve() for source in inputs):
            raise UsageError(f"{path} is also the input; name another file to write")
        with ExitStack() as claim:
            claim.enter_context(claiming(path))
            self._refuse_to_replace()
            self._replaces = force or os.path.lexists(path)
            self._release = weakref.finalize(self, claim.pop_all().close)

    def _refuse_to_replace(self) -> None:
        if self._force or not os.path.lexists(self.path):
            return
        if self._is_precious or not is_made_by_emix(self.path):
            why = "" if self._is_precious else ", and emix didn't make it or it was edited since"
            raise UsageError(f"{self.path} already exists{why}; choose another name, or replace it with --force")

    @contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        try:
            with writing_atomically(self.path, self._replaces) as file:
                yield file
                # The work may have taken hours, in which another program may have written a file of that name.
                self._refuse_to_replace()
                if not self._is_precious:
                    # Noted first, so that no stop or full disk leaves a file that emix takes for the user's.
                    file.flush()
                    note_as_made(Path(file.name))
        finally:
            self._release()

    def write(self, content: bytes | memoryview) -> None:
        with self.writing() as file:
            file.write(content)
