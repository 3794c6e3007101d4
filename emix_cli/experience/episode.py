"""One episode, stored without padding."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.shapes import Shapes

Records = dict[str, NDArray[Any]]


class Chooser(IntEnum):
    """Whose choice an action was."""

    POLICY, TEAMMATE, ATTACKER, NOISE = range(4)


class Episode(NamedTuple):
    """T steps join T + 1 moments. `obs` and `avail` hold each agent's living moments, one agent after another.

    A dead agent sees zeros and has only action 0, so nothing is stored for it. In an episode of a replay store,
    `obs`, `avail` and `state` are `Stored` arrays.
    """

    obs: NDArray[np.float32]  # [sum(lifetimes), feature]
    avail: NDArray[np.bool_]  # [sum(lifetimes), action]
    lifetimes: NDArray[np.int64]  # [agent], in moments
    state: NDArray[np.float32]  # [T + 1, feature]
    actions: NDArray[np.int16]  # [T + 1, agent]; the last row was chosen but never played
    reward: NDArray[np.float32]  # [T]
    terminal: bool  # nothing follows the last moment, so its value is zero
    records: Records = {}  # what the method kept while acting, each [sum(lifetimes), ...]
    own_state: Records = {}  # what the agent's `start_episode` gave
    accounts: Records = {}  # each [T, agent]: its own reward and its damage, where they were asked for
    choosers: NDArray[np.int8] | None = None  # [T + 1, agent], unless the policy chose every action
    chosen: NDArray[np.int16] | None = None  # [T + 1, agent]: the `actions` before a learner was attacked

    @classmethod
    def from_moments(
        cls,
        obs: NDArray[np.float32],
        avail: NDArray[np.bool_],
        alive: NDArray[np.bool_],
        state: NDArray[np.float32],
        actions: NDArray[np.integer],
        reward: NDArray[np.floating],
        terminal: bool,
        records: Records | None = None,
    ) -> "Episode":
        """From arrays indexed [moment, agent, ...]."""
        living = alive.T
        return cls(
            obs=obs.swapaxes(0, 1)[living],
            avail=avail.swapaxes(0, 1)[living],
            lifetimes=living.sum(1),
            state=state,
            actions=actions.astype(np.int16),
            reward=reward.astype(np.float32),
            terminal=terminal,
            records={name: values.swapaxes(0, 1)[living] for name, values in (records or {}).items()},
        )

    @property
    def steps(self) -> int:
        return len(self.reward)

    @property
    def choices(self) -> NDArray[np.int16]:
        return self.actions if self.chosen is None else self.chosen

    @property
    def alive(self) -> NDArray[np.bool_]:
        """[moment, agent]"""
        return np.arange(self.steps + 1)[:, None] < self.lifetimes

    def by_moment(self, rows: NDArray[Any]) -> NDArray[Any]:
        """From rows like those of `obs` to [moment, agent, ...], with zeros for the dead."""
        spread = np.zeros((len(self.lifetimes), self.steps + 1, *rows.shape[1:]), rows.dtype)
        spread[self.alive.T] = rows
        return spread.swapaxes(0, 1)

    def without_teammates(self) -> "Episode":
        """As its learner knows it: a teammate's seat is like that of an agent who was never alive."""
        if self.choosers is None:
            return self
        is_own = self.choosers[0] != Chooser.TEAMMATE
        rows, lifetimes = np.repeat(is_own, self.lifetimes), self.lifetimes * is_own
        records = {name: values[rows] for name, values in self.records.items()}
        return self._replace(
            obs=self.obs[rows], avail=self.avail[rows], lifetimes=lifetimes, records=records, choosers=None
        )

    def until_all_are_dead(self, discount: float) -> "Episode":
        """What teammates earn after that is paid with the last step, since no value could carry it."""
        if (steps := int(self.lifetimes.max())) >= self.steps:
            return self

        def folded(rewards: NDArray[np.float32]) -> NDArray[np.float32]:
            rest = discount ** np.arange(len(rewards) - steps + 1) @ rewards[steps - 1 :]
            return np.concatenate([rewards[: steps - 1], [rest]], dtype=np.float32)

        return self._replace(
            state=self.state[: steps + 1],
            actions=self.actions[: steps + 1],
            chosen=None if self.chosen is None else self.chosen[: steps + 1],
            reward=folded(self.reward),
            accounts={name: folded(values) for name, values in self.accounts.items()},
            terminal=True,
        )

    @property
    def nbytes(self) -> int:
        arrays = self.obs, self.avail, self.lifetimes, self.state, self.actions, self.reward, *self.records.values()
        return sum(array.nbytes for array in (*arrays, *self.own_state.values(), *self.accounts.values()))


def bytes_per_moment(shapes: Shapes) -> int:
    """With every agent alive."""
    return shapes.n_agents * (4 * shapes.obs_size + shapes.n_actions + 2) + 4 * shapes.state_size + 4
