"""A run's spec, tests and starts. The snapshot holds a checksummed copy of each, which outranks the text files."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from emix_cli.base.errors import DamagedFile, UsageError
from emix_cli.spec.presets import Layer
from emix_cli.storage.checksums import read_json
from emix_cli.storage.folder import Row, RunFolder
from emix_cli.storage.migrations.records import upgraded_snapshot, upgraded_start

if TYPE_CHECKING:
    from pathlib import Path

    from emix_cli.storage.checkpoint import Checkpoint


class History(NamedTuple):
    spec: Layer
    tests: list[Row]
    starts: list[Row]

    @property
    def trained_on(self) -> str:
        """The back end's version; or all of them, for a run that was resumed on another."""
        return " then ".join(dict.fromkeys(start["backend_version"] for start in self.starts))

    @property
    def processor(self) -> str | None:
        """Likewise. Another processor rounds differently, and so makes another run of the same seed."""
        names = (start["hardware"].get("processor") for start in self.starts if isinstance(start.get("hardware"), dict))
        return " then ".join(dict.fromkeys(name for name in names if isinstance(name, str))) or None


def read_tests(folder: RunFolder) -> list[Row]:
    tests: list[Row] = read_json(folder.metrics, by_line=True) if folder.metrics.exists() else []
    kinds = {"step": int, "mean_return": int | float, "win_rate": int | float | None}
    if not all(isinstance(t, dict) and all(isinstance(t.get(k, ""), kinds[k]) for k in kinds) for t in tests):
        raise DamagedFile(f"{folder.metrics} is damaged: a line lacks its step or its scores")
    return tests


def read_starts(folder: RunFolder) -> list[Row]:
    starts: list[Row] = read_json(folder.starts) if folder.starts.exists() else []
    if not (
        isinstance(starts, list)
        and all(isinstance(s, dict) and isinstance(s.get("backend_version"), str) for s in starts)
    ):
        raise DamagedFile(f"{folder.starts} is damaged: it names no version of the back end")
    return list(map(upgraded_start, starts))


def sound_snapshot(folder: RunFolder) -> dict[str, Any]:
    """Empty where it is missing or damaged. It may lack the spec."""
    if folder.snapshot.exists():
        from emix_cli.storage.torch_files import load_torch_file

        with suppress(UsageError):
            if isinstance(content := load_torch_file(folder.snapshot, "a snapshot"), dict):
                return upgraded_snapshot(content)
    return {}


def sound_checkpoint(path: "Path") -> "Checkpoint | None":
    """None where it is missing or damaged."""
    from emix_cli.storage.checkpoint import load_checkpoint

    with suppress(DamagedFile):
        return load_checkpoint(path) if path.exists() else None
    return None


def stored_spec(folder: RunFolder) -> Layer:
    spec: Layer = sound_snapshot(folder).get("spec") or folder.read_spec()
    return spec


def read_history(folder: RunFolder) -> History:
    """The text files are ahead of the snapshot while a run is unfinished."""
    kept = sound_snapshot(folder)
    if (
        "spec" in kept
        and kept["tests"]
        and kept["tests"][-1]["step"] >= kept["spec"]["steps"] + kept["spec"].get("updates", 0)
    ):
        return History(kept["spec"], kept["tests"], kept["starts"])
    return History(kept.get("spec") or folder.read_spec(), read_tests(folder), read_starts(folder))
