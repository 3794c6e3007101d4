"""Writing a file whole or not at all."""

import os
from pathlib import Path

from emix_cli.errors import EmixError, UsageError


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Readers see the old file or the new one, whenever the process or the disk gives out."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise EmixError(f"can't write {path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


def expanded(name: str) -> Path:
    """With a leading ~ as a shell reads it, which leaves that of an unknown user alone."""
    if "\0" in name:
        raise UsageError(f"the name {name!r} has a NUL character")
    return Path(os.path.expanduser(name))  # noqa: PTH111
