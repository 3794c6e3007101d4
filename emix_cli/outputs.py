"""Writing where the user says, without replacing what is theirs.

Each folder that emix writes such files to gets a list of their digests. A file that is on the list is as emix made it,
so it can be made again. One that was edited since is the user's.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from emix_cli.errors import UsageError
from emix_cli.files import writing_atomically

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
        self._refuse_to_replace()

    def _refuse_to_replace(self) -> None:
        if self._force or not (self.path.exists() or self.path.is_symlink()):
            return
        if self._is_precious or not is_made_by_emix(self.path):
            why = "" if self._is_precious else ", and emix didn't make it or it was edited since"
            raise UsageError(f"{self.path} already exists{why}; choose another name, or replace it with --force")

    @contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        with writing_atomically(self.path) as file:
            yield file
            # The work may have taken hours, in which a file of that name may have appeared.
            self._refuse_to_replace()
        if not self._is_precious:
            note_as_made(self.path)

    def write(self, content: bytes | memoryview) -> None:
        with self.writing() as file:
            file.write(content)
