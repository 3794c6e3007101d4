"""Writing a report's folder, and clearing away what an earlier report left there."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from emix_cli.base.errors import UsageError
from emix_cli.base.files import claiming
from emix_cli.base.outputs import Output, is_made_by_emix

# Other commands may write to the same folder, so a report lists which of emix's files are its own.
LIST_NAME = ".emix-report"


def _entry(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()} {name}"


def _earlier_files(out: Path) -> dict[str, str]:
    """The entries of those that are still as a report wrote them, by name."""
    listed = (out / LIST_NAME).read_text("ascii", "replace").splitlines() if (out / LIST_NAME).is_file() else []
    present = {path.relative_to(out).as_posix() for path in (*out.iterdir(), *(out / "figures").iterdir())}
    names = present & {line.partition(" ")[2] for line in listed}
    entries = {name: _entry(name, (out / name).read_bytes()) for name in names if is_made_by_emix(out / name)}
    return {name: entry for name, entry in entries.items() if entry in listed}


@contextmanager
def claiming_for_a_report(out: Path) -> Iterator[None]:
    """Scoring may take hours, so a second report for the folder is refused first. No empty folder is left."""
    made = [folder for folder in (out, *out.parents) if not folder.exists()]
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"can't make the report's folder {out}: {error.strerror}") from None
    try:
        with claiming(out / "report"):
            yield
    finally:
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


def replace_report(out: Path, files: dict[str, bytes], force: bool) -> None:
    # Every name is checked before anything is changed, so a refusal leaves no half of a report.
    outputs, own_list = {name: Output(out / name, force) for name in files}, Output(out / LIST_NAME, force=True)
    earlier = _earlier_files(out)
    for name in earlier.keys() - files.keys():
        (out / name).unlink(missing_ok=True)
        del earlier[name]
    # The list comes first and has both versions, so that it is still true if the writing is cut short.
    entries = {*earlier.values(), *(_entry(name, content) for name, content in files.items())}
    own_list.write("\n".join(sorted(entries)).encode())
    for name, content in files.items():
        outputs[name].write(content)
