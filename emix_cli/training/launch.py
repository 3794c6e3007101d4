"""Starting and resuming runs. The spec is written before any work, so a run that has a folder can always resume."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.plugins.imports import require_extra
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.made_from import with_ingredients
from emix_cli.training.progress import Observer
from emix_cli.training.resuming import spec_to_resume
from emix_cli.training.stopping import StopRequests


class Launch(NamedTuple):
    """A locked run folder, ready to train in."""

    folder: RunFolder
    spec: RunSpec
    stops: StopRequests

    def train(self, observer: Observer | None = None) -> None:
        from emix_cli.training.loop import train_in

        train_in(self.folder, self.spec, self.stops, observer)


def refuse_what_cannot_start(spec: RunSpec) -> None:
    if spec.learner.steps and not spec.method.learns_from_play:
        raise UsageError(f"{spec.algo} only copies a dataset, so it needs --dataset and takes no --steps")
    if spec.tensorboard:
        require_extra("--tensorboard", "tensorboard", "tensorboardX")
    if spec.wandb:
        require_extra("--wandb", "wandb", "wandb")


@contextmanager
def new_run(spec: RunSpec, out: Path | None) -> Iterator[Launch]:
    """A run that fails before it has any result leaves no folder behind."""
    refuse_what_cannot_start(spec)
    spec = with_ingredients(spec)
    stops, failed_early = StopRequests(), False
    folder, made = RunFolder.claim(spec, out)
    try:
        with stops.listening(), folder.locked():
            folder.refuse_occupied()
            try:
                folder.write_spec(spec)
                yield Launch(folder, spec, stops)
            except EmixError:
                failed_early = not folder.latest.exists()
                raise
    finally:
        if failed_early:
            folder.discard(made)


@contextmanager
def resumed_run(path: Path, changes: Layer, waits: bool = False, trust: bool = False) -> Iterator[Launch]:
    """With `waits`, it waits for any other process that holds the folder."""
    folder, stops = RunFolder(path), StopRequests()
    if not folder.holds_a_run:
        raise UsageError(f"there is no run to resume in {path}: it has no {folder.spec.name}")
    with stops.listening(), folder.locked(waits):
        spec = spec_to_resume(folder, changes, trust)
        refuse_what_cannot_start(spec)
        yield Launch(folder, spec, stops)
