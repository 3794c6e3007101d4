"""Keeping a run's folder in step with the run, and taking a run up from whatever the folder still has."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from emix_cli.base.errors import DamagedFile
from emix_cli.base.status import doing, note
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.storage.folder import Row, RunFolder
from emix_cli.storage.history import read_starts, read_tests, sound_checkpoint
from emix_cli.storage.made_from import keep_code
from emix_cli.storage.migrations.folders import where_it_trained
from emix_cli.storage.snapshot import Snapshots
from emix_cli.training.run import Run


def _is_best(row: Row, earlier: list[Row]) -> bool:
    """By win rate, or by return where nothing is won. Of equals, the later has had more training."""
    key = "win_rate" if any(test["win_rate"] for test in [row, *earlier]) else "mean_return"
    return all((row[key] or 0) >= (test[key] or 0) for test in earlier)


def _sound_rows(read: Callable[[RunFolder], list[Row]], folder: RunFolder) -> list[Row]:
    with suppress(DamagedFile):
        return read(folder)
    return []


def _fault(path: Path) -> str:
    return f"{path} is {'damaged' if path.exists() else 'missing'}"


class RunRecorder:
    def __init__(self, folder: RunFolder, run: Run) -> None:
        self.folder, self.run = folder, run
        self.snapshots = Snapshots(folder, run)
        self._latest_step = self._best_step = 0  # of the checkpoints in the folder

    def take_up(self) -> bool:
        """Returns whether there was any training to go on from."""
        folder, run, trained_in = self.folder, self.run, where_it_trained(self.folder.path)
        source = folder if trained_in == folder.path else RunFolder(trained_in)
        latest, best = sound_checkpoint(source.latest), sound_checkpoint(source.best)
        if source.snapshot.exists():
            with doing("Loading the snapshot"):
                if not (self.snapshots if source is folder else Snapshots(source, run)).restore():
                    self._note_break("lost stored episodes")
        elif source.latest.exists() and not latest:
            rest = f"goes on from {source.best.name}, at step {best.step:,}" if best else "starts again"
            raise DamagedFile(f"{_fault(source.latest)}, and there is no snapshot; delete it, and the run {rest}")
        elif (checkpoint := latest or best) and checkpoint.step:
            self._go_on_from(checkpoint, source, source.latest if latest else source.best)
        else:
            if folder.metrics.exists() and not checkpoint:
                note(f"{folder.path} has neither a snapshot nor a checkpoint, so the run starts again.")
            return False
        if source is not folder:
            # Those scores and checkpoints are of another battle, and stay where they are.
            run.tests, latest, best = [], None, None
        self._mend_starts()
        self._latest_step = latest.step if latest else self._replace_checkpoint(folder.latest)
        self._best_step = best.step if best else self._replace_checkpoint(folder.best)
        if not self._is_catching_up and run.tests:
            folder.write_metrics(run.tests)
        self.snapshots.mark()
        self.snapshots.save()
        return True

    def _go_on_from(self, checkpoint: Checkpoint, source: RunFolder, path: Path) -> None:
        tests = [test for test in _sound_rows(read_tests, source) if test["step"] <= checkpoint.step]
        self.run.go_on_from(checkpoint, tests)
        self._note_break("lost its snapshot")
        note(
            f"{_fault(source.snapshot)}, so the run goes on from {path.name}, at step {checkpoint.step:,}, "
            "with a new optimiser and an empty replay store."
        )

    def _note_break(self, what: str) -> None:
        run = self.run
        if run.step < run.spec.budget:
            run.spec = run.spec.after_break(f"{what} at step {run.step:,}")

    def _mend_starts(self) -> None:
        """The file may have starts that came after the snapshot."""
        kept, written = self.run.starts, _sound_rows(read_starts, self.folder)
        if written[: len(kept)] == kept and written:
            self.run.starts = written
        elif self.run.tests:
            note(f"{_fault(self.folder.starts)}, and is {'restored from the snapshot' if kept else 'begun again'}.")
            self.folder.write_starts(kept)

    def _replace_checkpoint(self, path: Path) -> int:
        if self.run.tests:
            note(f"{_fault(path)}, and now holds the policy of step {self.run.step:,}.")
            self.run.checkpoint().save(path)
        return self.run.step

    @property
    def _is_catching_up(self) -> bool:
        """After a kill, the checkpoints can be ahead of the snapshot. They are never replaced by earlier ones."""
        return self.run.step < min(self._latest_step, self.run.spec.budget)

    def note_start(self, description: Row) -> None:
        self.run.starts = [*self.run.starts, description]
        self.folder.write_starts(self.run.starts)
        keep_code(self.run.spec, self.folder)

    def keep_test(self, row: Row) -> None:
        run, folder = self.run, self.folder
        if not folder.snapshot.exists():
            # So a checkpoint without a snapshot always means that one was lost.
            self.snapshots.mark()
            self.snapshots.save()
        rivals = [test for test in run.tests if test["step"] >= self._best_step]
        run.add_test(row)
        if not self._is_catching_up:
            checkpoint = run.checkpoint()
            checkpoint.save(folder.latest)
            if _is_best(row, rivals):
                checkpoint.save(folder.best)
                self._best_step = run.step
            folder.write_metrics(run.tests)
        self.snapshots.mark()
