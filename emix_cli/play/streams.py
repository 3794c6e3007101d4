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


# A place's episode so far. `begun` counts its episodes, and its first one is cut short at the tick `cut`.
TALLY = np.dtype([*((name, np.int64) for name in ("moments", "begun", "cut")), ("total_reward", np.float64)])
# What a place did at one tick. The rest is filled in only where an episode has ended by itself.
ENDING = np.dtype([("won", np.bool_), ("total_reward", np.float64), ("length", np.int64)], align=True)


class Ledger(NamedTuple):
    """What is kept of the ticks. Tick t lies at t modulo the length of each."""

    starts: NDArray[np.bool_]  # [tick, place]: whether an episode starts
    played: NDArray[np.int16]  # [tick, place, agent]: the actions that lead to it
    endings: NDArray[Any]  # [tick, place]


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
    part: int,
    parts: Parts,
    when: tuple[int, int, bool, bool],
    task: Task,
    tallies: NDArray[Any],
    ledger: Ledger,
    rows: Floats,
) -> None:
    """`when` has the group's first place, the tick, whether it is a new one, and whether the time limit is terminal."""
    (rules, world, now, actions), (first, end), (offset, tick, is_new, limit_is_terminal) = (
        task,
        span_of(part, parts),
        when,
    )
    slot, ring = tick % len(ledger.starts), len(ledger.starts)
    for env in range(offset + first, offset + end):
        tally, starts = tallies[env], ledger.starts[slot, env]
        if starts:
            now.reward[env] = now.terminated[env] = now.truncated[env] = now.won[env] = False
            tally.moments, tally.total_reward, tally.begun = 0, 0.0, tally.begun + 1
        call_at(rules, (env, env + 1, world, now, actions))
        is_over = now.terminated[env] | now.truncated[env]
        _write_moment(now, env, rows[env])
        rows[env, -3], rows[env, -2] = starts, is_over | (tick == tally.cut)
        rows[env, -1] = now.terminated[env] | (now.truncated[env] & limit_is_terminal)
        tally.total_reward += now.reward[env]
        if is_new:
            for agent in range(actions.shape[1]):
                ledger.played[slot, env, agent] = actions[env, agent]
            ledger.starts[(tick + 1) % ring, env] = rows[env, -2] > 0
            ending = ledger.endings[tick % len(ledger.endings), env]
            ending.won, ending.total_reward, ending.length = now.won[env], tally.total_reward, tally.moments * is_over
        tally.moments += 1


class Streams:
    """Its state is its recent actions and no more, since playing those again gives back every environment."""

    def __init__(
        self,
        env: CompiledEnv,
        seed: int,
        limit_is_terminal: bool,
        rows: Floats,
        actions: Actions,
        ticks: tuple[int, int],
    ) -> None:
        """It reads `actions` [place, agent] and fills `rows` [place, feature].

        The `ticks` are how many it can play again, and for how many it keeps the outcomes of episodes.
        """
        self.env, self._rows, self._actions, self._limit_is_terminal = env, rows, actions, limit_is_terminal
        self._first_seeds = episode_seeds(seed, Purpose.TRAINING, 0, 1)[0] + np.arange(env.size)
        ring, limit = ticks[0] + env.shapes.episode_limit + 2, env.shapes.episode_limit
        self._ledger = Ledger(
            np.ones((ring, env.size), np.bool_),
            np.zeros((ring, *actions.shape), np.int16),
            np.zeros((ticks[1], env.size), ENDING),
        )
        self._tallies = np.zeros(env.size, TALLY)
        # Without these cuts, the places would keep in step, and a round would show one phase of every episode.
        self._tallies["cut"] = 1 + np.arange(env.size) % -(-limit // 2)
        self.begun = self._tallies["begun"]
        env.timestep.begin(0)

    def step(self, tick: int, group: slice, is_new: bool = True) -> None:
        """Bring this group of places to this tick."""
        env, starts = self.env, self._ledger.starts
        if len(places := starts[tick % len(starts), group].nonzero()[0] + group.start):
            env.rewind(places, ((self._first_seeds[places] + self.begun[places] * env.size) % RANGE).view(np.uint64))
        parts, when = (
            Parts(group.stop - group.start, PLACES_IN_A_PART),
            (group.start, tick, is_new, self._limit_is_terminal),
        )
        _step(
            parts, when, (env.address, env.world, env.timestep, self._actions), self._tallies, self._ledger, self._rows
        )

    def steps_into(self, ticks: range) -> int:
        """How many steps led to these recent ticks. An episode's start is not a step."""
        return int(np.count_nonzero(~self._ledger.starts.take(ticks, 0, mode="wrap")))

    def outcomes_at(self, ticks: range) -> list[Outcome]:
        """Of the episodes that ended at these recent ticks."""
        endings = self._ledger.endings.take(ticks, 0, mode="wrap")
        return list(map(Outcome._make, endings[endings["length"] > 0].tolist()))

    def state(self) -> dict[str, NDArray[Any]]:
        return {"begun": self.begun, "starts": self._ledger.starts, "played": self._ledger.played}

    def play_again(self, state: dict[str, NDArray[Any]], next_tick: int) -> Iterator[int]:
        """Take up a state. It yields each tick once `rows` show it, and `actions` are those that led to it.

        A place waits for the first start that is remembered, which is always before the ticks that it can play again.
        """
        for name, array in self.state().items():
            array[:] = state[name]
        ring, now = len(self._ledger.starts), self.env.timestep
        ticks = range(max(next_tick - ring + 1, 0), next_tick)
        self.begun -= self._ledger.starts[np.array(ticks, np.int64) % ring].sum(0)
        now.begin(0)
        for tick in ticks:
            self._actions[:] = self._ledger.played[tick % ring]
            check_actions(now.avail, self._actions, np.flatnonzero(~now.over))
            self.step(tick, slice(0, self.env.size), is_new=False)
            yield tick
