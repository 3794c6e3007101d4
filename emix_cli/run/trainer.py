"""The state of a run in progress, and the two things that it does: play and learn, and test."""

import math
from collections import defaultdict, deque
from statistics import fmean

import numpy as np
import torch

from emix_cli.algorithms.learner import make_learner
from emix_cli.algorithms.policy import ExploringPolicy, Policy
from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.base import BatchedEnv
from emix_cli.errors import EmixError
from emix_cli.experience.batch import pack
from emix_cli.experience.collector import collect
from emix_cli.experience.store import ReplayStore
from emix_cli.run.checkpoint import Checkpoint
from emix_cli.run.evaluation import Evaluation, LossWatch, evaluate_policy
from emix_cli.run.seeds import Purpose, episode_seeds
from emix_cli.run.spec import RunSpec

# Logged figures are means over this many of the latest updates, or episodes.
WINDOW = 100


class Trainer:
    def __init__(self, spec: RunSpec, env: BatchedEnv, device: torch.device) -> None:
        self.spec, self.env, self.device = spec, env, device
        self.task, self.replay = spec.task, spec.learner.replay
        self.learner = make_learner(spec.algo, env.shapes, spec.learner, spec.seed, device)
        self.random = np.random.default_rng(spec.seed)
        self.explorer = ExploringPolicy(self.learner.agent, self.learner.samples_actions, self.random)
        self.store = ReplayStore(self.replay.max_episodes, self.replay.max_bytes, spec.learner.batch_episodes)
        self.step = self.episodes = self.lost_episodes = self.updates = self.tests = 0
        # Fractions of an update carry over, so the number of environments can't change the updates per episode.
        self.updates_owed = 1 - self.replay.updates_per_episode
        self.recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self._watch = LossWatch()

    def start_from(self, checkpoint: Checkpoint) -> None:
        """Take the checkpoint's agent, and each of its other networks that this method has too."""
        ours = self.learner.state_dict()
        theirs = checkpoint.networks | {f"target_agent.{name}": w for name, w in checkpoint.agent_weights.items()}
        for network, _ in self.learner.named_children():
            names = [name for name in ours if name.startswith(f"{network}.")]
            if all(name in theirs and theirs[name].shape == ours[name].shape for name in names):
                self.learner.load_state_dict({name: theirs[name] for name in names}, strict=False)

    def play_and_learn(self) -> None:
        """One episode in each environment, then the updates that those have earned."""
        self.explorer.epsilon = self.spec.learner.epsilon(self.step)
        seeds = episode_seeds(self.spec.seed, Purpose.TRAINING, self.episodes + self.lost_episodes, self.env.size)
        terminal = {"auto": self.task.time_limit_is_terminal, "terminal": True, "bootstrap": False}
        played = collect(self.env, self.explorer, seeds, terminal[self.spec.time_limit])
        self._watch.note_round(len(played))
        self.lost_episodes += len(seeds) - len(played)
        for episode, outcome in played:
            self.store.add(episode)
            self.step += episode.steps
            self.episodes += 1
            self.recent["train_return"].append(outcome.total_reward)
            self.recent["train_length"].append(outcome.length)
            if len(self.store) >= self.store.batch_episodes:
                self.updates_owed += self.replay.updates_per_episode
                self._learn()

    def _learn(self) -> None:
        while self.updates_owed >= 1 - 1e-6:
            batch = pack(self.store.sample(self.random), self.replay.skip_dead_agents, self.device)
            figures = self.learner.update(batch, self.step)
            self.updates_owed -= 1
            self.updates += 1
            for name, value in zip(figures, torch.stack(list(figures.values())).tolist(), strict=True):
                if not math.isfinite(value):
                    raise EmixError(f"training diverged at step {self.step:,}: {name} is {value}")
                self.recent[name].append(value)

    def figures(self) -> dict[str, float]:
        recent = {name: fmean(values) for name, values in self.recent.items()}
        return {"epsilon": self.spec.learner.epsilon(self.step)} | recent

    def test(self) -> Evaluation:
        count = self.spec.test_episodes
        seeds = episode_seeds(self.spec.seed, Purpose.TEST, self.tests * count, count)
        self.tests += 1
        return evaluate_policy(self.env, Policy(self.learner.agent), seeds, self.task.has_wins)

    def checkpoint(self) -> Checkpoint:
        networks = self.learner.state_dict()
        return Checkpoint(self.spec, self.env.shapes, networks, self.step, SIMULATOR_VERSION, self.env.version)
