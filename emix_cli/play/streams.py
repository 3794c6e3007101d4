"""Many environments that never wait for each other: each starts its next episode as soon as one has ended."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import Timestep
from emix_cli.envs.masks import check_actions
from emix_cli.envs.stepping import CompiledEnv
from emix_cli.experience.seeds import RANGE, Purpose, episode_seeds
from emix_cli.kernels.compiling import call_at, copy_to, kernel
from emix_cli.kernels.matrices import Floats
from emix_cli.kernels.parts import Parts, in_parts, span_of
from emix_cli.play.episode_kernel import Actions, Task
from emix_cli.play.outcomes import Outcome

# Small enough that sixteen threads end a group together.
PLACES_IN_A_PART = 4


class Tallies(NamedTuple):
    """Of each place's episode so far."""

    moments: NDArray[np.int64]
    total_reward: NDArray[np.float64]


@kernel
def _write_flags(flags: NDArray[np.bool_], row: NDArray[np.float32]) -> None:
    for place in range(len(flags)):
        row[place] = flags[place]


@kernel
def _write_moment(now: Timestep, env: int, row: NDArray[np.float32]) -> None:
    """All but the last three facts of `Moments`."""
    (_, n_agents, n_actions), at = now.avail.shape, now.obs[env].size
    copy_to(row, now.obs[env])
    copy_to(row[at:], now.state[env])
    at += now.state.shape[1]
    for agent in range(n_agents):
        _write_flags(now.avail[env, agent], row[at + agent * n_actions :])
    _write_flags(now.alive[env], row[at + n_agents * n_actions :])
    row[-4] = now.reward[env]


@in_parts
def _step(
    part: int, parts: Parts, offset: int, task: Task, tallies: Tallies, limit_is_terminal: bool, rows: Floats
) -> None:
    (rules, world, now, actions), (first, end) = task, span_of(part, parts)
    for env in range(offset + first, offset + end):
        call_at(rules, (env, env + 1, world, now, actions))
        _write_moment(now, env, rows[env])
        rows[env, -3], rows[env, -2] = tallies.moments[env] == 0, now.terminated[env] | now.truncated[env]
        rows[env, -1] = now.terminated[env] | (now.truncated[env] & limit_is_terminal)
        tallies.moments[env] += 1
        tallies.total_reward[env] += now.reward[env]


class Streams:
    """Its state is its recent actions and no more, since playing those again gives back every environment."""

    def __init__(
        self, env: CompiledEnv, seed: int, time_limit_is_terminal: bool, rows: Floats, actions: Actions, ticks: int
    ) -> None:
        """It reads `actions` [place, agent] and fills `rows` [place, feature]. It can play `ticks` ticks again."""
        self.env, self._rows, self._actions, self._limit_is_terminal = env, rows, actions, time_limit_is_terminal
        self._first_seed = episode_seeds(seed, Purpose.TRAINING, 0, 1)[0]
        self.begun = np.zeros(env.size, np.int64)  # how many episodes each place has started
        # By tick, in a ring: where an episode starts, and the actions that lead to it.
        ring = ticks + env.shapes.episode_limit + 2
        self._starts, self._played = np.ones((ring, env.size), np.bool_), np.zeros((ring, *actions.shape), np.int16)
        self._tallies, self._ended = Tallies(np.zeros(env.size, np.int64), np.zeros(env.size)), list[tuple[Any, ...]]()
        self._last_cut = -(-env.shapes.episode_limit // 2)
        env.timestep.begin(0)

    def _play(self, tick: int, group: slice) -> None:
        env, tallies = self.env, self._tallies
        if len(places := self._starts[tick % len(self._starts), group].nonzero()[0] + group.start):
            env.restart(places, ((self._first_seed + self.begun[places] * env.size + places) % RANGE).view(np.uint64))
            self.begun[places] += 1
            tallies.moments[places] = tallies.total_reward[places] = 0
        task = env.address, env.world, env.timestep, self._actions
        parts = Parts(group.stop - group.start, PLACES_IN_A_PART)
        _step(parts, group.start, task, tallies, self._limit_is_terminal, self._rows)
        if 0 < tick <= self._last_cut:
            # Each place is cut short once, at its own tick. Otherwise a round would show one phase of every episode.
            self._rows[group, -2][(tick - 1 - group.start) % self._last_cut :: self._last_cut] = 1

    def step(self, tick: int, group: slice) -> None:
        """Bring this group of places to this tick."""
        now, ring = self.env.timestep, len(self._starts)
        self._played[tick % ring, group] = self._actions[group]
        self._play(tick, group)
        self._starts[(tick + 1) % ring, group] = self._rows[group, -2]
        if len(places := (now.terminated[group] | now.truncated[group]).nonzero()[0] + group.start):
            self._ended.append((now.won[places], self._tallies.total_reward[places], self._tallies.moments[places] - 1))

    def steps_into(self, ticks: range) -> int:
        """How many steps led to these recent ticks. An episode's start is not a step."""
        return int(np.count_nonzero(~self._starts[np.array(ticks) % len(self._starts)]))

    def take_outcomes(self) -> list[Outcome]:
        """Of the episodes that have ended since the last call."""
        ended, self._ended = self._ended, []
        return (
            list(map(Outcome, *(np.concatenate(column).tolist() for column in zip(*ended, strict=True))))
            if ended
            else []
        )

    def state(self) -> dict[str, NDArray[Any]]:
        return {"begun": self.begun, "starts": self._starts, "played": self._played}

    def play_again(self, state: dict[str, NDArray[Any]], next_tick: int) -> Iterator[int]:
        """Take up a state. It yields each tick once `rows` show it, and `actions` are those that led to it.

        A place waits for the first start that is remembered, which is always before the last `ticks` ticks.
        """
        for name, array in self.state().items():
            array[:] = state[name]
        ring, now = len(self._starts), self.env.timestep
        ticks = range(max(next_tick - ring + 1, 0), next_tick)
        self.begun -= self._starts[np.array(ticks, np.int64) % ring].sum(0)
        now.begin(0)
        for tick in ticks:
            self._actions[:] = self._played[tick % ring]
            check_actions(now.avail, self._actions, np.flatnonzero(~now.over))
            self._play(tick, slice(0, self.env.size))
            yield tick
