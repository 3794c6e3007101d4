"""One stage of a run: a learner and its evaluator. Each kind of stage brings its own source of episodes."""

import copy
import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from statistics import fmean
from typing import Any

import numpy as np
import torch

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.base.status import count, doing
from emix_cli.envs.base import BatchedEnv
from emix_cli.evaluation.opponents import seat_checkpoint
from emix_cli.evaluation.scores import Evaluation, evaluate_policy
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from emix_cli.experience.global_streams import seeded
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.experience.store import ReplayStore
from emix_cli.kernels.calling import flushing_denormals
from emix_cli.learner.building import make_learner
from emix_cli.learner.declarations import is_capturable
from emix_cli.learner.graphs import Graphs
from emix_cli.methods.method import Metrics
from emix_cli.networks.agent import Agent
from emix_cli.play.policy import Policy
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.storage.other_armies import keep_the_scale
from emix_cli.storage.own_agent import own_agent_record
from emix_cli.storage.summary import TEST_KEYS

# Logged figures are means over this many of the latest updates, or episodes.
WINDOW = 100
UPDATES_BETWEEN_LOOKS = 100
COUNTERS = "step", "episodes", "lost_episodes", "updates", "updates_owed", "rounds"

# A context around work that would leave the stage half changed if it were cut short.
Guard = Callable[[], AbstractContextManager[None]]


class Stage:
    """`step` is its one measure of progress, which every schedule reads."""

    def __init__(self, spec: RunSpec, env: BatchedEnv, device: torch.device) -> None:
        self.spec, self.env, self.device = spec, env, device
        self.task, self.replay = spec.task, spec.method.replay(spec.learner)
        self.learner = make_learner(spec.method, env.shapes, spec.learner, spec.seed, device)
        if device.type == "cuda":
            # The GRU would otherwise round to ten bits, and agree with neither the CPU nor its own graph.
            torch.backends.cudnn.allow_tf32 = False
        has_graphs = device.type == "cuda" and spec.cuda_graphs and is_capturable(spec.method, spec.own_code)
        self.graphs = Graphs(self.learner) if has_graphs else None
        self.learner.graphed_step = self.graphs.update if self.graphs else None
        # It holds only episodes that were played, since those are what a snapshot must keep.
        self.store = ReplayStore(0)
        self.step = self.episodes = self.lost_episodes = self.updates = self.rounds = 0
        self.updates_owed = 1 - self.replay.updates_per_episode
        self.recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self.test_env = env
        seat_checkpoint(env, self.task, spec)

    # What a source of episodes overrides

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

    def _stored(self) -> tuple[range, Sequence[Episode]]:
        """The episodes that a batch may have, and their numbers."""
        return range(self.episodes - len(self.store), self.episodes), self.store.episodes

    # What all stages share

    @property
    def notice(self) -> str | None:
        """What the user should know about how the run is going."""
        if self.graphs and self.graphs.failure:
            return f"{self.spec.algo} trains without a CUDA graph, which is slower: {self.graphs.failure}."
        return None

    def start_from(self, checkpoint: Checkpoint, step: int = 0) -> None:
        """Take each of the checkpoint's networks that this method has too. Targets start equal to their twins."""
        ours = self.learner.state_dict()
        fitting = {name: w for name, w in checkpoint.networks.items() if name in ours and w.shape == ours[name].shape}
        lacking = {name.partition(".")[0] for name in ours.keys() - fitting.keys()}
        taken = {name: weight for name, weight in fitting.items() if name.partition(".")[0] not in lacking}
        self.learner.load_state_dict(taken, strict=False)
        keep_the_scale(self.learner.agent, checkpoint, self.task)
        self.learner.reset_targets()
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

    def _actor(self) -> Agent:
        """Each step would wait for a device, so a copy plays on the CPU. The user's code acts where its tensors lie."""
        self.learner.set_learning(False)
        stays = self.device.type == "cpu" or self.spec.own_code
        return self.learner.agent if stays else copy.deepcopy(self.learner.agent).cpu()

    def _on_the_device(self) -> AbstractContextManager[object]:
        return torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()

    @contextmanager
    def _learning(self, use: int = 1) -> Iterator[np.random.Generator]:
        self.learner.set_learning(True)
        with self._randomness(use) as random, self._on_the_device(), flushing_denormals(), doing("Learning"):
            yield random

    def _next_batch(self, random: np.random.Generator) -> Batch:
        stored, episodes = self._stored()
        picked, weighed = self.learner.pick_episodes(stored, random)
        numbers, weights = [int(n) for n in picked], None if weighed is None else [float(w) for w in weighed]
        if not numbers or not all(number in stored for number in numbers):
            raise UsageError(f"{self.spec.algo} must pick episodes from {stored.start} to {stored[-1]}, not {numbers}")
        if weights is not None and not (len(weights) == len(numbers) and all(0 <= w < math.inf for w in weights)):
            raise UsageError(f"{self.spec.algo} must give each episode that it picks one finite weight of 0 or more")
        picks = [episodes[number - stored.start] for number in numbers]
        return Batch(picks, self.replay.skip_dead_agents, self.device, numbers, weights)

    def _update(self, random: np.random.Generator) -> Metrics:
        figures = self.learner.learn(batch := self._next_batch(random), self.step)
        # Looking makes the host wait for any device but the CPU.
        if self.spec.own_code and (self.device.type == "cpu" or not self.updates % UPDATES_BETWEEN_LOOKS):
            batch.refuse_changes(self.spec.algo)
        self.updates += 1
        count(updates=1)
        return figures

    def _read(self, figures: list[Metrics]) -> None:
        """Once a round, since reading makes the host wait for the device."""
        for name in dict.fromkeys(name for update in figures for name in update):
            if name in TEST_KEYS:
                raise UsageError(f"{self.spec.algo} logs {name}, which is one of emix's own figures; rename it")
            for value in torch.stack([update[name].to(self.device) for update in figures if name in update]).tolist():
                if not math.isfinite(value):
                    raise EmixError(f"training diverged at step {self.step:,}: {name} is {value}")
                self.recent[name].append(value)

    def figures(self) -> dict[str, float]:
        recent = {name: fmean(values) for name, values in self.recent.items()}
        with self._on_the_device():
            return {name: float(value) for name, value in self.learner.schedules().items()} | recent

    def test(self, number: int = 0) -> Evaluation:
        """Each `number` has episodes of its own."""
        size = self.spec.test_episodes
        seeds = episode_seeds(self.spec.seed, Purpose.TEST, number * size, size)
        with self._randomness(2), self._on_the_device(), doing("Evaluating", episodes=size):
            policy = Policy(self._actor(), self.spec.learner.sampled_evaluation)
            return evaluate_policy(self.test_env, policy, seeds, self.task.has_wins)

    def checkpoint(self) -> Checkpoint:
        fields = self.spec, self.env.shapes, self.learner.state_dict(), self.step, self.env.version
        self.learner.set_learning(False)
        record = own_agent_record(self.learner) if self.spec.own_code else None
        return Checkpoint(*fields, own_agent=record is not None, own_record=record)

    def state(self) -> dict[str, Any]:
        """All but the replay store."""
        return {
            "counters": {name: getattr(self, name) for name in COUNTERS},
            "recent": {name: list(values) for name, values in self.recent.items()},
            "networks": self.learner.state_dict(),
            "training": self.learner.training_state(),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        for name in COUNTERS:
            setattr(self, name, state["counters"][name])
        for name, values in state["recent"].items():
            self.recent[name].extend(values)
        self.learner.load_state_dict(state["networks"])
        self.learner.load_training_state(state["training"])
        self.learner.step = self.step
