"""The training loop."""

import time
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from emix_cli.envs.shapes import Shapes
from emix_cli.errors import UsageError
from emix_cli.evaluation.play import refuse_misfit
from emix_cli.methods.method import build_method
from emix_cli.render.curve import draw_curve
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import Checkpoint, load_checkpoint
from emix_cli.storage.folder import Row, RunFolder
from emix_cli.storage.provenance import describe_start
from emix_cli.storage.snapshot import Snapshots
from emix_cli.storage.tensorboard import EventLog
from emix_cli.training.first_run import compile_on_two_cores
from emix_cli.training.hardware import pick_device, use_threads
from emix_cli.training.memory import refuse_what_cannot_fit
from emix_cli.training.progress import Observer, Progress
from emix_cli.training.stopping import Stopped, StopRequests
from emix_cli.training.trainer import Trainer


def _is_best(row: Row, earlier: list[Row]) -> bool:
    """By win rate, or by return where nothing is won. Of equals, the later has had more training."""
    key = "win_rate" if any(test["win_rate"] for test in [row, *earlier]) else "mean_return"
    return all(row[key] >= test[key] for test in earlier)


def refuse_unfit_start(checkpoint: Checkpoint, spec: RunSpec, shapes: Shapes) -> None:
    refuse_misfit(checkpoint, spec.task.name, shapes)
    for key in "hidden_size", "share_parameters":
        if (theirs := getattr(checkpoint.spec.learner, key)) != getattr(spec.learner, key):
            raise UsageError(f"the agent in {spec.init} doesn't fit this run's; add --set {key}={str(theirs).lower()}")
    agent = build_method(spec.method, shapes, spec.learner).agent
    ours, stored = (
        {name: w.shape for name, w in each.items()} for each in (agent.state_dict(), checkpoint.agent_weights)
    )
    if ours != stored:
        raise UsageError(f"the agent in {spec.init} is another network than that of {spec.algo}")


def _test(trainer: Trainer, folder: RunFolder, stops: StopRequests, events: EventLog) -> None:
    row, checkpoint = trainer.test_row(), trainer.checkpoint()
    with stops.held():
        checkpoint.save(folder.latest)
        if _is_best(row, trainer.tests):
            checkpoint.save(folder.best)
        trainer.tests.append(row)
        folder.write_metrics(trainer.tests)
        events.add(row)


def _loop(
    trainer: Trainer, folder: RunFolder, snapshots: Snapshots, stops: StopRequests, report: Callable[[], None]
) -> None:
    """Playing and testing change nothing that a snapshot holds, so a stop may cut them short."""
    first_step, is_noted = trainer.step, False
    with closing(EventLog(folder.events if trainer.spec.tensorboard else None, trainer.tests)) as events:
        while trainer.test_is_due or trainer.step < trainer.spec.learner.steps:
            if trainer.test_is_due:
                _test(trainer, folder, stops, events)
            else:
                playing = trainer.play()
                with stops.held():
                    trainer.learn(playing)
                    snapshots.save_if_due()
            if not is_noted:
                # Only now, since a game tells its version once it has been launched.
                folder.note_start(describe_start(trainer.task.backend, trainer.env.version, trainer.device, first_step))
                is_noted = True
            report()


def train_in(folder: RunFolder, spec: RunSpec, stops: StopRequests, observer: Observer | None = None) -> None:
    """Start the folder's run, or take it up at its snapshot, and train to `steps`, rounded up to whole rounds."""
    started = time.monotonic()
    device, threads = pick_device(spec.device), use_threads(spec.threads)
    with closing(spec.task.open(spec.envs, processes=threads)) as env:
        refuse_what_cannot_fit(spec, env.shapes)
        trainer = Trainer(spec, env, device, started)
        snapshots = Snapshots(folder, trainer)
        if folder.snapshot.exists():
            snapshots.restore()
        elif spec.init:
            checkpoint = load_checkpoint(Path(spec.init))
            refuse_unfit_start(checkpoint, spec, env.shapes)
            trainer.start_from(checkpoint)
        folder.write_spec(spec)
        if folder.metrics.exists():
            folder.write_metrics(trainer.tests)

        def report() -> None:
            if observer:
                state = trainer.step, trainer.seconds, trainer.figures(), trainer.tests, len(trainer.store)
                observer(Progress(spec, folder, str(device), threads, *state, trainer.updates, trainer.notice))
            elif trainer.notice:
                warnings.warn(trainer.notice, stacklevel=1)

        try:
            report()
            if threads > 1:
                compile_on_two_cores(env)
            _loop(trainer, folder, snapshots, stops, report)
        except Stopped:
            snapshots.save()
            raise
        with stops.held():
            draw_curve(trainer.tests, f"{spec.method_title} on {spec.task.name}", spec.task.backend, folder.curve)
            snapshots.save(with_replay=spec.keep_replay)
