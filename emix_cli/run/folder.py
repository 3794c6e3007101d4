"""The run folder."""

import itertools
import json
import os
import re
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from emix_cli.errors import UsageError
from emix_cli.files import write_atomically
from emix_cli.run.spec import RunSpec

RUNS = Path("runs")
LATEST = "ckpt.pt"

Row = dict[str, Any]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.spec = path / "spec.yaml"
        self.metrics = path / "metrics.jsonl"
        self.latest = path / LATEST
        self.best = path / "best.pt"
        self.starts = path / "provenance.json"
        self.curve = path / "curve.png"

    @classmethod
    def create(cls, spec: RunSpec, path: Path | None) -> "RunFolder":
        """At `path`, or else under a new name in runs/."""
        try:
            if path is None:
                path = _claim_name(spec)
            else:
                refuse_occupied(path)
                path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"can't make the run folder {error.filename}: {error.strerror}") from None
        folder = cls(path)
        folder.write_spec(spec)
        return folder

    def write_spec(self, spec: RunSpec) -> None:
        write_atomically(self.spec, yaml.safe_dump(spec.flat(), sort_keys=False, allow_unicode=True).encode())

    def note_start(self, description: Row) -> None:
        earlier = json.loads(self.starts.read_bytes()) if self.starts.exists() else []
        write_atomically(self.starts, json.dumps([*earlier, description], indent=2).encode())

    def write_metrics(self, rows: list[Row]) -> None:
        write_atomically(self.metrics, "".join(json.dumps(row, allow_nan=False) + "\n" for row in rows).encode())


def refuse_occupied(path: Path) -> None:
    """A run never overwrites anything."""
    folder = RunFolder(path)
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is a file; --out names a folder")
    for file in folder.spec, folder.metrics, folder.latest, folder.best, folder.starts, folder.curve:
        if os.path.lexists(file):
            raise UsageError(f"{path} already holds {file.name}; choose another --out")


def _claim_name(spec: RunSpec) -> Path:
    task = re.sub(r"[^\w.-]+", "_", spec.task.name).strip("._-")[:40] or "task"
    name = f"{task}-{spec.algo}-seed{spec.seed}-{datetime.now():%Y%m%d-%H%M%S}"
    RUNS.mkdir(exist_ok=True)
    for copy in itertools.count(1):
        path = RUNS / (name if copy == 1 else f"{name}-{copy}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return path


def find_checkpoint(path: Path) -> Path:
    """The file itself, or a run folder's latest checkpoint."""
    file = path / LATEST if path.is_dir() else path
    if not file.is_file():
        gone = f", which points at {file.readlink()}" if file.is_symlink() else ""
        raise UsageError(f"there is no checkpoint at {file}{gone}")
    return file


def link_latest(folder: RunFolder) -> bool:
    """Point ./ckpt.pt at the run's checkpoint. False where a real file has that name, or links can't be made."""
    link, partial = Path(LATEST), Path(f".{LATEST}.{os.getpid()}")
    if link.exists() and not link.is_symlink():
        return False
    try:
        partial.symlink_to(folder.latest)
        partial.replace(link)
    except OSError:
        return False
    return True
