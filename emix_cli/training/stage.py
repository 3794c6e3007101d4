"""One stage of a run: an updater and an evaluator. Each kind of stage is a source of episodes for them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch

from emix_cli.base.errors import UsageError
from emix_cli.base.status import doing
from emix_cli.envs.base import BatchedEnv
from emix_cli.evaluation.company import company_for
from emix_cli.evaluation.opponents import seat_checkpoint
from emix_cli.evaluation.scores import Evaluation
from emix_cli.experience.batch import Batch
from emix_cli.experience.global_streams import seeded
from emix_cli.experience.store import ReplayStore
from emix_cli.kernels.calling import flushing_denormals
from emix_cli.methods.method import Metrics
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.storage.other_armies import fitted_to, keep_the_scale
from emix_cli.storage.own_agent import own_agent_record
from emix_cli.training.averaging import Average
from emix_cli.training.evaluator import Evaluator
from emix_cli.training.imitation import imitate
from emix_cli.training.stopwatch import Stopwatch
from emix_cli.training.updater import Updater

COUNTERS = "step", "episodes", "lost_episodes", "updates", "updates_owed", "rounds"

# A context around work that would leave the stage half changed if it were cut short.
Guard = Callable[[], AbstractContextManager[None]]
BatchSource = Callable[[np.random.Generator], Batch]


class Stage:
    """`step` is its one measure of progress, which every schedule reads."""

    def __init__(self, spec: RunSpec, env: BatchedEnv, device: torch.device) -> None:
        self.spec, self.env, self.device = spec, env, device
        self.task, self.replay = spec.task, spec.method.replay(spec.learner)
        self.updater, self.evaluator, self.stopwatch = (
            Updater(spec, env.shapes, device),
            Evaluator(spec, env, company_for(self.task, env, spec)),
            Stopwatch(),
        )
        self.learner = self.updater.method
        self.average = Average(self.learner.agent, spec.learner.agent_averaging)
        # It holds only episodes that were played, since those are what a snapshot must keep.
        self.store = ReplayStore(0)
        self.step = self.episodes = self.lost_episodes = self.updates = self.rounds = 0
        self.updates_owed = 0.0
        seat_checkpoint(env, self.task, spec)
        if self.learner.reads_rewards and (spec.dataset or spec.learner.window_steps or not self.task.keeps_accounts):
            where = (
                "a dataset"
                if spec.dataset
                else "a wide run"
                if self.task.keeps_accounts
                else f"{self.task.name} on the {self.task.backend} back end"
            )
            raise UsageError(f"{spec.algo} reads each agent's own reward, and {where} has only the team's")

    # What a source of episodes overrides

    @property
    def stored(self) -> int:
        """How many episodes or windows of its own play it holds."""
        return len(self.store)

    @property
    def parts(self) -> list["Stage"]:
        """One for each battle of a set."""
        return [self]

    def read(self) -> None:
        """Called once, before the stage trains or takes up a snapshot."""

    def advance(self, changing: Guard) -> None:
        """Train for one round."""
        raise NotImplementedError

    def note_test(self) -> None:
        """Hears that the run has been evaluated."""

    def finish(self) -> None:
        """Free its episodes."""
        self.store.clear()

    def _next_batch(self, random: np.random.Generator) -> Batch:
        return self.updater.pick_batch(self.store.episodes, self.episodes - len(self.store), random)

    # What all stages share

    def start_from(self, checkpoint: Checkpoint, step: int = 0) -> None:
        """Take each of the checkpoint's networks that this method has too. Targets start equal to their twins."""
        ours, checkpoint = self.learner.state_dict(), fitted_to(checkpoint, self.task, self.env.shapes)
        fitting = {name: w for name, w in checkpoint.networks.items() if name in ours and w.shape == ours[name].shape}
        lacking = {name.partition(".")[0] for name in ours.keys() - fitting.keys()}
        taken = {name: weight for name, weight in fitting.items() if name.partition(".")[0] not in lacking}
        self.learner.load_state_dict(taken, strict=False)
        keep_the_scale(self.learner.agent, checkpoint, self.task)
        self.learner.reset_targets()
        self.average.reset()
        self.learner.step = self.step = step

    def go_on_from(self, checkpoint: Checkpoint, totals: dict[str, int]) -> None:
        """The run's own checkpoint, which may be of a later stage's shapes."""
        self.start_from(checkpoint, checkpoint.step)
        if checkpoint.shapes.sizes == self.env.shapes.sizes:
            with suppress(RuntimeError):
                self.learner.load_state_dict(checkpoint.networks)
        for name, total in totals.items():
            setattr(self, name, total)
        self.rounds = (self.episodes + self.lost_episodes) // self.env.size

    @contextmanager
    def _randomness(self, use: int) -> Iterator[np.random.Generator]:
        """Each round has streams of its own, the global ones too, so one that is cut short can be played again."""
        seeds = np.random.SeedSequence([self.spec.seed, self.rounds, use])
        gpus = [self.device] if self.device.type == "cuda" else []
        with seeded(int(seeds.spawn(1)[0].generate_state(1, np.uint64)[0]), gpus):
            yield np.random.default_rng(seeds)

    @contextmanager
    def _learning(self, use: int = 1) -> Iterator[np.random.Generator]:
        self.learner.set_learning(True)
        with (
            self.stopwatch.timing("learning"),
            self._randomness(use) as random,
            self.updater.on_its_device(),
            flushing_denormals(),
            doing("Learning"),
        ):
            yield random

    def _update(self, batch: Batch) -> Metrics:
        figures = self.updater.update(batch, self.step)
        self.updates += 1
        return figures

    def _end_round(self, figures: list[Metrics], first_step: int) -> None:
        self.rounds += 1
        self.average.follow(self.step - first_step, self.step - self.spec.learner.warm_up_map_steps)
        self.updater.read(figures, self.step)

    def fit_the_agent(self, sources: Sequence[tuple["Stage", BatchSource]]) -> None:
        """To this method, on batches that the run's first policy has played in each of these stages."""
        graphed_steps = [stage.learner.graphed_step for stage, _ in sources]
        for stage, _ in sources:
            # A CUDA graph would leave out the pull to the old choices.
            stage.learner.graphed_step = None
        with self._learning(3) as random:
            self.updates += imitate([(stage.learner, partial(source, random)) for stage, source in sources])
        for (stage, _), graphed_step in zip(sources, graphed_steps, strict=True):
            stage.learner.graphed_step, stage.updates_owed = graphed_step, 0
            if stage.learner.on_policy:
                stage.store.clear()
        self.average.reset()

    def test(self, number: int = 0) -> Evaluation:
        with self._randomness(2), self.updater.on_its_device(), self.average.in_the_agent():
            return self.evaluator.score(self.updater.actor(), number)

    def checkpoint(self) -> Checkpoint:
        self.learner.set_learning(False)
        with self.average.in_the_agent():
            networks = {name: weight.clone() for name, weight in self.learner.state_dict().items()}
            record = own_agent_record(self.learner) if self.spec.own_code else None
        fields = self.spec, self.env.shapes, networks, self.step, self.env.version
        return Checkpoint(*fields, own_agent=record is not None, own_record=record)

    def state(self) -> dict[str, Any]:
        """All but the replay store."""
        return {
            "counters": {name: getattr(self, name) for name in COUNTERS},
            "recent": {name: list(values) for name, values in self.updater.recent.items()},
            "networks": self.learner.state_dict(),
            "training": self.learner.training_state(),
            "average": self.average.weights,
        }

    def load_state(self, state: dict[str, Any]) -> None:
        for name in COUNTERS:
            setattr(self, name, state["counters"][name])
        for name, values in state["recent"].items():
            self.updater.recent[name].extend(values)
        self.learner.load_state_dict(state["networks"])
        self.learner.load_training_state(state["training"])
        self.average.load(state["average"] if self.spec.learner.agent_averaging else [])
        self.learner.step = self.step
