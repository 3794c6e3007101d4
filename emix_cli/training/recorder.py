"""Keeping a run's folder in step with its trainer, and taking a run up from whatever the folder still has."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from emix_cli.errors import DamagedFile
from emix_cli.status import doing, note
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.storage.folder import Row, RunFolder
from emix_cli.storage.history import read_starts, read_tests, sound_checkpoint
from emix_cli.storage.provenance import without_secrets
from emix_cli.storage.snapshot import Snapshots
from emix_cli.training.trainer import Trainer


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
    def __init__(self, folder: RunFolder, trainer: Trainer) -> None:
        self.folder, self.trainer = folder, trainer
        self.snapshots = Snapshots(folder, trainer)
        self._latest_step = self._best_step = 0  # of the checkpoints in the folder

    def take_up(self) -> bool:
        """Returns whether there was any training to go on from."""
        folder = self.folder
        latest, best = sound_checkpoint(folder.latest), sound_checkpoint(folder.best)
        if folder.snapshot.exists():
            with doing("Loading the snapshot"):
                if not self.snapshots.restore():
                    self._note_break("lost stored episodes")
        elif folder.latest.exists() and not latest:
            rest = f"goes on from {folder.best.name}, at step {best.step:,}" if best else "starts again"
            raise DamagedFile(f"{_fault(folder.latest)}, and there is no snapshot; delete it, and the run {rest}")
        elif (checkpoint := latest or best) and checkpoint.step:
            self._go_on_from(checkpoint, folder.latest if latest else folder.best)
        else:
            if folder.metrics.exists() and not checkpoint:
                note(f"{folder.path} has neither a snapshot nor a checkpoint, so the run starts again.")
            return False
        self._mend_starts()
        self._latest_step = latest.step if latest else self._replace_checkpoint(folder.latest)
        self._best_step = best.step if best else self._replace_checkpoint(folder.best)
        if not self._is_catching_up and self.trainer.tests:
            folder.write_metrics(self.trainer.tests)
        self.snapshots.mark()
        self.snapshots.save()
        return True

    def _go_on_from(self, checkpoint: Checkpoint, path: Path) -> None:
        tests = [test for test in _sound_rows(read_tests, self.folder) if test["step"] <= checkpoint.step]
        self.trainer.go_on_from(checkpoint, tests)
        self._note_break("lost its snapshot")
        note(
            f"{_fault(self.folder.snapshot)}, so the run goes on from {path.name}, at step {checkpoint.step:,}, "
            "with a new optimiser and an empty replay store."
        )

    def _note_break(self, what: str) -> None:
        trainer = self.trainer
        if trainer.step < trainer.spec.learner.steps:
            trainer.spec = trainer.spec.after_break(f"{what} at step {trainer.step:,}")

    def _mend_starts(self) -> None:
        """The file may have starts that came after the snapshot."""
        kept, written = self.trainer.starts, _sound_rows(read_starts, self.folder)
        if written[: len(kept)] == kept and written:
            self.trainer.starts = written
        elif self.trainer.tests:
            note(f"{_fault(self.folder.starts)}, and is {'restored from the snapshot' if kept else 'begun again'}.")
            self.folder.write_starts(kept)

    def _replace_checkpoint(self, path: Path) -> int:
        if self.trainer.tests:
            note(f"{_fault(path)}, and now holds the policy of step {self.trainer.step:,}.")
            self.trainer.checkpoint().save(path)
        return self.trainer.step

    @property
    def _is_catching_up(self) -> bool:
        """After a kill, the checkpoints can be ahead of the snapshot. They are never replaced by earlier ones."""
        return self.trainer.step < min(self._latest_step, self.trainer.spec.learner.steps)

    def note_start(self, description: Row) -> None:
        self.trainer.starts = [*map(without_secrets, self.trainer.starts), description]
        self.folder.write_starts(self.trainer.starts)

    def keep_test(self, row: Row) -> None:
        trainer, folder = self.trainer, self.folder
        if not folder.snapshot.exists():
            # So a checkpoint without a snapshot always means that one was lost.
            self.snapshots.mark()
            self.snapshots.save()
        rivals = [test for test in trainer.tests if test["step"] >= self._best_step]
        trainer.add_test(row)
        if not self._is_catching_up:
            checkpoint = trainer.checkpoint()
            checkpoint.save(folder.latest)
            if _is_best(row, rivals):
                checkpoint.save(folder.best)
                self._best_step = trainer.step
            folder.write_metrics(trainer.tests)
        self.snapshots.mark()
