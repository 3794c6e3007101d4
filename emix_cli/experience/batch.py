"""Episodes packed for the learner, with no padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.compiled import entry_point
from emix_cli.experience.episode import Episode
from emix_cli.experience.resident import LARGE_FIELDS, to_device

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Batch:
    """Three index spaces:

    - a *moment* is a time in an episode, last one included; episodes follow one another;
    - a *step* leads from a moment to the next;
    - a *row* is one agent at one moment, in the order of torch's packed sequences: by time, longest life first.
    """

    inputs: Tensor  # [row, feature]: observation, previous action, agent id
    avail: Tensor  # [row, action]
    slot: Tensor  # [row]: moment * n_agents + agent
    rows_at_time: Tensor  # [time]; always on the CPU
    state: Tensor  # [moment, feature]
    actions: Tensor  # [moment, agent]
    cell: Tensor  # [moment]: its place in a grid of episodes by `n_times`
    now: Tensor  # [step]: the moment it starts from
    reward: Tensor  # [step]
    is_last: Tensor  # [step]: 1 on an episode's last step
    continues: Tensor  # [step]: 0 on a step into a terminal moment
    n_episodes: int
    n_times: int

    @property
    def obs(self) -> Tensor:
        """[row, feature]"""
        return self.inputs[:, : -self.avail.shape[1] - self.actions.shape[1]]

    @property
    def row_actions(self) -> Tensor:
        return self.actions.flatten()[self.slot]

    def by_moment(self, per_row: Tensor) -> Tensor:
        """[row, ...] to [moment, agent, ...], with zeros for agents that have no row."""
        spread = per_row.new_zeros((self.actions.numel(), *per_row.shape[1:])).index_copy(0, self.slot, per_row)
        return spread.view(*self.actions.shape, *per_row.shape[1:])

    def on_grid(self, values: Tensor, cells: Tensor) -> Tensor:
        """[moment or step, ...] to [episode, time, ...], with zeros past each episode's end."""
        grid = values.new_zeros((self.n_episodes * self.n_times, *values.shape[1:])).index_copy(0, cells, values)
        return grid.view(self.n_episodes, self.n_times, *values.shape[1:])


def _count_up(lengths: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For runs of the given lengths laid end to end, each element's run and its place in that run."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]


@entry_point()
def _place_rows(
    rows: Indices,
    obs: NDArray[np.float32],
    masks: NDArray[np.bool_],
    inputs: NDArray[np.float32],
    avail: NDArray[np.bool_],
) -> None:
    """Copy an episode's observations, followed by zeros, and its masks to `rows`."""
    for place in range(len(obs)):
        row, rest, mask = inputs[rows[place]], inputs[rows[place], obs.shape[1] :], avail[rows[place]]
        for feature in range(obs.shape[1]):
            row[feature] = obs[place, feature]
        for feature in range(len(rest)):
            rest[feature] = 0
        for action in range(len(mask)):
            mask[action] = masks[place, action]


def _gather_on_host(
    episodes: Sequence[Episode], living: Indices, dead: Indices, ones: Indices, device: torch.device
) -> tuple[Tensor, ...]:
    """Inputs, masks and states, given the rows of living and dead agents and the flat places of one-hot ones."""
    first, n_rows = episodes[0], len(living) + len(dead)
    obs_size, n_actions = first.obs.shape[1], first.avail.shape[1]
    # Allocated by torch, whose fixed alignment keeps the products' rounding the same from run to run.
    inputs = torch.empty((n_rows, obs_size + n_actions + len(first.lifetimes))).numpy()
    avail = np.zeros((n_rows, n_actions), np.bool_)
    start = 0
    for episode in episodes:
        rows = living[start : start + len(episode.obs)]
        # The kernel checks no index, and episodes may have been read from a file.
        if (episode.obs.shape, episode.avail.shape) != ((len(rows), obs_size), (len(rows), n_actions)):
            raise ValueError("an episode's arrays don't fit its batch")
        _place_rows(rows, episode.obs, episode.avail, inputs, avail)
        start += len(rows)
    inputs[dead] = 0
    avail[dead, 0] = inputs.ravel()[ones] = 1
    state = torch.cat([torch.from_numpy(episode.state) for episode in episodes])
    return tuple(to_device(tensor, device) for tensor in (torch.from_numpy(inputs), torch.from_numpy(avail), state))


def _gather_on_device(
    episodes: Sequence[Any], living: Indices, dead: Indices, ones: Indices, device: torch.device
) -> tuple[Tensor, ...]:
    """The same, from episodes whose large arrays are on the device."""
    obs, masks, state = (torch.cat([getattr(episode, name) for episode in episodes]) for name in LARGE_FIELDS)
    living_rows, dead_rows, places = (to_device(torch.from_numpy(index), device) for index in (living, dead, ones))
    n_rows, (_, obs_size), (_, n_actions) = len(living) + len(dead), obs.shape, masks.shape
    inputs = obs.new_zeros((n_rows, obs_size + n_actions + len(episodes[0].lifetimes)))
    avail = masks.new_zeros((n_rows, n_actions)).index_copy_(0, living_rows, masks)
    avail[:, 0].index_fill_(0, dead_rows, True)
    inputs[:, :obs_size].index_copy_(0, living_rows, obs)
    inputs.view(-1).index_fill_(0, places, 1)
    return inputs, avail, state


def pack(episodes: Sequence[Episode], skip_dead_agents: bool, device: torch.device) -> Batch:
    """With `skip_dead_agents`, an agent's rows end with its life."""
    n_agents, obs_size, n_actions = (len(episodes[0].lifetimes), episodes[0].obs.shape[1], episodes[0].avail.shape[1])
    moments = np.array([episode.steps + 1 for episode in episodes])
    last_moment = np.cumsum(moments) - 1
    actions = np.concatenate([episode.actions for episode in episodes], dtype=np.int64)

    lifetimes = np.concatenate([episode.lifetimes for episode in episodes])
    lengths = lifetimes if skip_dead_agents else np.repeat(moments, n_agents)
    sequence, time = _count_up(lengths)
    rows_at_time = np.bincount(time)
    rank = np.argsort(np.argsort(-lengths, kind="stable"))
    row = (np.cumsum(rows_at_time) - rows_at_time)[time] + rank[sequence]
    agent = sequence % n_agents
    moment = (last_moment + 1 - moments)[sequence // n_agents] + time

    living = time < lifetimes[sequence]
    ones = np.concatenate([row[time > 0], row]) * (obs_size + n_actions + n_agents) + obs_size
    ones += np.concatenate([actions[moment - 1, agent][time > 0], n_actions + agent])
    gather = _gather_on_host if isinstance(episodes[0].obs, np.ndarray) else _gather_on_device
    inputs, avail, state = gather(episodes, row[living], row[~living], ones, device)
    slot = np.empty_like(row)
    slot[row] = moment * n_agents + agent

    episode_of_moment, time_of_moment = _count_up(moments)
    now = np.delete(np.arange(len(actions)), last_moment)
    last_step = last_moment - np.arange(1, len(episodes) + 1)
    is_last, continues = np.zeros(len(now), np.float32), np.ones(len(now), np.float32)
    is_last[last_step] = 1
    continues[last_step] = [not episode.terminal for episode in episodes]
    n_times = int(moments.max())
    arrays = {
        "slot": slot,
        "actions": actions,
        "cell": episode_of_moment * n_times + time_of_moment,
        "now": now,
        "reward": np.concatenate([episode.reward for episode in episodes]),
        "is_last": is_last,
        "continues": continues,
    }
    return Batch(
        **{name: to_device(torch.from_numpy(array), device) for name, array in arrays.items()},
        inputs=inputs,
        avail=avail,
        state=state,
        rows_at_time=torch.from_numpy(rows_at_time),
        n_episodes=len(episodes),
        n_times=n_times,
    )
