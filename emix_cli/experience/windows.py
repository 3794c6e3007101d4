"""The experience of wide training. Each place plays episode after episode, and its moments are cut into windows.

A tick is one moment of every place. Round r makes a window for each place, from tick r * length to tick
(r + 1) * length. Windows are numbered from 0, by round and then by place.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from emix_cli.envs.shapes import Shapes

# A moment's row ends in this many single numbers.
FACTS = 4


class Moments(NamedTuple):
    """All have the same leading axes."""

    obs: Tensor  # [..., agent, feature]
    state: Tensor  # [..., feature]
    avail: Tensor  # [..., agent, action]
    alive: Tensor  # [..., agent]
    reward: Tensor  # of the step that led to it
    starts: Tensor  # it is its episode's first
    ends: Tensor  # it is its episode's last, so its actions are chosen but never played
    terminal: Tensor  # its value is zero

    @staticmethod
    def widths(shapes: Shapes) -> list[int]:
        """Of the parts of a moment's row. One row of floats reaches a device in one copy."""
        agents = shapes.n_agents
        return [agents * shapes.obs_size, shapes.state_size, agents * shapes.n_actions, agents, FACTS]

    @classmethod
    def of(cls, rows: Tensor, shapes: Shapes) -> "Moments":
        obs, state, avail, alive, facts = torch.split(rows, cls.widths(shapes), -1)
        obs, avail = (torch.unflatten(part, -1, (shapes.n_agents, -1)) for part in (obs, avail > 0))
        return cls(obs, state, avail, alive > 0, facts[..., 0], *(facts[..., 1:] > 0).unbind(-1))

    def inputs(self, previous: Tensor) -> Tensor:
        """The agents' inputs [row, feature], given the actions [..., agent] of the moments before."""
        (agents, actions), device = self.avail.shape[-2:], self.obs.device
        last_action = (previous.unsqueeze(-1) == torch.arange(actions, device=device)) & ~self.starts[..., None, None]
        ids = torch.eye(agents, device=device).expand(*self.alive.shape, -1)
        return torch.cat([self.obs, last_action.to(ids.dtype), ids], -1).flatten(0, -2)


def bytes_per_window(shapes: Shapes, length: int) -> int:
    return length * (4 * sum(Moments.widths(shapes)) + 12 * shapes.n_agents)


class WindowStore:
    """The latest `rounds` of windows, and room for the round that is being played. It is allocated once."""

    def __init__(
        self,
        shapes: Shapes,
        places: int,
        length: int,
        rounds: int,
        memory_size: int,
        record: str | None,
        device: torch.device,
    ) -> None:
        """`record` names the one figure of each agent that is kept from acting, if there is one."""
        self.shapes, self.places, self.length, self.rounds, self.device = shapes, places, length, rounds, device
        # A window also reads the actions of the tick before its first.
        self.ticks = (rounds + 1) * length + 2
        seats = self.ticks, places, shapes.n_agents
        self.rows = torch.zeros((self.ticks, places, sum(Moments.widths(shapes))), device=device)
        self.actions = torch.zeros(seats, dtype=torch.int64, device=device)
        self.record, self.recorded = record, torch.zeros(seats, device=device)
        # What each agent remembered before the first moment of its window.
        self.memories = torch.zeros((rounds + 2, places, shapes.n_agents, memory_size), device=device)

    def numbers(self, finished_rounds: int) -> range:
        """Of the windows that it then holds."""
        return range(max(finished_rounds - self.rounds, 0) * self.places, finished_rounds * self.places)

    def gather(self, column: Tensor, windows: Tensor, first: int = 0) -> Tensor:
        """[time, window, ...] of a column [tick, place, ...], from each window's moment `first` to its last."""
        times = torch.arange(first, self.length + 1, device=self.device).unsqueeze(1)
        cells = (windows // self.places * self.length + times) % self.ticks * self.places + windows % self.places
        return column.flatten(0, 1).index_select(0, cells.flatten()).view(*cells.shape, *column.shape[2:])

    def memories_of(self, windows: Tensor) -> Tensor:
        """[window, agent, feature]"""
        return self.memories.flatten(0, 1).index_select(0, windows % (len(self.memories) * self.places))
