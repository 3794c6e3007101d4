"""Seeing a sweep's runs through, whoever launches them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from emix_cli.errors import UsageError
from emix_cli.run.folder import Row, RunFolder
from emix_cli.run.launch import OPERATIONAL_KEYS, refuse_missing_extra
from emix_cli.run.spec import RunSpec
from emix_cli.study.grid import PlannedRun
from emix_cli.study.job import Job
from emix_cli.study.summary import Summary, decisive_settings, default_episodes, read_spec, read_tests, stored_summary


class Status(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


@dataclass
class Run:
    spec: RunSpec
    folder: RunFolder
    name: str
    status: Status = Status.WAITING
    summary: Summary | None = None
    tests: list[Row] = field(default_factory=list)
    cause: str = ""  # of a failure

    def job(self, episodes: int | None, **changes: object) -> Job:
        """Naming the environment again vouches for it: it came from the user's own grid."""
        own = {key: getattr(self.spec, key) for key in (*OPERATIONAL_KEYS, "env")}
        return Job(str(self.folder.path.resolve()), own | changes, episodes or default_episodes(self.spec))

    def note_end(self, how: str) -> None:
        self.summary, self.tests = stored_summary(self.folder), read_tests(self.folder)
        self.status = Status.DONE if self.summary else Status.FAILED
        if not self.summary:
            self.cause = self.folder.failure.read_text("utf-8") if self.folder.failure.exists() else how


class Launcher(Protocol):
    def check(self, runs: list[Run]) -> None:
        """Refuse what could not run there."""

    def advance(self, runs: list[Run]) -> float:
        """Start what can start, and bring each status up to date. Returns the seconds to wait before the next call."""

    def close(self) -> None: ...


def survey(planned: list[PlannedRun], out: Path | None) -> list[Run]:
    """What is there already. This writes nothing."""
    runs = [Run(spec, RunFolder((out or Path()) / place), place.as_posix()) for spec, place in planned]
    for run in runs:
        refuse_missing_extra(run.spec)
    for run in runs if out else []:
        run.summary = stored_summary(run.folder)
        if run.summary or run.folder.spec.exists():
            stored = RunSpec.from_flat(run.summary.spec) if run.summary else read_spec(run.folder)
            ours, theirs = decisive_settings(run.spec), decisive_settings(stored)
            if differing := [key for key in ours | theirs if ours.get(key) != theirs.get(key)]:
                raise UsageError(f"{run.folder.path} holds a run with another {differing[0]}; choose another --out")
            run.tests = read_tests(run.folder)
        else:
            run.folder.refuse_occupied()
        run.status = Status.DONE if run.summary else Status.WAITING
    return runs


@contextmanager
def _prepared(runs: list[Run], out: Path) -> Iterator[None]:
    """Every run gets its folder and spec now, so that a report knows what is missing."""
    root, _ = RunFolder.claim(runs[0].spec, out)
    with root.locked():
        for run in runs:
            RunFolder.claim(run.spec, run.folder.path)
            run.folder.failure.unlink(missing_ok=True)
            if not run.folder.spec.exists():
                run.folder.write_spec(run.spec)
        yield


def run_sweep(runs: list[Run], out: Path, launcher: Launcher, observer: Callable[[], None]) -> None:
    """Until every run is done or has failed."""
    unfinished = [run for run in runs if run.status != Status.DONE]
    if not unfinished:
        return
    launcher.check(unfinished)
    with _prepared(unfinished, out):
        try:
            while unfinished:
                pause = launcher.advance(unfinished)
                unfinished = [run for run in unfinished if run.status in (Status.WAITING, Status.RUNNING)]
                for run in unfinished:
                    if run.status == Status.RUNNING:
                        run.tests = read_tests(run.folder)
                observer()
                time.sleep(pause if unfinished else 0)
        finally:
            launcher.close()
