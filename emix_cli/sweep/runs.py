"""Seeing a sweep's runs through, whoever launches them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from emix_cli.base.errors import DamagedFile
from emix_cli.base.status import doing, note
from emix_cli.envs.team_names import OTHERS
from emix_cli.evaluation.summaries import default_episodes
from emix_cli.spec.origin import OPERATIONAL_KEYS
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import Row, RunFolder
from emix_cli.storage.history import read_tests
from emix_cli.storage.summary import Summary
from emix_cli.sweep.grid import PlannedRun
from emix_cli.sweep.job import Job
from emix_cli.sweep.stored_runs import StoredRuns, sound_summary
from emix_cli.training.launch import refuse_what_cannot_start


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
    outdated: Summary | None = None  # in its folder, but of other episodes
    tests: list[Row] = field(default_factory=list)
    cause: str = ""  # of a failure
    is_beside_another: bool = False  # its usual folder holds runs of another recipe

    def job(self, episodes: int | None, **changes: object) -> Job:
        """Naming the run's code again vouches for it: it came from the user's own grid."""
        own = (
            {key: getattr(self.spec, key) for key in (*OPERATIONAL_KEYS, "algo", "env", *OTHERS)}
            | {"steps": self.spec.learner.steps, "updates": self.spec.updates}
            | self.spec.own_code
        )
        return Job(str(self.folder.path.resolve()), own | changes, episodes or default_episodes(self.spec.backend))

    def read_progress(self) -> None:
        """Only for show. The run's own job mends a damaged file."""
        with suppress(DamagedFile):
            self.tests = read_tests(self.folder)

    def note_end(self, how: str) -> None:
        self.read_progress()
        summary, has_failed = sound_summary(self.folder), self.folder.failure.exists()
        self.summary = None if has_failed or summary == self.outdated else summary
        self.status = Status.DONE if self.summary else Status.FAILED
        if not self.summary:
            self.cause = self.folder.failure.read_text("utf-8", "replace") if has_failed else how


class Launcher(Protocol):
    def check(self, runs: list[Run]) -> None:
        """Refuse what could not run there."""

    def advance(self, runs: list[Run]) -> float:
        """Start what can start, and bring each status up to date. Returns the seconds to wait before the next call."""

    def close(self) -> None: ...


def survey(planned: list[PlannedRun], out: Path | StoredRuns | None, episodes: int | None = None) -> list[Run]:
    """What is there already. A run that was scored on other `episodes` is to be scored again. This writes nothing."""
    for spec, _ in planned:
        refuse_what_cannot_start(spec)
    if out is None:
        return [Run(spec, RunFolder(place), place.as_posix()) for spec, place in planned]
    runs, stored_runs = [], out if isinstance(out, StoredRuns) else StoredRuns(out)
    for spec, wanted in planned:
        place, is_beside_another = stored_runs.place_for(spec, wanted)
        run = Run(spec, RunFolder(stored_runs.out / place), place.as_posix(), is_beside_another=is_beside_another)
        folder, run.summary = run.folder, sound_summary(run.folder)
        if not any(file.exists() for file in (folder.summary, folder.spec, folder.snapshot)):
            folder.refuse_occupied()
        if run.summary and episodes not in (None, run.summary.last.episodes):
            if folder.holds_a_run:
                run.outdated, run.summary = run.summary, None
            else:
                note("some runs have only their summaries, and keep the scores in them, whatever --episodes says.")
        run.read_progress()
        run.status = Status.DONE if run.summary else Status.WAITING
        runs.append(run)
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
    with doing("Checking the runs"):
        launcher.check(unfinished)
    with _prepared(unfinished, out):
        try:
            while unfinished:
                pause = launcher.advance(unfinished)
                unfinished = [run for run in unfinished if run.status in (Status.WAITING, Status.RUNNING)]
                for run in unfinished:
                    if run.status == Status.RUNNING:
                        run.read_progress()
                observer()
                time.sleep(pause if unfinished else 0)
        finally:
            launcher.close()
