"""Rounds in compiled code, for the stock agent on a built-in task. Any other pair goes through the collector."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.stepping import CompiledEnv
from emix_cli.play.rounds import Outcome
from emix_cli.experience.episode import Episode
from emix_cli.networks import operations
from emix_cli.networks.agent import Agent
from emix_cli.networks.fused.episodes import TALLY, Log, play_episodes
from emix_cli.networks.fused.layers import BLOCK, Layers
from emix_cli.threads import Work, even_share, spans


def can_play_compiled(env: BatchedEnv, agent: Agent) -> bool:
    weights = agent.sees_id and agent.kernel_weights()
    if not (
        weights and isinstance(env, CompiledEnv) and operations.kernels_take(weights[-1].new_empty(0, device="cpu"))
    ):
        return False
    ours, theirs = ((shapes.n_agents, shapes.n_actions, shapes.obs_size) for shapes in (agent.shapes, env.shapes))
    return ours == theirs


class CompiledPlayer:
    """Plays one round at a time. Helper threads begin it at `start`, with the weights as they then are."""

    def __init__(self, env: BatchedEnv, agent: Agent, keeps_episodes: bool) -> None:
        assert isinstance(env, CompiledEnv)
        self.env, self.agent = env, agent
        shapes, size = env.shapes, env.size
        room = shapes.episode_limit + 1 if keeps_episodes else 1
        self._actions = np.zeros((size, shapes.n_agents), np.int64)
        self._log = Log(
            obs=np.empty((size, shapes.n_agents * room, shapes.obs_size), np.float32),
            avail=np.empty((size, shapes.n_agents * room, shapes.n_actions), np.bool_),
            lifetimes=np.zeros((size, shapes.n_agents), np.int64),
            state=np.empty((size, room, shapes.state_size), np.float32),
            actions=np.empty((size, room, shapes.n_agents), np.int16),
            reward=np.empty((size, room), np.float32),
        )
        self._tallies = np.zeros(0, TALLY)
        self._work: Work[tuple[int, int]] | None = None

    def _arguments(self, epsilon: float) -> tuple[Any, ...]:
        layers = Layers([weight.cpu() for weight in self.agent.kernel_weights() or ()]).laid_out
        task = self.env.world, self.env.timestep, self._actions
        return *task, layers, self.agent.sees_previous_action, float(epsilon), self._tallies, self._log

    def compile(self) -> None:
        """Without the task's rules."""
        play_episodes(0, 0, 0, *self._arguments(0))

    def start(self, seeds: Sequence[int], epsilon: float = 0, random: np.random.Generator | None = None) -> None:
        """One episode per seed. Each explores by a stream of its own, drawn from `random`."""
        if self._work:
            self._work.abandon()
        env, count = self.env, len(seeds)
        env.reset(seeds)
        self._tallies = np.zeros(count, TALLY)
        if random:
            self._tallies["random_state"] = random.integers(2**64, size=count, dtype=np.uint64)
        arguments: tuple[Any, ...] = env.address, *self._arguments(epsilon)
        # Compiled here, since a helper that compiled it would hold up the caller.
        play_episodes(0, 0, *arguments)
        together = min(-(-BLOCK // env.shapes.n_agents), even_share(count))
        self._work = Work(lambda span: play_episodes(*span, *arguments), spans(count, together), count - 1)

    def outcomes(self) -> list[Outcome]:
        """Waits for the round's end, and helps it along."""
        assert self._work
        self._work.finish()
        won, totals, lengths = self.env.timestep.won, self._tallies["total_reward"], self._tallies["moments"] - 1
        return list(map(Outcome, won.tolist(), totals.tolist(), lengths.tolist()))

    def changes(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Where episodes are not kept: each one's squared change in observations, and the steps lived in it."""
        return self._tallies["obs_change"], self._tallies["steps_lived"]

    def episodes(self, time_limit_is_terminal: bool) -> list[tuple[Episode, Outcome]]:
        played, log = [], self._log
        for env, outcome in enumerate(self.outcomes()):
            lived, moments = log.lifetimes[env].sum(), outcome.length + 1
            episode = Episode(
                obs=log.obs[env, :lived].copy(),
                avail=log.avail[env, :lived].copy(),
                lifetimes=log.lifetimes[env].copy(),
                state=log.state[env, :moments].copy(),
                actions=log.actions[env, :moments].copy(),
                reward=log.reward[env, 1:moments].copy(),
                terminal=time_limit_is_terminal or bool(self.env.timestep.terminated[env]),
            )
            played.append((episode, outcome))
        return played
