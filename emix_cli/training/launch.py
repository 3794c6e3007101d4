"""Starting and resuming runs. The spec is written before any work, so a run that has a folder can always resume."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from emix_cli.envs.tasks import backend_of
from emix_cli.errors import EmixError, UsageError, unknown_name
from emix_cli.methods.registry import method_name
from emix_cli.spec.origin import OPERATIONAL_KEYS
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import RunSpec, all_keys, refuse_untrusted_env
from emix_cli.storage.folder import RunFolder, find_checkpoint
from emix_cli.training.progress import Observer
from emix_cli.training.stopping import StopRequests

CHANGEABLE_ON_RESUME = "steps", *OPERATIONAL_KEYS


class Launch(NamedTuple):
    """A locked run folder, ready to train in."""

    folder: RunFolder
    spec: RunSpec
    stops: StopRequests

    def train(self, observer: Observer | None = None) -> None:
        from emix_cli.training.loop import train_in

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


def _changed(stored: Layer, changes: Layer) -> RunSpec:
    """Naming the run's method or environment again vouches for it."""
    changes = changes | ({"algo": method_name(changes["algo"])} if "algo" in changes else {})
    before = RunSpec.from_flat(stored, trusted=changes.get("algo") == stored.get("algo"))
    _ = before.method
    refuse_untrusted_env(before, changes.get("env") if changes.get("env") == before.env else None)
    stored, known = before.flat(), all_keys(before.algo)
    changes |= {"backend": backend_of(stored | changes)}
    for key, value in changes.items():
        if key not in known:
            raise unknown_name("key", key, known)
        if key not in CHANGEABLE_ON_RESUME and value != stored.get(key):
            raise UsageError(f"a resumed run keeps its {key}; only {', '.join(CHANGEABLE_ON_RESUME)} can change")
    spec = RunSpec.from_flat(stored | changes, trusted=True)
    if spec.learner.steps < before.learner.steps:
        raise UsageError(f"the run is set to {before.learner.steps:,} steps, and --steps can only extend it")
    if spec.learner.steps == before.learner.steps or "steps" in spec.origin.varied:
        return spec
    chosen = {"varied": (*spec.origin.varied, "steps"), "own": tuple(key for key in spec.origin.own if key != "steps")}
    return spec.model_copy(update={"origin": spec.origin.model_copy(update=chosen)})


@contextmanager
def resumed_run(path: Path, changes: Layer) -> Iterator[Launch]:
    folder, stops = RunFolder(path), StopRequests()
    if not folder.spec.is_file():
        raise UsageError(f"there is no run to resume in {path}: it has no {folder.spec.name}")
    spec = _changed(folder.read_spec(), changes)
    refuse_missing_extra(spec)
    with stops.listening(), folder.locked():
        yield Launch(folder, spec, stops)
