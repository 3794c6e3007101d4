"""Starting and resuming runs. The folder is claimed before torch is imported, so even the earliest kill can resume."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from emix_cli.errors import EmixError, UsageError, unknown_name
from emix_cli.run.folder import RunFolder, find_checkpoint
from emix_cli.run.layers import Layer
from emix_cli.run.progress import Observer
from emix_cli.run.spec import RunSpec, all_keys, refuse_untrusted_env
from emix_cli.run.stopping import StopRequests
from emix_cli.settings import read_yaml

# These say how a run is carried out, not what it learns.
OPERATIONAL_KEYS = "device", "threads", "tensorboard", "keep_replay", "worker_timeout"
CHANGEABLE_ON_RESUME = "steps", *OPERATIONAL_KEYS


class Launch(NamedTuple):
    """A locked run folder, ready to train in."""

    folder: RunFolder
    spec: RunSpec
    stops: StopRequests

    def train(self, observer: Observer | None = None) -> None:
        from emix_cli.run.training import train_in

        train_in(self.folder, self.spec, self.stops, observer)


def refuse_missing_extra(spec: RunSpec) -> None:
    if spec.tensorboard and not importlib.util.find_spec("tensorboardX"):
        raise UsageError("--tensorboard needs the tensorboard extra: pip install tensorboardX")


@contextmanager
def new_run(spec: RunSpec, out: Path | None) -> Iterator[Launch]:
    """A run that fails before it has any result leaves no folder behind."""
    refuse_missing_extra(spec)
    if spec.init:
        spec = spec.model_copy(update={"init": str(find_checkpoint(Path(spec.init)).resolve())})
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
def resumed_run(path: Path, changes: Layer) -> Iterator[Launch]:
    folder, stops = RunFolder(path), StopRequests()
    if not folder.spec.is_file():
        raise UsageError(f"there is no run to resume in {path}: it has no {folder.spec.name}")
    stored = read_yaml(folder.spec)
    before = RunSpec.from_flat(stored)
    refuse_untrusted_env(before, changes.get("env") if changes.get("env") == before.env else None)
    for key, value in changes.items():
        if key not in all_keys():
            raise unknown_name("key", key, all_keys())
        if key not in CHANGEABLE_ON_RESUME and value != stored.get(key):
            raise UsageError(f"a resumed run keeps its {key}; only {', '.join(CHANGEABLE_ON_RESUME)} can change")
    spec = RunSpec.from_flat(stored | changes)
    if spec.learner.steps < before.learner.steps:
        raise UsageError(f"the run is set to {before.learner.steps:,} steps, and --steps can only extend it")
    refuse_missing_extra(spec)
    with stops.listening(), folder.locked():
        yield Launch(folder, spec, stops)
