"""The training loop."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path

import torch

from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.workers import WorkerEnv
from emix_cli.errors import EmixError, UsageError
from emix_cli.methods.building import build_method
from emix_cli.networks.agent_names import AGENTS
from emix_cli.render.curve import draw_curve
from emix_cli.spec.run_spec import RunSpec
from emix_cli.status import doing, note
from emix_cli.storage.checkpoint import Checkpoint, load_checkpoint
from emix_cli.storage.folder import Row, RunFolder
from emix_cli.storage.history import read_tests, sound_checkpoint
from emix_cli.storage.other_armies import refuse_misfit
from emix_cli.storage.provenance import describe_start
from emix_cli.storage.tensorboard import EventLog
from emix_cli.storage.wandb import WandbLog
from emix_cli.training.first_run import compile_on_two_cores
from emix_cli.training.hardware import keep_freed_memory, pick_device, use_threads
from emix_cli.training.memory import refuse_what_cannot_fit
from emix_cli.training.progress import Observer, Progress
from emix_cli.training.recorder import RunRecorder
from emix_cli.training.stopping import StopRequests
from emix_cli.training.trainer import Trainer


def refuse_unfit_start(checkpoint: Checkpoint, spec: RunSpec, shapes: Shapes) -> None:
    for key in "agent", "hidden_size", "share_parameters":
        ours, theirs = getattr(spec.learner, key), getattr(checkpoint.spec.learner, key)
        if ours != theirs and (key != "agent" or {ours, theirs} <= AGENTS.keys()):
            remedy = f"--agent {theirs}" if key == "agent" else f"--set {key}={str(theirs).lower()}"
            raise UsageError(f"the agent in {spec.init} doesn't fit this run's; add {remedy}")
    agent = build_method(spec.method, shapes, spec.learner).agent
    refuse_misfit(checkpoint.shapes, checkpoint.spec.task.name, spec.task, shapes, agent.fits_any_army)
    ours, stored = (
        {name: w.shape for name, w in each.items()} for each in (agent.state_dict(), checkpoint.agent_weights)
    )
    if ours != stored:
        raise UsageError(f"the agent in {spec.init} is another network than that of {spec.algo}")


def describe_play(why_in_python: str | None) -> str:
    return f"through Python, since {why_in_python}" if why_in_python else "in compiled code"


def _warm_up(recorder: RunRecorder, first: RunSpec, stops: StopRequests, observer: Observer | None) -> None:
    """It is a run of its own in a folder inside this one, so it stops and resumes as any run does."""
    trainer, folder, shapes = recorder.trainer, recorder.folder.warm_up, smac_map(str(first.map)).shapes
    refuse_misfit(shapes, first.task.name, trainer.task, trainer.env.shapes, trainer.learner.agent.fits_any_army)
    folder.path.mkdir(exist_ok=True)
    _train(folder, first, stops, observer)
    trainer.go_on_after(load_checkpoint(folder.latest), read_tests(folder)[-1]["seconds"])


def _begin(recorder: RunRecorder, stops: StopRequests, observer: Observer | None) -> str | None:
    """Returns the version of the rules under which the first weights were trained."""
    trainer, spec = recorder.trainer, recorder.trainer.spec
    if recorder.take_up():
        return trainer.starts[-1]["backend_version"] if trainer.starts else None
    if first := spec.warm_up:
        _warm_up(recorder, first, stops, observer)
    if not spec.init:
        return None
    checkpoint = load_checkpoint(Path(spec.init))
    if spec.origin.made_from.get("init") not in (None, checkpoint.digest):
        raise UsageError(f"{spec.init} holds other weights than when this run was planned; start a new run")
    refuse_unfit_start(checkpoint, spec, trainer.env.shapes)
    trainer.start_from(checkpoint)
    return checkpoint.rules_like(trainer.task)


@contextmanager
def _trackers(folder: RunFolder, spec: RunSpec, earlier: list[Row]) -> Iterator[list[EventLog | WandbLog]]:
    with ExitStack() as opened:
        trackers = list[EventLog | WandbLog]()
        if spec.tensorboard:
            trackers.append(opened.enter_context(closing(EventLog(folder.events, earlier))))
        if spec.wandb:
            trackers.append(opened.enter_context(closing(WandbLog(folder, spec, earlier))))
        yield trackers


def _loop(recorder: RunRecorder, stops: StopRequests, report: Callable[[], None]) -> None:
    trainer, first_step, is_noted = recorder.trainer, recorder.trainer.step, False
    with _trackers(recorder.folder, trainer.spec, trainer.tests) as trackers:
        while trainer.test_is_due or trainer.step < trainer.spec.learner.steps:
            # A method of the user's may change as it acts, so a stop in there goes back to an earlier round.
            with recorder.snapshots.changing() if trainer.spec.own_code else nullcontext():
                row = trainer.test_row() if trainer.test_is_due else None
                if row is None:
                    playing = trainer.play()
                    with recorder.snapshots.changing():
                        trainer.learn(playing)
            with stops.held():
                if not is_noted:
                    # Only now, since a game tells its version once it has been launched.
                    recorder.note_start(
                        describe_start(trainer.task.backend, trainer.env.version, trainer.device, first_step)
                        | {"play": describe_play(trainer.why_in_python)}
                    )
                    is_noted = True
                if row is None:
                    recorder.snapshots.after_round()
                else:
                    with recorder.snapshots.changing():
                        recorder.keep_test(row)
                    for tracker in trackers:
                        tracker.add(row)
            report()


def _finish(recorder: RunRecorder) -> None:
    trainer, spec = recorder.trainer, recorder.trainer.spec
    with doing("Saving"):
        recorder.snapshots.mark()
        recorder.snapshots.save(with_replay=spec.keep_replay)
        draw_curve(
            trainer.tests, f"{spec.method_title} on {spec.scored_task.title}", spec.task.backend, recorder.folder.curve
        )
    if not (trainer.updates or spec.warm_up):
        note(
            "the run made no update, so its policy is untrained: it ended before it had a batch of "
            f"{spec.learner.batch_episodes:,} episodes. Raise steps, or lower batch_episodes."
        )


def _train(folder: RunFolder, spec: RunSpec, stops: StopRequests, observer: Observer | None) -> None:
    started = time.monotonic()
    device, threads = pick_device(spec.device), use_threads(spec.threads)
    keep_freed_memory()
    stored = sound_checkpoint(folder.latest) or sound_checkpoint(folder.best)
    task = spec.training_task.as_trained(stored.shapes) if stored else spec.training_task
    with closing(task.open(spec.envs, processes=threads)) as env:
        refuse_what_cannot_fit(spec, env.shapes)
        trainer = Trainer(spec, env, device, started)
        recorder = RunRecorder(folder, trainer)
        trained_under = _begin(recorder, stops, observer)
        folder.write_spec(trainer.spec)

        play = describe_play(trainer.why_in_python)

        def report() -> None:
            if trainer.notice:
                note(trainer.notice)
            if observer:
                state = trainer.step, trainer.seconds, trainer.figures(), trainer.tests, len(trainer.store)
                observer(Progress(spec, folder, str(device), threads, *state, trainer.updates, play))

        try:
            report()
            if threads > 1:
                compile_on_two_cores(env, spec.learner.agent)
            for text in trainer.task.doubts(trained_under) + (env.remarks() if isinstance(env, WorkerEnv) else []):
                note(text)
            _loop(recorder, stops, report)
        except KeyboardInterrupt:
            with doing("Saving"):
                recorder.snapshots.save_at_a_stop()
            raise
        except Exception:
            # The first cause matters more than a failure to save, which it may have brought about.
            with suppress(Exception), stops.held():
                recorder.snapshots.save_at_a_stop()
            raise
        with stops.held():
            _finish(recorder)


def train_in(folder: RunFolder, spec: RunSpec, stops: StopRequests, observer: Observer | None = None) -> None:
    """Start the folder's run, or take it up, and train to `steps`, rounded up to whole rounds."""
    try:
        _train(folder, spec, stops, observer)
    except (torch.OutOfMemoryError, MemoryError) as error:
        if isinstance(error, MemoryError):
            cause, remedy = "the machine", "free some"
        else:
            cause, remedy = "the GPU", "free some, or resume with --device cpu"
        kept = " The run is saved:" if folder.snapshot.exists() else " Lower batch_episodes, or"
        raise EmixError(f"{cause} ran out of memory.{kept} {remedy}") from None
