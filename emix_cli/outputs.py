"""Writing where the user says, without replacing what is theirs.

Each folder that emix writes such files to gets a list of their digests. A file that is on the list is as emix made it,
so it can be made again. One that was edited since is the user's.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from emix_cli.errors import UsageError
from emix_cli.files import write_atomically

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
    """A file that a command is to write. Making one refuses a bad path before the work that would fill it."""

    def __init__(self, path: Path, force: bool, *inputs: Path, holds_weights: bool = False) -> None:
        self.path, self._force, self._holds_weights = path, force, holds_weights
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
        if self._holds_weights or not is_made_by_emix(self.path):
            why = "" if self._holds_weights else ", and emix didn't make it or it was edited since"
            raise UsageError(f"{self.path} already exists{why}; choose another name, or replace it with --force")

    def write(self, content: bytes | memoryview) -> None:
        # The work may have taken hours, in which a file of that name may have appeared.
        self._refuse_to_replace()
        write_atomically(self.path, content)
        if not self._holds_weights:
            note_as_made(self.path)
