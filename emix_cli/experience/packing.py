"""Episodes packed for the agent network, with no padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.envs.shapes import InputColumns
from emix_cli.experience.devices import to_device
from emix_cli.experience.episode import Episode
from emix_cli.experience.tables import Places, located, rows_at
from emix_cli.kernels.compiling import entry_point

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
    places: Places,
    obs: NDArray[np.float32],
    masks: NDArray[np.bool_],
    inputs: NDArray[np.float32],
    avail: NDArray[np.bool_],
) -> None:
    """Copy the observations at `places`, followed by zeros, and their masks to `rows`."""
    for number in range(len(rows)):
        seen, allowed = obs[places[number]], masks[places[number]]
        row, rest, mask = inputs[rows[number]], inputs[rows[number], len(seen) :], avail[rows[number]]
        for feature in range(len(seen)):
            row[feature] = seen[feature]
        for feature in range(len(rest)):
            rest[feature] = 0
        for action in range(len(mask)):
            mask[action] = allowed[action]


def _gather(
    episodes: Sequence[Episode], living: Indices, dead: Indices, ones: Indices, width: int
) -> tuple[Tensor, Tensor]:
    """Inputs and masks where the store lies, given the rows of living and dead agents and the places of one-hots."""
    (obs, places), (masks, mask_places) = located([e.obs for e in episodes]), located([e.avail for e in episodes])
    # The kernel checks no index, and episodes may have been read from a file.
    if not len(places) == len(mask_places) == len(living):
        raise ValueError("an episode's arrays don't fit its batch")
    n_rows = len(living) + len(dead)
    avail = masks.new_zeros((n_rows, masks.shape[1]))
    if obs.is_cpu:
        # Allocated by torch, whose fixed alignment keeps the products' rounding the same from run to run.
        inputs = obs.new_empty((n_rows, width))
        _place_rows(living, places, obs.numpy(), masks.numpy(), plain := inputs.numpy(), avail.numpy())
        plain[dead] = 0
        avail.numpy()[dead, 0] = plain.ravel()[ones] = 1
        return inputs, avail
    living_rows, dead_rows, one_hots = (to_device(torch.from_numpy(each), obs.device) for each in (living, dead, ones))
    inputs = obs.new_zeros((n_rows, width))
    inputs[:, : obs.shape[1]].index_copy_(0, living_rows, rows_at(obs, places))
    inputs.view(-1).index_fill_(0, one_hots, 1)
    avail.index_copy_(0, living_rows, rows_at(masks, places))[:, 0].index_fill_(0, dead_rows, True)
    return inputs, avail


def pack_rows(
    episodes: Sequence[Episode],
    actions: Indices,
    played: Indices,
    skip_dead_agents: bool,
    device: torch.device,
    grid: int = 0,
) -> Rows:
    """`actions` and those that were `played` are [moment, agent].

    With `skip_dead_agents`, an agent's rows end with its life. With `grid`, every sequence is filled up to that many
    rows, and they keep the order of episodes and agents.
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
    ones += np.concatenate([columns.last_action.start + played[moment - 1, agent][time > 0], columns.id.start + agent])
    gathered = _gather(episodes, living, np.flatnonzero(is_blank), ones, columns.size)
    inputs, avail = (to_device(tensor, device) for tensor in gathered)
    of_moment, row_actions = np.full(actions.shape, -1), np.zeros(len(is_blank), np.int64)
    of_moment[moment, agent], row_actions[row] = row, actions[moment, agent]
    taken = to_device(torch.from_numpy(row_actions), device)
    return Rows(inputs, avail, taken, at_time, of_moment, living, columns, not skip_dead_agents, grid > 0)
