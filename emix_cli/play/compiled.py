"""The fast path of `Rounds`: whole episodes in compiled code, for the GRU or the set agent on a built-in task."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emix_cli.base.status import count
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.stepping import CompiledEnv
from emix_cli.experience.episode import Episode
from emix_cli.kernels.compiling import address_of
from emix_cli.kernels.layers import BLOCK, Layers
from emix_cli.kernels.threads import Work, even_share, spans
from emix_cli.networks import operations
from emix_cli.networks.agent import Agent, starts_episodes
from emix_cli.networks.fused_agent import FusedAgent
from emix_cli.play.choosing import Way
from emix_cli.play.episode_kernel import TALLY, Actor, Log, play_episodes
from emix_cli.play.outcomes import Outcome, Played

# It has the type of every matrix inside a kernel, whose rows may lie apart.
_ANY_MATRIX = np.empty((2, 3), np.float32)[:, :2]


def why_not_compiled(env: BatchedEnv, agent: Agent) -> str | None:
    if reason := getattr(env, "needs_python", None):
        return str(reason)
    if not isinstance(env, CompiledEnv):
        return "only built-in tasks are compiled"
    if not isinstance(agent, FusedAgent):
        return "only the shared gru and set agents are compiled"
    weights = agent.kernel_weights() if agent.sees_id and not starts_episodes(agent) else None
    if not (weights and operations.kernels_take(weights[0].new_empty(0, device="cpu"))):
        return "only an unchanged, unnormalised agent with agent_id and a hidden_size divisible by 16 is compiled"
    return None if agent.shapes.has_the_team_of(env.shapes) else "the agent is for another team"


class CompiledPlayer:
    """Plays one round at a time. Helper threads begin it at `start`, with the weights as they then are."""

    def __init__(self, env: BatchedEnv, keeps_episodes: bool) -> None:
        assert isinstance(env, CompiledEnv)
        self.env, self._keeps_episodes = env, keeps_episodes
        shapes, size = env.shapes, env.size
        room = shapes.episode_limit + 1 if keeps_episodes else 1
        self._actions = np.zeros((size, shapes.n_agents), np.int64)
        self._log = Log(
            obs=np.empty((size, shapes.n_agents * room, shapes.obs_size), np.float32),
            avail=np.empty((size, shapes.n_agents * room, shapes.n_actions), np.bool_),
            recorded=np.empty((size, shapes.n_agents * room), np.float32),
            lifetimes=np.zeros((size, shapes.n_agents), np.int64),
            state=np.empty((size, room, shapes.state_size), np.float32),
            actions=np.empty((size, room, shapes.n_agents), np.int16),
            reward=np.empty((size, room), np.float32),
        )
        self._tallies, self._way = np.zeros(0, TALLY), Way()
        self._work: Work[tuple[int, int]] | None = None

    def _arguments(self, agent: Agent, rules: int) -> tuple[Any, ...]:
        assert isinstance(agent, FusedAgent)
        columns = agent.shapes.columns
        last_action = columns.last_action.start if agent.sees_previous_action else -1
        act, network = agent.compiled_actor(Layers([weight.cpu() for weight in agent.kernel_weights() or ()]))
        address = address_of(act, network, _ANY_MATRIX, _ANY_MATRIX, _ANY_MATRIX)
        actor = Actor(address, network, columns.size, agent.memory_size, last_action, columns.id.start)
        return (rules, self.env.world, self.env.timestep, self._actions), actor, self._way, self._tallies, self._log

    def compile(self, agent: Agent) -> None:
        """Without the task's rules."""
        play_episodes(0, 0, *self._arguments(agent, 0))

    def start(self, agent: Agent, seeds: Sequence[int], way: Way, random: np.random.Generator | None) -> None:
        """One episode per seed. Each explores by a stream of its own, drawn from `random`."""
        if self._work:
            self._work.abandon()
        env, size = self.env, len(seeds)
        env.reset(seeds)
        # An agent may be dead by the first moment, and then nothing else writes its lifetime.
        self._log.lifetimes.fill(0)
        self._tallies, self._way = np.zeros(size, TALLY), way._replace(epsilon=float(way.epsilon))
        if random:
            self._tallies["random_state"] = random.integers(2**64, size=size, dtype=np.uint64)
        arguments = self._arguments(agent, env.address)
        # Compiled here, since a helper that compiled it would hold up the caller.
        play_episodes(0, 0, *arguments)
        together = min(-(-BLOCK // env.shapes.n_agents), even_share(size))
        self._work = Work(lambda span: play_episodes(*span, *arguments), spans(size, together), size - 1)

    def finish(self, time_limit_is_terminal: bool) -> list[Played | None]:
        """Waits for the round's end, and helps it along."""
        assert self._work
        self._work.finish()
        now, played = self.env.timestep, list[Played | None]()
        columns = self._tallies[["total_reward", "moments", "obs_change", "steps_lived"]].tolist()
        for env, (total_reward, moments, *change) in enumerate(columns):
            terminal = time_limit_is_terminal or bool(now.terminated[env])
            episode = self._episode(env, moments, terminal) if self._keeps_episodes else None
            played.append(Played(Outcome(bool(now.won[env]), total_reward, moments - 1), episode, *change))
        if not self._keeps_episodes:
            count(episodes=len(played))
        return played

    def _episode(self, env: int, moments: int, terminal: bool) -> Episode:
        log, lived = self._log, self._log.lifetimes[env].sum()
        return Episode(
            obs=log.obs[env, :lived].copy(),
            avail=log.avail[env, :lived].copy(),
            lifetimes=log.lifetimes[env].copy(),
            state=log.state[env, :moments].copy(),
            actions=log.actions[env, :moments].copy(),
            reward=log.reward[env, 1:moments].copy(),
            terminal=terminal,
            records={self._way.record: log.recorded[env, :lived].copy()} if self._way.record else {},
        )
