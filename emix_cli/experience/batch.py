"""A batch of episodes as a loss reads it: plain tensors with one entry for each step."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from emix_cli.base.errors import UsageError
from emix_cli.experience.devices import to_device
from emix_cli.experience.episode import Episode
from emix_cli.experience.packing import Rows, count_up, pack_rows
from emix_cli.experience.padded_arrays import AXES, episodes_of
from emix_cli.experience.tables import located, rows_at

READ_ONLY = (
    *("obs", "next_obs", "avail", "next_avail", "actions", "next_actions", "alive", "next_alive"),
    *("weights", "real", "episode_state"),
)


def _are_equal(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(_are_equal(ours[name], theirs[name]) for name in ours)
    return isinstance(ours, Tensor) and torch.equal(ours, theirs)


class PerAgent:
    """A figure of each agent before and after each step. `now` and `next` are [step, agent, ...]."""

    def __init__(self, batch: "Batch", per_row: Tensor, of_the_dead: Tensor | float = 0) -> None:
        self._batch, self._of_the_dead = batch, of_the_dead
        self.per_row = per_row

    @cached_property
    def now(self) -> Tensor:
        return self._spread(*self._batch._rows_now)

    @cached_property
    def next(self) -> Tensor:
        return self._spread(*self._batch._rows_next)

    def _spread(self, rows: Tensor, has_row: Tensor | None) -> Tensor:
        figures = torch.unflatten(self.per_row.index_select(0, rows), 0, (len(self._batch), -1))
        if has_row is None:
            return figures
        return torch.where(has_row.view(*has_row.shape, *[1] * (figures.dim() - 2)), figures, self._of_the_dead)


class Batch:
    """Episodes laid end to end, with no padding. `next_x` is `x` after the step.

    A dead agent sees zeros and has only action 0. Each tensor is built when it is first read.
    """

    def __init__(
        self,
        episodes: Sequence[Episode],
        skip_dead_agents: bool,
        device: torch.device,
        numbers: Sequence[int] = (),
        weights: Sequence[float] | None = None,
    ) -> None:
        self.episode_numbers = list(numbers or range(len(episodes)))  # as `pick_episodes` gave them
        self._weights = weights
        self._episodes, self._skips_the_dead, self.device = episodes, skip_dead_agents, device
        self._lengths = np.array([episode.steps for episode in episodes])
        self._episode_of_step, self._time = count_up(self._lengths)
        # An episode has one moment more than it has steps.
        self._moments = np.arange(len(self._time)) + self._episode_of_step
        self._played = self._actions = np.concatenate([episode.actions for episode in episodes], dtype=np.int64)
        if any(episode.chosen is not None for episode in episodes):
            self._actions = np.concatenate([episode.choices for episode in episodes], dtype=np.int64)
        self.reward = self._tensor(np.concatenate([episode.reward for episode in episodes]))  # [step]
        self._first_attributes = {*vars(self), "_first_attributes"}

    @classmethod
    def from_arrays(
        cls,
        obs: ArrayLike,
        state: ArrayLike,
        actions: ArrayLike,
        avail_actions: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike,
        filled: ArrayLike,
        skip_dead_agents: bool = True,
        device: torch.device | str = "cpu",
    ) -> "Batch":
        """From arrays or tensors [episode, step, ...], laid out as a dataset's are."""
        given = obs, state, actions, avail_actions, reward, terminated, filled
        arrays = {name: torch.as_tensor(array).numpy(force=True) for name, array in zip(AXES, given, strict=True)}
        return cls(episodes_of(arrays), skip_dead_agents, torch.device(device))

    def with_obs(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        """The same episodes, in which the agent and every loss see `change` of each observation, [row, feature].

        Gradients pass through it. An observation changes once, whether it is read as `obs` or as `next_obs`.
        """
        twin, rows = copy.copy(self), self.rows
        for name in "obs", "next_obs", "_obs":
            vars(twin).pop(name, None)
        if (changed := change(rows.obs.clone())).shape != rows.obs.shape:
            raise UsageError(f"with_obs needs a function that keeps {list(rows.obs.shape)}, not {list(changed.shape)}")
        obs = torch.where(self.rows_alive.unsqueeze(1), changed, 0)
        twin.rows = rows._replace(inputs=torch.cat([obs, rows.inputs[:, rows.columns.obs.stop :]], 1))
        return twin

    def __len__(self) -> int:
        return len(self._time)

    @property
    def is_unread(self) -> bool:
        """Whether no tensor but the rewards and `real` has been read or set, and so none can have been changed."""
        return vars(self).keys() <= self._first_attributes | {"reward", "rewards", "real", "_seen"}

    def _unread(self) -> "Batch":
        return Batch(self._episodes, self._skips_the_dead, self.device, self.episode_numbers, self._weights)

    def refuse_changes(self, culprit: str) -> None:
        """For the tensors that are copies of what the agent and the mixers read, so that a change would not count."""
        fresh = self._unread()
        vars(fresh).update({name: vars(self)[name] for name in vars(self).keys() & {"rows", "_rows_now", "_rows_next"}})
        for name in (name for name in READ_ONLY if name in vars(self)):
            if not _are_equal(getattr(self, name), getattr(fresh, name)):
                raise UsageError(
                    f"{culprit} changes batch.{name}, which the agent and the built-in losses would never see; "
                    "work on a copy, or let batch.with_obs change what the agent sees"
                )

    @cached_property
    def rows(self) -> Rows:
        return pack_rows(self._episodes, self._actions, self._played, self._skips_the_dead, self.device)

    @cached_property
    def real(self) -> Tensor:
        """[step]: false for the filler of a batch whose shape is fixed, and true everywhere else."""
        return torch.ones(len(self), dtype=torch.bool, device=self.device)

    def mean(self, values: Tensor) -> Tensor:
        """The mean of `values` [step, ...] over the real steps, after `weigh`."""
        return self.weigh(values).mean()

    @cached_property
    def weights(self) -> Tensor:
        """[step]: the weight that `pick_episodes` gave to its episode, or else 1."""
        by_episode = np.ones(len(self._episodes)) if self._weights is None else np.asarray(self._weights)
        return self._tensor(by_episode.astype(np.float32)[self._episode_of_step])

    def weigh(self, values: Tensor) -> Tensor:
        """`values` [step, ...] times `weights`."""
        return values if self._weights is None else values * self.weights.view(-1, *[1] * (values.dim() - 1))

    @cached_property
    def episode(self) -> Tensor:
        """[step]: the place of its episode in `episode_numbers`."""
        return self._tensor(self._episode_of_step)

    def episode_means(self, values: Tensor) -> Tensor:
        """Each episode's mean of `values` [step, ...], as [episode, ...]."""
        places = torch.arange(len(self.episode_numbers), device=self.device)
        members = ((self.episode == places.unsqueeze(1)) & self.real).to(values.dtype)
        means: Tensor = torch.tensordot(members / members.sum(1, keepdim=True).clamp(min=1), values, 1)
        return means

    def _own_states(self, episodes: NDArray[np.int64]) -> dict[str, Tensor]:
        names = self._episodes[0].own_state
        return {name: self._tensor(np.stack([e.own_state[name] for e in self._episodes])[episodes]) for name in names}

    @cached_property
    def episode_state(self) -> dict[str, Tensor]:
        """What the agent's `start_episode` gave, each [step, ...]."""
        return self._own_states(self._episode_of_step)

    @cached_property
    def rows_episode_state(self) -> dict[str, Tensor]:
        if not self._episodes[0].own_state:
            return {}
        episode_of_row, has_row = np.zeros(len(self.rows.inputs), np.int64), self.rows.of_moment >= 0
        episode_of_row[self.rows.of_moment[has_row]] = count_up(self._lengths + 1)[0][has_row.nonzero()[0]]
        return self._own_states(episode_of_row)

    @cached_property
    def rows_alive(self) -> Tensor:
        is_alive = np.zeros(len(self.rows.inputs), np.bool_)
        is_alive[self.rows.of_the_living] = True
        return self._tensor(is_alive)

    def whole_teams(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """The rows [team, agent] of every moment as packed sequences, with -1 for the dead.

        Also a row of each team's episode, and how many of these seats each time has.
        """
        episode, time = count_up(moments := self._lengths + 1)
        order, of_moment = np.lexsort((episode, -moments[episode], time)), self.rows.of_moment
        return of_moment[order], of_moment[time == 0].max(1)[episode[order]], np.bincount(time) * of_moment.shape[1]

    def draw(self, make: Callable[[int], Tensor]) -> Tensor:
        """`make(steps)`, a random tensor [step, ...] on the CPU, moved to the device. A CUDA graph draws it afresh."""
        return to_device(make(len(self)), self.device)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return to_device(torch.from_numpy(array), self.device)

    def _rows_at(self, moments: NDArray[np.int64]) -> tuple[Tensor, Tensor | None]:
        rows = self.rows.of_moment[moments]
        return self._tensor(np.maximum(rows, 0).ravel()), self._tensor(rows >= 0) if self._skips_the_dead else None

    @cached_property
    def _rows_now(self) -> tuple[Tensor, Tensor | None]:
        return self._rows_at(self._moments)

    @cached_property
    def _rows_next(self) -> tuple[Tensor, Tensor | None]:
        return self._rows_at(self._moments + 1)

    @cached_property
    def _is_last(self) -> NDArray[np.bool_]:
        return np.append(self._time[1:] == 0, True)

    @cached_property
    def first(self) -> Tensor:
        """[step]: whether it is its episode's first."""
        return self._tensor(self._time == 0)

    @cached_property
    def last(self) -> Tensor:
        """[step]: whether it is its episode's last, be that terminal or cut short."""
        return self._tensor(self._is_last)

    @cached_property
    def _is_terminal(self) -> NDArray[np.bool_]:
        ends = np.array([episode.terminal for episode in self._episodes], np.bool_)
        return self._is_last & ends[self._episode_of_step]

    @cached_property
    def terminal(self) -> Tensor:
        """[step]: whether nothing follows it, so that the next value is zero."""
        return self._tensor(self._is_terminal)

    def _states(self, moments: NDArray[np.int64] | slice) -> Tensor:
        states, places = located([episode.state for episode in self._episodes])
        return to_device(rows_at(states, places[moments]), self.device)

    @cached_property
    def visited_states(self) -> Tensor:
        """[any, feature]: every state once, with each episode's final one."""
        return self._states(slice(None))

    @cached_property
    def visited(self) -> Tensor:
        """[any]: as `real`, for `visited_states`."""
        return torch.ones(len(self.visited_states), dtype=torch.bool, device=self.device)

    @cached_property
    def state(self) -> Tensor:
        """[step, feature]"""
        return self._states(self._moments)

    @cached_property
    def next_state(self) -> Tensor:
        return self._states(self._moments + 1)

    @cached_property
    def actions(self) -> Tensor:
        """[step, agent]: as they were chosen. To a learner, an attack is part of what the world makes of its choice."""
        return self._tensor(self._actions[self._moments])

    @cached_property
    def played_actions(self) -> Tensor:
        """[step, agent]: after any attack."""
        return self._tensor(self._played[self._moments])

    @cached_property
    def rewards(self) -> Tensor:
        """[step, agent]: each agent's own."""
        if not self._episodes[0].accounts:
            raise UsageError("batch.rewards is kept only for a method with reads_rewards = True, in its own play")
        return self._tensor(np.concatenate([episode.accounts["own_reward"] for episode in self._episodes]))

    @cached_property
    def learns(self) -> Tensor:
        """[step, agent]: false where the seat is a teammate's in that episode. Such a seat is never `alive` either."""
        return self._tensor(self._lifetimes > 0)

    @cached_property
    def next_actions(self) -> Tensor:
        """After an episode's last step, they were chosen but never played."""
        return self._tensor(self._actions[self._moments + 1])

    @cached_property
    def alive(self) -> Tensor:
        """[step, agent]"""
        return self._tensor(self._time[:, None] < self._lifetimes)

    @cached_property
    def next_alive(self) -> Tensor:
        return self._tensor(self._time[:, None] + 1 < self._lifetimes)

    @cached_property
    def _lifetimes(self) -> NDArray[np.int64]:
        return np.stack([episode.lifetimes for episode in self._episodes])[self._episode_of_step]

    @cached_property
    def _obs(self) -> PerAgent:
        return self.map_obs(lambda obs: obs)

    @cached_property
    def obs(self) -> Tensor:
        """[step, agent, feature]"""
        return self._obs.now

    @cached_property
    def next_obs(self) -> Tensor:
        return self._obs.next

    @cached_property
    def _avail(self) -> PerAgent:
        return PerAgent(self, self.rows.avail, torch.arange(self.rows.avail.shape[1], device=self.device) == 0)

    @cached_property
    def avail(self) -> Tensor:
        """[step, agent, action]"""
        return self._avail.now

    @cached_property
    def next_avail(self) -> Tensor:
        return self._avail.next

    @cached_property
    def _records(self) -> dict[str, PerAgent]:
        by_name = {}
        for name in self._episodes[0].records:
            living = np.concatenate([episode.records[name] for episode in self._episodes])
            per_row = np.zeros((len(self.rows.inputs), *living.shape[1:]), living.dtype)
            per_row[self.rows.of_the_living] = living
            tensor = self._tensor(per_row)
            by_name[name] = PerAgent(self, tensor, tensor.new_zeros(()))
        return by_name

    @cached_property
    def recorded(self) -> dict[str, Tensor]:
        """What the method's `record` gave, each [step, agent, ...], with zeros for the dead."""
        return {name: figures.now for name, figures in self._records.items()}

    @cached_property
    def next_recorded(self) -> dict[str, Tensor]:
        return {name: figures.next for name, figures in self._records.items()}

    def map_obs(self, function: Callable[[Tensor], Tensor]) -> PerAgent:
        """`function` of `obs` and of `next_obs`, at the cost of each observation once. It maps [row, feature] to
        [row, ...]. Where dead agents are skipped, they get zeros."""
        return PerAgent(self, function(self.rows.obs))

    def latest_first(self, parts: int | None) -> list[Tensor]:
        """The steps' numbers from the episodes' ends backwards, in equal `parts`, or else in one part a time."""
        order = self._tensor(np.argsort(-self._time, kind="stable"))
        if parts is None:
            return list(torch.split(order, np.bincount(self._time)[::-1].tolist()))
        count = min(parts, len(self))
        return list(torch.split(order, np.diff(len(self) * np.arange(count + 1) // count).tolist()))
