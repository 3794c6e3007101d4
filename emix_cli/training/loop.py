"""The training loop."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import torch

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.base.status import doing, note
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.workers import WorkerEnv
from emix_cli.learner.building import build_method
from emix_cli.networks.agent_names import AGENTS
from emix_cli.render.curve import axis_of, draw_curve
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import Checkpoint, load_checkpoint
from emix_cli.storage.folder import Row, RunFolder
from emix_cli.storage.history import sound_checkpoint
from emix_cli.storage.made_from import keep_others
from emix_cli.storage.other_armies import fitted_to, refuse_misfit
from emix_cli.storage.provenance import describe_start
from emix_cli.storage.tensorboard import EventLog
from emix_cli.storage.wandb import WandbLog
from emix_cli.training.device_choice import device_for
from emix_cli.training.first_run import compile_on_two_cores
from emix_cli.training.hardware import keep_freed_memory, pick_device, use_threads
from emix_cli.training.memory import refuse_what_cannot_fit
from emix_cli.training.progress import Observer, Progress
from emix_cli.training.recorder import RunRecorder
from emix_cli.training.run import Run
from emix_cli.training.stopping import StopRequests


def refuse_unfit_start(checkpoint: Checkpoint, spec: RunSpec, shapes: Shapes) -> None:
    for key in "agent", "hidden_size", "share_parameters", "normalised_agent":
        ours, theirs = getattr(spec.learner, key), getattr(checkpoint.spec.learner, key)
        if ours != theirs and (key != "agent" or {ours, theirs} <= AGENTS.keys()):
            remedy = f"--agent {theirs}" if key == "agent" else f"--set {key}={str(theirs).lower()}"
            raise UsageError(f"the agent in {spec.init} doesn't fit this run's; add {remedy}")
    agent, task = build_method(spec.method, shapes, spec.learner).agent, spec.parts[0].task
    checkpoint = fitted_to(checkpoint, task, shapes)
    refuse_misfit(checkpoint.shapes, checkpoint.spec.task.name, task, shapes, agent)
    ours, stored = (
        {name: w.shape for name, w in each.items()} for each in (agent.state_dict(), checkpoint.agent_weights)
    )
    if ours != stored:
        raise UsageError(f"the agent in {spec.init} is another network than that of {spec.algo}")


def describe_play(why_in_python: str | None) -> str:
    return f"through Python, since {why_in_python}" if why_in_python else "in compiled code"


def _begin(recorder: RunRecorder) -> str | None:
    """Returns the version of the rules under which the first weights were trained."""
    run, spec = recorder.run, recorder.run.spec
    if recorder.take_up():
        return run.starts[-1]["backend_version"] if run.starts else None
    run.trainer.read()
    if not spec.init:
        return None
    checkpoint = load_checkpoint(Path(spec.init))
    if spec.origin.made_from.get("init") not in (None, checkpoint.digest):
        raise UsageError(f"{spec.init} holds other weights than when this run was planned; start a new run")
    refuse_unfit_start(checkpoint, spec, run.trainer.env.shapes)
    run.trainer.start_from(checkpoint)
    return checkpoint.rules_like(run.trainer.task)


@contextmanager
def _trackers(folder: RunFolder, spec: RunSpec, earlier: list[Row]) -> Iterator[list[EventLog | WandbLog]]:
    with ExitStack() as opened:
        trackers = list[EventLog | WandbLog]()
        if spec.tensorboard:
            trackers.append(opened.enter_context(closing(EventLog(folder.events, earlier))))
        if spec.wandb:
            trackers.append(opened.enter_context(WandbLog(folder, spec, earlier)))
        yield trackers


def _advance(recorder: RunRecorder) -> Row | None:
    """One evaluation, whose row it gives, or else one round."""
    run, snapshots = recorder.run, recorder.snapshots
    if run.test_is_due:
        # A method of the user's may change as it acts, and an average stands in the agent meanwhile. So a stop in there
        # goes back to an earlier round.
        with snapshots.changing() if run.spec.own_code or run.spec.learner.agent_averaging else nullcontext():
            return run.test_row()
    with snapshots.changing():
        run.leave_a_finished_stage()
    run.trainer.advance(snapshots.changing)
    return None


def _loop(recorder: RunRecorder, stops: StopRequests, report: Callable[[], None]) -> None:
    """The last save is made while the trackers are open, so that they hear of its failure too."""
    run, first_step, is_noted = recorder.run, recorder.run.step, False
    with _trackers(recorder.folder, run.spec, run.tests) as trackers:
        while not run.is_finished:
            row = _advance(recorder)
            with stops.held():
                if not is_noted:
                    # Only now, since a game tells its version once it has been launched.
                    last = run.stages[-1]
                    recorder.note_start(
                        describe_start(last.task.backend, last.env.version, run.device, first_step)
                        | {"play": describe_play(run.why_in_python)}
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
        with stops.held():
            _finish(recorder)


def _finish(recorder: RunRecorder) -> None:
    run, spec = recorder.run, recorder.run.spec
    with doing("Saving"):
        recorder.snapshots.mark()
        recorder.snapshots.save(with_replay=spec.keep_replay)
        title = f"{spec.method_title} on {spec.scored_task.title}"
        draw_curve(run.tests, title, spec.task.backend, recorder.folder.curve, axis_of(spec.flat()))
    if reason := spec.why_untrained(run.trainer.updates):
        note(reason)


def _train(folder: RunFolder, spec: RunSpec, stops: StopRequests, observer: Observer | None) -> None:
    threads = use_threads(spec.threads, is_wide=bool(spec.learner.window_steps))
    # A device that was asked for and is missing is refused before any environment starts.
    pick_device(spec.device)
    keep_freed_memory()
    stored = sound_checkpoint(folder.latest) or sound_checkpoint(folder.best)
    with ExitStack() as envs:

        def open_env(stage: RunSpec) -> BatchedEnv:
            task = stage.training_task.as_trained(stored.shapes) if stored else stage.training_task
            env = envs.enter_context(closing(task.open(stage.envs, processes=threads)))
            refuse_what_cannot_fit(stage, env.shapes)
            return env

        choose_device = partial(device_for, threads=threads, folder=folder)
        run = Run(spec, open_env, choose_device, keep_others(spec, folder))
        recorder = RunRecorder(folder, run)
        trained_under = _begin(recorder)
        folder.write_spec(run.spec)
        env, play = run.trainer.env, describe_play(run.why_in_python)

        def report() -> None:
            if notice := run.trainer.updater.notice:
                note(notice)
            if observer:
                figures = run.trainer.updater.figures()
                state = run.step, run.seconds, figures, run.tests, run.trainer.stored, run.totals["updates"]
                observer(Progress(spec, folder, str(run.device), threads, *state, play, run.trainer.stopwatch.shares()))

        try:
            report()
            if threads > 1:
                compile_on_two_cores(env, spec.learner.agent)
            for text in spec.task.warnings(trained_under) + (env.remarks() if isinstance(env, WorkerEnv) else []):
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
