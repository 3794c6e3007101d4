"""What looks on while a round is played through Python."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import BatchedEnv, Timestep
from emix_cli.experience.episode import Episode
from emix_cli.play.policy import Policy

# Called at every moment, first and last included, with the environments that are at one, and their actions.
Watcher = Callable[[Timestep, NDArray[np.intp], NDArray[np.int64]], None]


class EpisodeLog:
    """Keeps every moment, with what the `policy` records."""

    def __init__(self, policy: Policy | None) -> None:
        self._policy = policy
        self._moments: list[list[NDArray[Any]]] = []

    def __call__(self, timestep: Timestep, envs: NDArray[np.intp], actions: NDArray[np.int64]) -> None:
        fields = timestep.obs, timestep.avail, timestep.alive, timestep.state, actions, timestep.reward
        records = self._policy.records.values() if self._policy else ()
        self._moments.append([envs, *(field[envs] for field in (*fields, *records))])

    @cached_property
    def _columns(self) -> list[NDArray[Any]]:
        return list(map(np.concatenate, zip(*self._moments, strict=True)))

    def episode(self, place: int, terminal: bool) -> Episode:
        """Once the round has ended."""
        own = np.flatnonzero(self._columns[0] == place)
        obs, avail, alive, state, actions, reward, *recorded = (column[own] for column in self._columns[1:])
        names, own_states = (self._policy.records, self._policy.episode_state) if self._policy else ({}, {})
        records = dict(zip(names, recorded, strict=True))
        episode = Episode.from_moments(obs, avail, alive, state, actions, reward[1:], terminal, records)
        return episode._replace(own_state={name: np.array(values[place]) for name, values in own_states.items()})


class ChangeMeter:
    """Sums the squared change in each agent's observation, over steps that it lives through."""

    def __init__(self, env: BatchedEnv) -> None:
        self._previous = np.zeros((env.size, env.shapes.n_agents, env.shapes.obs_size), np.float32)
        self._total, self._count, self._has_started = np.zeros(env.size), np.zeros(env.size, np.int64), False

    def __call__(self, timestep: Timestep, envs: NDArray[np.intp], _: NDArray[np.int64]) -> None:
        obs, alive = timestep.obs[envs], timestep.alive[envs]
        if self._has_started:
            change = obs - self._previous[envs]
            self._total[envs] += (np.einsum("eaf,eaf->ea", change, change) * alive).sum(1)
            self._count[envs] += alive.sum(1)
        self._previous[envs], self._has_started = obs, True

    def of(self, place: int) -> tuple[float, int]:
        return float(self._total[place]), int(self._count[place])
