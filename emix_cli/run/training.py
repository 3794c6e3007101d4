"""The training loop."""

import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from emix_cli.errors import UsageError
from emix_cli.render.curve import draw_curve
from emix_cli.run.checkpoint import load_checkpoint
from emix_cli.run.folder import Row, RunFolder
from emix_cli.run.hardware import pick_device, use_threads
from emix_cli.run.memory import refuse_what_cannot_fit
from emix_cli.run.play import refuse_misfit
from emix_cli.run.provenance import describe_start
from emix_cli.run.spec import RunSpec
from emix_cli.run.trainer import Trainer

DEFAULT_TESTS_PER_RUN = 20


@dataclass(frozen=True)
class Progress:
    spec: RunSpec
    folder: RunFolder
    device: str
    threads: int
    step: int
    seconds: float
    figures: dict[str, float]
    tests: list[Row]


class Observer(Protocol):
    def __call__(self, progress: Progress) -> None:
        """Called at the start, and after every round."""


def _score(row: Row) -> tuple[float, float]:
    return row["win_rate"] or 0, row["mean_return"]


def _test_and_save(trainer: Trainer, folder: RunFolder, tests: list[Row], seconds: float) -> None:
    row = {
        "step": trainer.step,
        "seconds": round(seconds, 3),
        **trainer.test().summary(),
        **{name: getattr(trainer, name) for name in ("episodes", "lost_episodes", "updates")},
        **trainer.figures(),
    }
    checkpoint = trainer.checkpoint()
    checkpoint.save(folder.latest)
    # Of policies that win equally often, the later has had more training.
    rank = (lambda test: test["win_rate"]) if row["win_rate"] else _score
    if all(rank(row) >= rank(earlier) for earlier in tests):
        checkpoint.save(folder.best)
    if not tests:
        # Only now, since a game tells its version once it has been launched.
        folder.note_start(describe_start(trainer.task.backend, trainer.env.version, trainer.device, trainer.step))
    tests.append(row)
    folder.write_metrics(tests)


def train(spec: RunSpec, out: Path | None = None, observer: Observer = lambda progress: None) -> RunFolder:
    """Train to `steps`, rounded up to whole rounds of episodes, and return the folder that holds the run."""
    started = time.monotonic()
    device, threads = pick_device(spec.device), use_threads(spec.threads)
    start = load_checkpoint(Path(spec.init)) if spec.init else None
    with closing(spec.task.open(spec.envs, processes=threads)) as env:
        refuse_what_cannot_fit(spec, env.shapes)
        trainer = Trainer(spec, env, device)
        if start:
            refuse_misfit(start, spec.task.name, env.shapes)
            if (size := start.spec.learner.hidden_size) != spec.learner.hidden_size:
                raise UsageError(f"{spec.init} has {size} hidden units; add --set hidden_size={size}")
            trainer.start_from(start)
        folder = RunFolder.create(spec, out)
        tests: list[Row] = []
        steps = spec.learner.steps
        interval = spec.test_every or max(steps // DEFAULT_TESTS_PER_RUN, 1)
        while True:
            seconds = time.monotonic() - started
            observer(Progress(spec, folder, str(device), threads, trainer.step, seconds, trainer.figures(), tests))
            if trainer.step >= steps:
                break
            if tests:
                trainer.play_and_learn()
            if not tests or trainer.step // interval > tests[-1]["step"] // interval or trainer.step >= steps:
                _test_and_save(trainer, folder, tests, time.monotonic() - started)
    draw_curve(tests, f"{spec.method_title} on {spec.task.name}", spec.task.backend, folder.curve)
    return folder
