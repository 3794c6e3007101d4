"""One stage of a run, and the three things that it does: play, learn and test."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from statistics import fmean
from typing import Any

import numpy as np
import torch

from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.opponents.names import SELF
from emix_cli.envs.tasks import has_wins
from emix_cli.errors import EmixError, UsageError
from emix_cli.evaluation.opponents import seat_checkpoint
from emix_cli.evaluation.scores import Evaluation, LossWatch, evaluate_policy
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from emix_cli.experience.global_streams import seeded
from emix_cli.experience.resident import fits_on, make_resident
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.experience.store import ReplayStore
from emix_cli.methods.building import make_learner
from emix_cli.methods.devices import MixedDevices, on_the_cpu
from emix_cli.methods.explorer import Explorer
from emix_cli.methods.graphs import Graphs
from emix_cli.methods.method import Metrics
from emix_cli.networks.fused.calling import flushing_denormals
from emix_cli.play.outcomes import Outcome
from emix_cli.play.policy import Policy
from emix_cli.play.rounds import Round, Rounds
from emix_cli.spec.run_spec import RunSpec
from emix_cli.status import count, doing
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.storage.other_armies import keep_the_scale
from emix_cli.storage.own_agent import own_agent_record
from emix_cli.storage.summary import TEST_KEYS
from emix_cli.training.imitation import imitate
from emix_cli.training.memory import store_bytes
from emix_cli.training.self_play import PastPolicies

# Logged figures are means over this many of the latest updates, or episodes.
WINDOW = 100
UPDATES_BETWEEN_LOOKS = 100
COUNTERS = "step", "episodes", "lost_episodes", "updates", "updates_owed", "rounds"


class Trainer:
    def __init__(self, spec: RunSpec, env: BatchedEnv, device: torch.device) -> None:
        self.spec, self.env, self.device = spec, env, device
        self.task, self.replay = spec.task, spec.method.replay(spec.learner)
        self.learner = make_learner(spec.method, env.shapes, spec.learner, spec.seed, device)
        if device.type == "cuda":
            # The GRU would otherwise round to ten bits, and agree with neither the CPU nor its own graph.
            torch.backends.cudnn.allow_tf32 = False
        self.graphs = Graphs(self.learner) if device.type == "cuda" and spec.cuda_graphs else None
        self.learner.graphed_step = self.graphs.update if self.graphs else None
        self.store = ReplayStore(self.replay.max_episodes, self.replay.max_bytes, spec.learner.batch_episodes)
        self.store_is_resident = fits_on(device, store_bytes(spec, env.shapes))
        self.step = self.episodes = self.lost_episodes = self.updates = self.rounds = 0
        self.updates_owed = 1 - self.replay.updates_per_episode
        self.recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self._watch = LossWatch()
        is_terminal = {"auto": self.task.time_limit_is_terminal, "terminal": True, "bootstrap": False}[spec.time_limit]
        self._rounds = Rounds(env, keeps_episodes=True, time_limit_is_terminal=is_terminal)
        self.test_env, self._past = env, None
        seat_checkpoint(env, self.task, spec)
        if spec.opponent == SELF:
            self.test_env = spec.scored_task.open(env.size)
            self._past = PastPolicies(env, self.learner.agent, spec.learner.sampled_evaluation)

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
        if self._past:
            self._past.forget_the_past()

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

    def _acting(self) -> AbstractContextManager[None]:
        """Playing stays on the CPU, since each step would wait for a device. All of the method moves there for it."""
        self.learner.set_learning(False)
        return nullcontext() if self.device.type == "cpu" else on_the_cpu(self.learner._kept.tensors())

    @contextmanager
    def _on_the_device(self) -> Iterator[None]:
        is_cuda, is_foreign = self.device.type == "cuda", self.device.type != "cpu" and bool(self.spec.own_code)
        with (
            torch.cuda.device(self.device) if is_cuda else nullcontext(),
            MixedDevices() if is_foreign else nullcontext(),
        ):
            yield

    @property
    def why_in_python(self) -> str | None:
        """Why its training episodes are played through Python. None where they are compiled."""
        return self._rounds.why_in_python(Explorer(self.learner, np.random.default_rng(0)))

    def play(self, greedily: bool = False) -> Round:
        """Begin one exploring episode in each environment, with the weights as they are now."""
        seeds = episode_seeds(self.spec.seed, Purpose.TRAINING, self.episodes + self.lost_episodes, self.env.size)
        with self._randomness(0) as random:
            if self._past:
                self._past.draw(random)
            explorer = Policy(self.learner.agent) if greedily else Explorer(self.learner, random)
            if not self._rounds.why_in_python(explorer):
                return self._rounds.start(explorer, seeds)
            with self._acting(), doing("Playing", episodes=len(seeds)):
                return self._rounds.start(explorer, seeds, ahead=self.replay.plays_ahead and self.device.type == "cpu")

    def remember(self, episode: Episode) -> None:
        if (size := self.env.shapes.state_size) < episode.state.shape[1]:
            # An earlier release stored a state that the method never reads.
            episode = episode._replace(state=np.zeros((len(episode.state), size), np.float32))
        self.store.add(make_resident(episode, self.device) if self.store_is_resident else episode)

    def learn(self, playing: Round) -> None:
        """Store a round's episodes, and make the updates that they have earned.

        A method that plays ahead makes those of the round before instead, while this one is still being played.
        """
        figures = [self.learner.take_metrics()]
        self.learner.set_learning(True)
        with self._randomness(1) as random, self._on_the_device(), flushing_denormals(), doing("Learning"):
            figures += self._make_owed_updates(random)
            for episode, outcome in self._kept_of(playing):
                self._count_in(episode, outcome)
                if not self.replay.plays_ahead:
                    figures += self._make_owed_updates(random)
            if self.step >= self.spec.learner.steps:
                figures += self._make_owed_updates(random)
        self.rounds += 1
        self._read(figures)

    def _kept_of(self, playing: Round) -> list[tuple[Episode, Outcome]]:
        """Waits for the round. The rest of its episodes were lost to crashes."""
        played = [(each.episode, each.outcome) for each in playing() if each and each.episode]
        self._watch.note_round(len(played))
        self.lost_episodes += self.env.size - len(played)
        return played

    def _count_in(self, episode: Episode, outcome: Outcome) -> None:
        """Fractions of an update carry over, so the number of environments can't change the updates per episode."""
        self.remember(episode)
        self.learner.step = self.step = self.step + episode.steps
        self.episodes += 1
        won = outcome.won if has_wins(self.task, self.env) else None
        self.learner.note_episode(outcome.total_reward, won, outcome.length)
        self.recent["train_return"].append(outcome.total_reward)
        self.recent["train_length"].append(outcome.length)
        if len(self.store) < self.store.batch_episodes:
            # The first full batch earns an update, which also keeps an on-policy method's batches fresh.
            self.updates_owed = 1 - self.replay.updates_per_episode
        else:
            self.updates_owed += self.replay.updates_per_episode

    def _next_batch(self, random: np.random.Generator) -> Batch:
        stored = range(self.episodes - len(self.store), self.episodes)
        picked, weighed = self.learner.pick_episodes(stored, random)
        numbers, weights = [int(n) for n in picked], None if weighed is None else [float(w) for w in weighed]
        if not numbers or not all(number in stored for number in numbers):
            raise UsageError(f"{self.spec.algo} must pick episodes from {stored.start} to {stored[-1]}, not {numbers}")
        if weights is not None and not (len(weights) == len(numbers) and all(0 <= w < math.inf for w in weights)):
            raise UsageError(f"{self.spec.algo} must give each episode that it picks one finite weight of 0 or more")
        episodes = [self.store.episodes[number - stored.start] for number in numbers]
        return Batch(episodes, self.replay.skip_dead_agents, self.device, numbers, weights)

    def _make_owed_updates(self, random: np.random.Generator) -> list[Metrics]:
        figures = []
        while self.updates_owed >= 1 - 1e-6 and len(self.store) >= self.store.batch_episodes:
            figures.append(self.learner.learn(batch := self._next_batch(random), self.step))
            # Looking makes the host wait for any device but the CPU.
            if self.spec.own_code and (self.device.type == "cpu" or not self.updates % UPDATES_BETWEEN_LOOKS):
                batch.refuse_changes(self.spec.algo)
            self.updates_owed -= 1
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

    @property
    def must_imitate(self) -> bool:
        return bool(self.spec.learner.imitation_steps and not self.step)

    def imitate(self) -> None:
        """The policy that the run starts from plays, and its agent is then fitted to this method."""
        episodes, learner = list[Episode](), self.learner
        while self.step < self.spec.learner.imitation_steps:
            # A policy gradient would take another method's values for logits, and play almost at random.
            for episode, outcome in self._kept_of(self.play(greedily=learner.on_policy)):
                self._count_in(episode, outcome)
                episodes.append(episode)
            self.rounds += 1

        def next_batch() -> Batch:
            if len(self.store) >= self.store.batch_episodes and not learner.on_policy:
                return self._next_batch(random)
            picked = random.permutation(len(episodes))[: self.store.batch_episodes]
            return Batch([episodes[number] for number in picked], self.replay.skip_dead_agents, self.device)

        # A CUDA graph would leave out the pull to the old choices.
        graphed_step, learner.graphed_step = learner.graphed_step, None
        with self._randomness(3) as random, self._on_the_device(), flushing_denormals(), doing("Imitating"):
            self.updates += imitate(learner, next_batch)
        learner.graphed_step, self.updates_owed = graphed_step, 0
        if learner.on_policy:
            self.store.clear()

    def play_and_learn(self) -> None:
        self.learn(self.play())

    def figures(self) -> dict[str, float]:
        recent = {name: fmean(values) for name, values in self.recent.items()}
        with self._on_the_device():
            return {name: float(value) for name, value in self.learner.schedules().items()} | recent

    def test(self, number: int = 0) -> Evaluation:
        """Each `number` has episodes of its own."""
        size = self.spec.test_episodes
        seeds = episode_seeds(self.spec.seed, Purpose.TEST, number * size, size)
        with self._randomness(2), self._acting(), doing("Evaluating", episodes=size):
            policy = Policy(self.learner.agent, self.spec.learner.sampled_evaluation)
            return evaluate_policy(self.test_env, policy, seeds, self.task.has_wins)

    def keep_as_an_opponent(self) -> None:
        """In self-play. The stage's first weights are kept from its start."""
        if self._past and self.rounds:
            self._past.keep_the_present()

    def checkpoint(self) -> Checkpoint:
        fields = self.spec, self.env.shapes, self.learner.state_dict(), self.step, self.env.version
        with self._acting():
            record = own_agent_record(self.learner) if self.spec.own_code else None
        return Checkpoint(*fields, own_agent=record is not None, own_record=record)

    def state(self) -> dict[str, Any]:
        """All but the replay store."""
        return {
            "counters": {name: getattr(self, name) for name in COUNTERS},
            "recent": {name: list(values) for name, values in self.recent.items()},
            "networks": self.learner.state_dict(),
            "training": self.learner.training_state(),
            "past_policies": self._past.weights if self._past else [],
        }

    def load_state(self, state: dict[str, Any]) -> None:
        for name in COUNTERS:
            setattr(self, name, state["counters"][name])
        for name, values in state["recent"].items():
            self.recent[name].extend(values)
        self.learner.load_state_dict(state["networks"])
        self.learner.load_training_state(state["training"])
        if self._past:
            self._past.weights = state["past_policies"]
        self.learner.step = self.step
