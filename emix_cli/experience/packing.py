"""Episodes packed for the agent network, with no padding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.compiled import entry_point
from emix_cli.envs.shapes import InputColumns
from emix_cli.experience.episode import Episode
from emix_cli.experience.resident import to_device

Indices = NDArray[np.int64]


class Rows(NamedTuple):
    """A row is one agent at one moment, in the order of torch's packed sequences: by time, longest life first."""

    inputs: Tensor  # [row, feature]: observation, previous action, agent id
    avail: Tensor  # [row, action]
    actions: Tensor  # [row]
    at_time: Indices  # [time]: how many rows it has
    of_moment: Indices  # [moment, agent]: its row, or -1
    of_the_living: Indices  # the row of each of the episodes' stored observations
    columns: InputColumns
    has_the_dead: bool  # each episode's rows at one time are then its whole team, in order
    is_grid: bool  # the rows are [time, episode, agent]

    @property
    def obs(self) -> Tensor:
        return self.inputs[:, self.columns.obs]

    def of_agent(self, agent: int) -> tuple[Indices, Indices]:
        """One agent's rows, which are packed sequences too; and how many of them each time has."""
        rows = np.sort(self.of_moment[self.of_moment[:, agent] >= 0, agent])
        return rows, np.bincount(np.searchsorted(np.cumsum(self.at_time), rows, side="right"))


def count_up(lengths: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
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
) -> tuple[Tensor, Tensor]:
    """Inputs and masks, given the rows of living and dead agents and the flat places of one-hot ones."""
    first, n_rows = episodes[0], len(living) + len(dead)
    obs_size, n_actions = first.obs.shape[1], first.avail.shape[1]
    # Allocated by torch, whose fixed alignment keeps the products' rounding the same from run to run.
    inputs = torch.empty((n_rows, InputColumns.of(obs_size, n_actions, len(first.lifetimes)).size)).numpy()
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
    return to_device(torch.from_numpy(inputs), device), to_device(torch.from_numpy(avail), device)


def _gather_on_device(
    episodes: Sequence[Any], living: Indices, dead: Indices, ones: Indices, device: torch.device
) -> tuple[Tensor, Tensor]:
    """The same, from episodes whose large arrays are on the device."""
    obs, masks = torch.cat([episode.obs for episode in episodes]), torch.cat([episode.avail for episode in episodes])
    living_rows, dead_rows, places = (to_device(torch.from_numpy(index), device) for index in (living, dead, ones))
    n_rows, (_, obs_size), (_, n_actions) = len(living) + len(dead), obs.shape, masks.shape
    inputs = obs.new_zeros((n_rows, InputColumns.of(obs_size, n_actions, len(episodes[0].lifetimes)).size))
    avail = masks.new_zeros((n_rows, n_actions)).index_copy_(0, living_rows, masks)
    avail[:, 0].index_fill_(0, dead_rows, True)
    inputs[:, :obs_size].index_copy_(0, living_rows, obs)
    inputs.view(-1).index_fill_(0, places, 1)
    return inputs, avail


def pack_rows(
    episodes: Sequence[Episode], actions: Indices, skip_dead_agents: bool, device: torch.device, grid: int = 0
) -> Rows:
    """`actions` is [moment, agent]. With `skip_dead_agents`, an agent's rows end with its life.

    With `grid`, every sequence is filled up to that many rows, and they keep the order of episodes and agents.
    """
    n_agents, obs_size, n_actions = (len(episodes[0].lifetimes), episodes[0].obs.shape[1], episodes[0].avail.shape[1])
    columns = InputColumns.of(obs_size, n_actions, n_agents)
    moments = np.array([episode.steps + 1 for episode in episodes])
    lifetimes = np.concatenate([episode.lifetimes for episode in episodes])
    lengths = lifetimes if skip_dead_agents else np.repeat(moments, n_agents)
    sequence, time = count_up(lengths)
    at_time = np.full(grid, len(lengths)) if grid else np.bincount(time)
    rank = np.arange(len(lengths)) if grid else np.argsort(np.argsort(-lengths, kind="stable"))
    row = (np.cumsum(at_time) - at_time)[time] + rank[sequence]
    agent = sequence % n_agents
    moment = (np.cumsum(moments) - moments)[sequence // n_agents] + time

    living, is_blank = row[time < lifetimes[sequence]], np.ones(at_time.sum(), np.bool_)
    is_blank[living] = False
    ones = np.concatenate([row[time > 0], row]) * columns.size
    ones += np.concatenate([columns.last_action.start + actions[moment - 1, agent][time > 0], columns.id.start + agent])
    gather = _gather_on_host if isinstance(episodes[0].obs, np.ndarray) else _gather_on_device
    inputs, avail = gather(episodes, living, np.flatnonzero(is_blank), ones, device)
    of_moment, row_actions = np.full(actions.shape, -1), np.zeros(len(is_blank), np.int64)
    of_moment[moment, agent], row_actions[row] = row, actions[moment, agent]
    taken = to_device(torch.from_numpy(row_actions), device)
    return Rows(inputs, avail, taken, at_time, of_moment, living, columns, not skip_dead_agents, grid > 0)
