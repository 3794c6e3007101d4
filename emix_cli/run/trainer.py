"""The state of a run in progress, and the three things that it does: play, learn and test."""

import math
import time
from collections import defaultdict, deque
from statistics import fmean
from typing import Any

import numpy as np
import torch

from emix_cli.algorithms.learner import Figures, make_learner
from emix_cli.algorithms.policy import ExploringPolicy, Policy
from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.base import BatchedEnv
from emix_cli.errors import EmixError
from emix_cli.experience.batch import pack
from emix_cli.experience.collector import Outcome, collect
from emix_cli.experience.episode import Episode
from emix_cli.experience.resident import fits_on, make_resident
from emix_cli.experience.store import ReplayStore
from emix_cli.run.checkpoint import Checkpoint
from emix_cli.run.evaluation import Evaluation, LossWatch, evaluate_policy
from emix_cli.run.folder import Row
from emix_cli.run.memory import store_bytes
from emix_cli.run.seeds import Purpose, episode_seeds
from emix_cli.run.spec import RunSpec

# Logged figures are means over this many of the latest updates, or episodes.
WINDOW = 100
DEFAULT_TESTS_PER_RUN = 20
COUNTERS = "step", "episodes", "lost_episodes", "updates", "updates_owed", "rounds"


class Trainer:
    def __init__(self, spec: RunSpec, env: BatchedEnv, device: torch.device, started: float | None = None) -> None:
        self.spec, self.env, self.device = spec, env, device
        self.task, self.replay = spec.task, spec.learner.replay
        self.learner = make_learner(spec.algo, env.shapes, spec.learner, spec.seed, device)
        self.store = ReplayStore(self.replay.max_episodes, self.replay.max_bytes, spec.learner.batch_episodes)
        self.store_is_resident = fits_on(device, store_bytes(spec, env.shapes))
        self.step = self.episodes = self.lost_episodes = self.updates = self.rounds = 0
        # Fractions of an update carry over, so the number of environments can't change the updates per episode.
        self.updates_owed = 1 - self.replay.updates_per_episode
        self.recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self.tests: list[Row] = []
        self._started = started or time.monotonic()
        self._watch = LossWatch()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def start_from(self, checkpoint: Checkpoint) -> None:
        """Take the checkpoint's agent, and each of its other networks that this method has too."""
        ours = self.learner.state_dict()
        theirs = checkpoint.networks | {f"target_agent.{name}": w for name, w in checkpoint.agent_weights.items()}
        for network, _ in self.learner.named_children():
            names = [name for name in ours if name.startswith(f"{network}.")]
            if all(name in theirs and theirs[name].shape == ours[name].shape for name in names):
                self.learner.load_state_dict({name: theirs[name] for name in names}, strict=False)

    def _random(self, use: int) -> np.random.Generator:
        """Each round has streams of its own, so one that is cut short can be played again."""
        return np.random.default_rng([self.spec.seed, self.rounds, use])

    def play(self) -> list[tuple[Episode, Outcome]]:
        """One exploring episode in each environment."""
        explorer = ExploringPolicy(self.learner.agent, self.learner.samples_actions, self._random(0))
        explorer.epsilon = self.spec.learner.epsilon(self.step)
        seeds = episode_seeds(self.spec.seed, Purpose.TRAINING, self.episodes + self.lost_episodes, self.env.size)
        terminal = {"auto": self.task.time_limit_is_terminal, "terminal": True, "bootstrap": False}
        return collect(self.env, explorer, seeds, terminal[self.spec.time_limit])

    def remember(self, episode: Episode) -> None:
        self.store.add(make_resident(episode, self.device) if self.store_is_resident else episode)

    def learn(self, played: list[tuple[Episode, Outcome]]) -> None:
        """Store a round's episodes, and make the updates that they have earned."""
        random, figures = self._random(1), []
        self._watch.note_round(len(played))
        self.lost_episodes += self.env.size - len(played)
        self.rounds += 1
        for episode, outcome in played:
            self.remember(episode)
            self.step += episode.steps
            self.episodes += 1
            self.recent["train_return"].append(outcome.total_reward)
            self.recent["train_length"].append(outcome.length)
            if len(self.store) >= self.store.batch_episodes:
                self.updates_owed += self.replay.updates_per_episode
                while self.updates_owed >= 1 - 1e-6:
                    batch = pack(self.store.sample(random), self.replay.skip_dead_agents, self.device)
                    figures.append(self.learner.update(batch, self.step))
                    self.updates_owed -= 1
                    self.updates += 1
        self._read(figures)

    def _read(self, figures: list[Figures]) -> None:
        """Once a round, since reading makes the host wait for the device."""
        for name in figures[0] if figures else []:
            for value in torch.stack([update[name] for update in figures]).tolist():
                if not math.isfinite(value):
                    raise EmixError(f"training diverged at step {self.step:,}: {name} is {value}")
                self.recent[name].append(value)

    def play_and_learn(self) -> None:
        self.learn(self.play())

    def figures(self) -> dict[str, float]:
        recent = {name: fmean(values) for name, values in self.recent.items()}
        return {"epsilon": self.spec.learner.epsilon(self.step)} | recent

    @property
    def test_is_due(self) -> bool:
        """At the start, at each multiple of the interval, and at the end."""
        if not self.tests:
            return True
        steps, last = self.spec.learner.steps, int(self.tests[-1]["step"])
        interval = self.spec.test_every or max(steps // DEFAULT_TESTS_PER_RUN, 1)
        return self.step // interval > last // interval or last < steps <= self.step

    def test(self) -> Evaluation:
        count = self.spec.test_episodes
        seeds = episode_seeds(self.spec.seed, Purpose.TEST, len(self.tests) * count, count)
        return evaluate_policy(self.env, Policy(self.learner.agent), seeds, self.task.has_wins)

    def test_row(self) -> Row:
        counts = {name: getattr(self, name) for name in ("episodes", "lost_episodes", "updates")}
        summary = self.test().summary()
        return {"step": self.step, "seconds": round(self.seconds, 3), **summary, **counts, **self.figures()}

    def checkpoint(self) -> Checkpoint:
        networks = self.learner.state_dict()
        return Checkpoint(self.spec, self.env.shapes, networks, self.step, SIMULATOR_VERSION, self.env.version)

    def state(self) -> dict[str, Any]:
        """All but the replay store."""
        return {
            "counters": {name: getattr(self, name) for name in COUNTERS},
            "seconds": self.seconds,
            "recent": {name: list(values) for name, values in self.recent.items()},
            "tests": self.tests,
            "networks": self.learner.state_dict(),
            "training": self.learner.training_state(),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        for name in COUNTERS:
            setattr(self, name, state["counters"][name])
        self._started -= state["seconds"]
        for name, values in state["recent"].items():
            self.recent[name].extend(values)
        self.tests = state["tests"]
        self.learner.load_state_dict(state["networks"])
        self.learner.load_training_state(state["training"])
