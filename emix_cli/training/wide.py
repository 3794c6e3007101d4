"""The stage that learns from its own play in many environments at once, all on the device but the rules."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from emix_cli.base.errors import UsageError, first_line
from emix_cli.base.status import count, doing, note
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.stepping import CompiledEnv
from emix_cli.experience.window_batch import WindowBatch
from emix_cli.experience.windows import WindowStore
from emix_cli.kernels.calling import flushing_denormals
from emix_cli.learner.declarations import gives_logits, is_capturable
from emix_cli.learner.graphs import capture_on_cuda
from emix_cli.methods.method import Method, Metrics
from emix_cli.networks.agent import starts_episodes
from emix_cli.networks.sequential_agent import SequentialAgent
from emix_cli.play.choosing import Way
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.training.evaluator import Evaluator
from emix_cli.training.memory import rounds_of_windows
from emix_cli.training.stage import Guard, Stage
from emix_cli.training.wide_play import WidePlay


def _why_unfit(spec: RunSpec, env: BatchedEnv, method: Method) -> str | None:
    if reason := getattr(env, "needs_python", None):
        return str(reason)
    if not isinstance(env, CompiledEnv):
        return "its task is not a built-in one"
    if not is_capturable(spec.method, spec.own_code):
        return f"{spec.algo} with this agent is not marked as capturable"
    if (way := method.compiled_way()) is None or way.masks_last:
        return "the method explores or records in its own way"
    if spec.teammates or spec.attack:
        return "it has teammates or an attacker"
    if isinstance(method.agent, SequentialAgent):
        return "its agents choose in turn"
    if not spec.learner.share_parameters:
        return "its agents don't share one network"
    return "its agent has a start_episode" if starts_episodes(method.agent) else None


class WideTrainer(Stage):
    """Its method learns from windows, which a batch and the store count in place of episodes."""

    def __init__(self, spec: RunSpec, env: BatchedEnv, device: torch.device) -> None:
        super().__init__(spec, env, device)
        if reason := _why_unfit(spec, env, self.learner):
            raise UsageError(f"this run can't train wide, since {reason}; use --preset fast")
        # The training environments are always in the middle of their episodes.
        self.evaluator = Evaluator(spec, self.task.open(min(spec.test_episodes, self.task.evaluation_envs)))

    @property
    def _way(self) -> Way:
        return self.learner.compiled_way() or Way()

    @cached_property
    def play(self) -> WidePlay:
        """It is made when the stage begins, so that the stages of a run don't all hold their memory at once."""
        spec, env, agent = self.spec, self.env, self.learner.agent
        assert isinstance(env, CompiledEnv) and spec.learner.window_steps
        rounds = rounds_of_windows(spec, env.shapes)
        with self._randomness(4), self.updater.on_its_device():
            store = WindowStore(
                env.shapes,
                env.size,
                spec.learner.window_steps,
                rounds,
                agent.memory_size,
                self._way.record,
                self.device,
            )
            play = WidePlay(env, store, agent, self._way, spec.seed, spec.time_limit_is_terminal)
            try:
                for actor in play.actors if self.updater.graphs else ():
                    actor.capture(partial(capture_on_cuda, self.device))
            except RuntimeError as error:
                note(f"{spec.algo} acts without a CUDA graph, which is slower: {first_line(error)}.")
        return play

    @property
    def stored(self) -> int:
        return len(self._stored) if "play" in vars(self) else 0

    @property
    def _stored(self) -> range:
        return self.play.store.numbers(self.play.rounds)

    def advance(self, changing: Guard) -> None:
        settings, first_step, figures = self.spec.learner, self.step, list[Metrics]()
        with changing():
            if settings.imitation_steps and not self.step:
                return self._imitate()
            with self._learning() as random:
                owed = self.updates_owed
                for done in self.play.round(self._way, self.stopwatch):
                    # These learn from earlier rounds. On a GPU they run while the cores step the next group.
                    figures += self._make_owed_updates(random, leaving=owed * (1 - done))
                self._count_in()
                if self.learner.on_policy:
                    figures += self._go_over_the_round(random)
                elif len(self._stored) >= settings.batch_episodes:
                    self.updates_owed += self.replay.updates_per_episode * self.env.size
                    if not self.replay.plays_ahead or self.step >= settings.steps:
                        figures += self._make_owed_updates(random)
            return self._end_round(figures, first_step)

    def _count_in(self) -> None:
        play, recent = self.play, self.updater.recent
        ticks = range((play.rounds - 1) * play.store.length + 1, play.rounds * play.store.length + 1)
        steps, outcomes = play.streams.steps_into(ticks), play.streams.outcomes_at(ticks)
        self.learner.step = self.step = self.step + steps
        self.episodes += len(outcomes)
        for won, total_reward, length in outcomes:
            self.learner.note_episode(total_reward, won if self.task.has_wins else None, length)
        for name, column in ("train_return", 1), ("train_length", 2):
            if outcomes:
                recent[name].extend(outcome[column] for outcome in outcomes)
        count(steps=steps)

    def _batch_of(self, numbers: list[int], weights: list[float] | None = None) -> WindowBatch:
        return WindowBatch(self.play.store, numbers, self.replay.skip_dead_agents, weights)

    def _next_batch(self, random: np.random.Generator) -> WindowBatch:
        return self._batch_of(*self.updater.pick(self._stored, random))

    def _make_owed_updates(self, random: np.random.Generator, leaving: float = 0) -> list[Metrics]:
        figures = []
        while self.updates_owed - leaving >= 1 - 1e-6:
            figures.append(self._update(self._next_batch(random)))
            self.updates_owed -= 1
        return figures

    def _go_over_the_round(self, random: np.random.Generator) -> list[Metrics]:
        settings, stored = self.spec.learner, self._stored
        orders = [stored.start + random.permutation(len(stored)) for _ in range(settings.window_passes)]
        return [
            self._update(self._batch_of(numbers))
            for numbers in np.reshape(orders, (-1, settings.batch_episodes)).tolist()
        ]

    def _imitate(self) -> None:
        """The policy that the run starts from plays, and its agent is then fitted to this method."""
        while self.step < self.spec.learner.imitation_steps or len(self._stored) < self.spec.learner.batch_episodes:
            # A policy gradient would take another method's values for logits, and play almost at random.
            with self._learning(), doing("Playing"):
                list(self.play.round(Way() if gives_logits(type(self.learner)) else self._way, self.stopwatch))
                self._count_in()
            self.rounds += 1
        self.fit_the_agent([(self, self._next_batch)])

    def finish(self) -> None:
        vars(self).pop("play", None)

    def go_on_from(self, checkpoint: Checkpoint, totals: dict[str, int]) -> None:
        super().go_on_from(checkpoint, totals)
        # No place can have begun more episodes than this, so no seed is played twice.
        self.play.streams.begun[:] = self.step // self.env.size + 2

    def state(self) -> dict[str, Any]:
        return super().state() | {"play": self.play.state()}

    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        with flushing_denormals():
            self.play.load_state(state["play"])
