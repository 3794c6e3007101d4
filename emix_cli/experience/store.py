"""The replay store."""

import math
from collections import deque

import torch

from emix_cli.experience.devices import CPU
from emix_cli.experience.episode import Episode
from emix_cli.experience.tables import Table


class ReplayStore:
    """The latest episodes: at most `max_episodes`, within `max_bytes` as long as a batch of them remains.

    Their large arrays lie in two tables on the `device`, which have room for this many `moments`.
    """

    def __init__(
        self,
        moments: int,
        max_episodes: float = math.inf,
        max_bytes: float = math.inf,
        batch_episodes: int = 1,
        device: torch.device = CPU,
    ) -> None:
        self.max_episodes, self.max_bytes, self.batch_episodes = max_episodes, max_bytes, batch_episodes
        self.device, self._moments = device, moments
        self.episodes: deque[Episode] = deque()
        self.clear()

    def __len__(self) -> int:
        return len(self.episodes)

    def clear(self) -> None:
        self.episodes.clear()
        self.nbytes = 0
        self._tables: tuple[Table, Table] | None = None

    def add(self, episode: Episode) -> None:
        self.nbytes += episode.nbytes
        while len(self) >= self.max_episodes or (self.nbytes > self.max_bytes and len(self) >= self.batch_episodes):
            self.nbytes -= self.episodes.popleft().nbytes
        of_agents, of_team = {"obs": episode.obs, "avail": episode.avail}, {"state": episode.state}
        agents, team = self._tables = self._tables or (
            Table(self._moments * len(episode.lifetimes), of_agents, self.device),
            Table(self._moments, of_team, self.device),
        )
        self.episodes.append(episode._replace(**agents.put(of_agents), **team.put(of_team)))  # type: ignore[arg-type]
