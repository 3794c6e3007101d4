"""The stage that learns from its own play. Its steps are the environment's."""

from contextlib import nullcontext
from typing import Any

import numpy as np
import torch

from emix_cli.base.status import doing
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.opponents.names import SELF
from emix_cli.envs.tasks import has_wins
from emix_cli.evaluation.company import company_for
from emix_cli.evaluation.scores import LossWatch
from emix_cli.experience.batch import Batch
from emix_cli.experience.devices import home_of_store
from emix_cli.experience.episode import Episode, bytes_per_moment
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.experience.store import ReplayStore
from emix_cli.learner.declarations import gives_logits
from emix_cli.learner.explorer import Explorer
from emix_cli.methods.method import Metrics
from emix_cli.play.attacks import WorstAttack
from emix_cli.play.outcomes import Outcome
from emix_cli.play.policy import Policy
from emix_cli.play.rounds import Round, Rounds
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.training.memory import store_moments
from emix_cli.training.self_play import PastPolicies
from emix_cli.training.stage import BatchSource, Guard, Stage


class Trainer(Stage):
    def __init__(self, spec: RunSpec, env: BatchedEnv, device: torch.device) -> None:
        super().__init__(spec, env, device)
        moments, replay = store_moments(spec, env.shapes), self.replay
        home = home_of_store(device, moments * bytes_per_moment(env.shapes))
        self.store = ReplayStore(moments, replay.max_episodes, replay.max_bytes, spec.learner.batch_episodes, home)
        self._watch, self._past = LossWatch(), None
        self.updates_owed = 1 - replay.updates_per_episode
        accounts, self._company = ["own_reward"] * self.learner.reads_rewards, company_for(self.task, env, spec)
        attack = self._company and self._company.attack
        self._worst = attack if isinstance(attack, WorstAttack) else None
        self._rounds = Rounds(
            env, keeps_episodes=True, time_limit_is_terminal=spec.time_limit_is_terminal, accounts=accounts
        )
        if spec.opponent == SELF:
            self.evaluator = self.evaluator._replace(env=spec.scored_task.open(env.size))
            self._past = PastPolicies(env, self.learner.agent, spec.learner.sampled_evaluation)

    def start_from(self, checkpoint: Checkpoint, step: int = 0) -> None:
        super().start_from(checkpoint, step)
        if self._past:
            self._past.forget_the_past()

    def advance(self, changing: Guard) -> None:
        if self.spec.learner.imitation_steps and not self.step:
            with changing():
                return self.fit_the_agent([(self, self.play_to_imitate(self.spec.learner.imitation_steps))])
        # A method of the user's may change as it acts, so a stop in there goes back to an earlier round.
        with changing() if self.spec.own_code else nullcontext():
            playing = self.play()
        with changing():
            return self.learn(playing)

    @property
    def why_in_python(self) -> str | None:
        """Why its training episodes are played through Python. None where they are compiled."""
        return self._rounds.why_in_python(Explorer(self.learner, np.random.default_rng(0), self._company))

    def play(self, greedily: bool = False) -> Round:
        """Begin one exploring episode in each environment, with the weights as they are now."""
        seeds = episode_seeds(self.spec.seed, Purpose.TRAINING, self.episodes + self.lost_episodes, self.env.size)
        with self.stopwatch.timing("playing"), self._randomness(0) as random:
            if self._past:
                self._past.draw(random)
            explorer = (
                Policy(self.learner.agent, company=self._company)
                if greedily
                else Explorer(self.learner, random, self._company)
            )
            if not self._rounds.why_in_python(explorer):
                return self._rounds.start(explorer, seeds)
            explorer.agent = self.updater.actor()
            with self.updater.on_its_device(), doing("Playing", episodes=len(seeds)):
                return self._rounds.start(explorer, seeds, ahead=self.replay.plays_ahead and self.device.type == "cpu")

    def learn(self, playing: Round) -> None:
        """Store a round's episodes, and make the updates that they have earned.

        A method that plays ahead makes those of the round before instead, while this one is still being played.
        """
        figures, first_step = [self.learner.take_metrics()], self.step
        with self._learning() as random:
            figures += self._make_owed_updates(random)
            for episode, outcome in self._kept_of(playing):
                self._count_in(episode, outcome)
                if not self.replay.plays_ahead:
                    figures += self._make_owed_updates(random)
            if self.step >= self.spec.learner.steps:
                figures += self._make_owed_updates(random)
        self._end_round(figures, first_step)

    def _kept_of(self, playing: Round) -> list[tuple[Episode, Outcome]]:
        """Waits for the round. The rest of its episodes were lost to crashes."""
        with self.stopwatch.timing("playing"):
            played = [(each.episode, each.outcome) for each in playing() if each and each.episode]
        if self._worst:
            self._worst.calibrate()
        if self._company:
            discount = self.spec.learner.discount
            played = [
                (episode.without_teammates().until_all_are_dead(discount), outcome) for episode, outcome in played
            ]
        self._watch.note_round(len(played))
        self.lost_episodes += self.env.size - len(played)
        return played

    def _count_in(self, episode: Episode, outcome: Outcome) -> None:
        """Fractions of an update carry over, so the number of environments can't change the updates per episode."""
        self.store.add(episode)
        self.learner.step = self.step = self.step + outcome.length
        self.episodes += 1
        won = outcome.won if has_wins(self.task, self.env) else None
        self.learner.note_episode(outcome.total_reward, won, outcome.length)
        self.updater.recent["train_return"].append(outcome.total_reward)
        self.updater.recent["train_length"].append(outcome.length)
        if len(self.store) < self.store.batch_episodes:
            # The first full batch earns an update, which also keeps an on-policy method's batches fresh.
            self.updates_owed = 1 - self.replay.updates_per_episode
        else:
            self.updates_owed += self.replay.updates_per_episode

    def _make_owed_updates(self, random: np.random.Generator) -> list[Metrics]:
        figures = []
        while self.updates_owed >= 1 - 1e-6 and len(self.store) >= self.store.batch_episodes:
            figures.append(self._update(self._next_batch(random)))
            self.updates_owed -= 1
        return figures

    def play_to_imitate(self, until: int) -> BatchSource:
        """The policy that the run starts from plays up to this step, so that its agent can be fitted to the method."""
        episodes, learner = list[Episode](), self.learner
        while self.step < until or not episodes:
            # A policy gradient would take another method's values for logits, and play almost at random.
            for episode, outcome in self._kept_of(self.play(greedily=gives_logits(type(learner)))):
                self._count_in(episode, outcome)
                episodes.append(episode)
            self.rounds += 1

        def next_batch(random: np.random.Generator) -> Batch:
            if len(self.store) >= self.store.batch_episodes and not learner.on_policy:
                return self._next_batch(random)
            picked = random.permutation(len(episodes))[: self.store.batch_episodes]
            return Batch([episodes[number] for number in picked], self.replay.skip_dead_agents, self.device)

        return next_batch

    def play_and_learn(self) -> None:
        self.learn(self.play())

    def note_test(self) -> None:
        """In self-play, the policy joins the opponents. The stage's first weights are there from its start."""
        if self._past and self.rounds:
            self._past.keep_the_present()

    def state(self) -> dict[str, Any]:
        own = {"past_policies": self._past.weights if self._past else []}
        return super().state() | own | ({"attack_threshold": self._worst.threshold} if self._worst else {})

    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        if self._worst:
            self._worst.threshold = state["attack_threshold"]
        if self._past:
            self._past.weights = state["past_policies"]
