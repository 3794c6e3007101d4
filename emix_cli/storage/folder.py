"""The run folder."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from emix_cli.base.errors import UsageError, command
from emix_cli.base.files import claim_new, scratch_beside, write_atomically
from emix_cli.base.outputs import is_made_by_emix, note_as_made
from emix_cli.base.pretrained import is_pretrained, pretrained_file
from emix_cli.base.validation import dump_yaml, read_yaml
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.migrations.folders import OLD_WARM_UP, has_no_list_of_links
from emix_cli.storage.migrations.records import upgraded_spec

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
        self.snapshot = path / "resume.pt"
        self.replay = path / "replay"
        self.opponent = path / "opponent.pt"
        self.code = path / "code"
        self.events = path / "tensorboard"
        self.wandb_run = path / "wandb.json"
        self.lock = path / ".lock"
        self.scores = path / "scores.json"
        # Of a run in a sweep
        self.summary = path / "summary.json"
        self.failure = path / "failure.txt"
        self.log = path / "log.txt"
        self.slurm_job = path / "slurm_job.txt"

    @property
    def has_default_name(self) -> bool:
        return self.path.resolve().parent == RUNS.resolve() and bool(re.search(r"-seed\d+-\d{8}-\d{6}", self.path.name))

    @property
    def holds_a_run(self) -> bool:
        return any(file.is_file() for file in (self.spec, self.snapshot, self.latest, self.best))

    def chunk(self, first: int, end: int, battle: int = 0) -> Path:
        return self.replay / f"{f'battle-{battle}-' if battle else ''}episodes-{first}-{end}.pt"

    @classmethod
    def claim(cls, spec: RunSpec, path: Path | None) -> tuple["RunFolder", list[Path]]:
        """A folder at `path`, or else under a new name in runs/; and the folders that were made for it."""
        made = [folder for folder in [path or RUNS, *(path or RUNS).parents] if not folder.exists()]
        try:
            if path is None:
                path = _claim_name(spec)
                made.insert(0, path)
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"can't make the run folder {error.filename}: {error.strerror}") from None
        return cls(path), made

    def teammate(self, number: int | str) -> Path:
        return self.path / f"teammate-{number}.pt"

    @property
    def teammates(self) -> list[Path]:
        return list(self.path.glob(self.teammate("[0-9]*").name))

    def discard(self, made: list[Path]) -> None:
        """Undo the start of a run that has no result yet. Only empty folders are removed."""
        with suppress(OSError):
            for file in self.spec, self.snapshot, self.starts, self.opponent, *self.teammates, self.lock:
                file.unlink(missing_ok=True)
            for folder in made:
                folder.rmdir()

    @contextmanager
    def locked(self, waits: bool = False) -> Iterator[None]:
        """The system lifts the lock when its holder ends, however it ends."""
        try:
            lock = FileLock(self.lock).acquire(timeout=-1 if waits else 0)
        except Timeout:
            raise UsageError(f"another process is writing to {self.path}") from None
        with lock:
            yield

    def refuse_occupied(self) -> None:
        """A new run never overwrites anything."""
        if os.path.lexists(self.spec):
            resume = command("train", "--resume", self.path)
            raise UsageError(f"{self.path} already holds a run; choose another --out, or continue it with: {resume}")
        for file in (
            self.metrics,
            self.latest,
            self.best,
            self.starts,
            self.curve,
            self.snapshot,
            self.replay,
            self.opponent,
            *self.teammates,
            self.code,
            self.events,
            self.wandb_run,
            self.summary,
            self.scores,
            self.path / OLD_WARM_UP,
        ):
            if os.path.lexists(file):
                raise UsageError(f"{self.path} already holds {file.name}; choose another --out")

    def read_spec(self) -> Layer:
        return upgraded_spec(read_yaml(self.spec))

    def write_spec(self, spec: RunSpec) -> None:
        write_atomically(self.spec, dump_yaml(spec.flat()))

    def write_starts(self, starts: list[Row]) -> None:
        write_atomically(self.starts, json.dumps(starts, indent=2).encode())

    def write_metrics(self, rows: list[Row]) -> None:
        write_atomically(self.metrics, "".join(json.dumps(row, allow_nan=False) + "\n" for row in rows).encode())


def _claim_name(spec: RunSpec) -> Path:
    task, algo = (re.sub(r"[^\w.-]+", "_", name).strip("._-")[:40] for name in (spec.task.name, spec.algo))
    name = f"{task or 'task'}-{algo}-seed{spec.seed}-{datetime.now():%Y%m%d-%H%M%S}"
    return claim_new(RUNS / name, is_folder=True)


def find_checkpoint(path: Path) -> Path:
    """The file itself, or a run folder's latest checkpoint."""
    if is_pretrained(path):
        return pretrained_file(path)
    file = path / LATEST if path.is_dir() else path
    if not file.is_file():
        gone = f", which points at {file.readlink()}" if file.is_symlink() else ""
        if RunFolder(file.parent).snapshot.is_file() and file.name == LATEST:
            gone = f"; {command('train', '--resume', file.parent)} restores it"
        raise UsageError(f"there is no checkpoint at {file}{gone}")
    return file


def _is_our_link(link: Path) -> bool:
    if link.is_symlink() and has_no_list_of_links(link):
        return (target := link.readlink()).name == LATEST and RunFolder(target.parent).has_default_name
    return link.is_symlink() and is_made_by_emix(link)


def link_latest(folder: RunFolder, force: bool = False) -> bool:
    """Point ./ckpt.pt at the run's checkpoint. False where that name is the user's, or links can't be made."""
    link = Path(LATEST)
    if os.path.lexists(link) and not (_is_our_link(link) or (force and link.is_symlink())):
        return False
    try:
        with scratch_beside(link) as partial:
            partial.symlink_to(folder.latest)
            # Noted first, so that a run which ends at the same moment knows the link for ours.
            note_as_made(partial)
            # A file that has appeared since the check makes a new link fail, where a rename would replace it.
            partial.replace(link) if link.is_symlink() else link.symlink_to(folder.latest)
    except OSError:
        return False
    return True
