"""What looks on while a round is played through Python."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import BatchedEnv, Timestep
from emix_cli.experience.episode import Episode
from emix_cli.play.policy import Policy

SEEN, PLACES = ("obs", "avail", "alive", "state", "reward"), ("round", "places")

# Called at every moment, first and last included, with the environments that are at one, and their actions.
Watcher = Callable[[Timestep, NDArray[np.intp], NDArray[np.int64]], None]


class EpisodeLog:
    """Keeps every moment, with what the `policy` records."""

    def __init__(self, policy: Policy | None, env: Any, accounts: Sequence[str]) -> None:
        self._policy, self._env, self._accounts = policy, env, accounts
        self._moments: list[dict[tuple[str, str], NDArray[Any]]] = []

    def __call__(self, timestep: Timestep, envs: NDArray[np.intp], actions: NDArray[np.int64]) -> None:
        groups, policy = (
            {"moment": {name: getattr(timestep, name) for name in SEEN} | {"actions": actions}},
            self._policy,
        )
        groups["records"] = policy.records if policy else {}
        groups["accounts"] = (
            {n: a for n, a in self._env.accounts().items() if n in self._accounts} if self._accounts else {}
        )
        groups["others"] = {"choosers": policy.choosers} if policy and policy.has_other_choosers else {}
        groups["others"] |= {"chosen": policy.chosen.astype(np.int16)} if policy and policy.keeps_choices else {}
        columns = {(group, name): values[envs] for group, own in groups.items() for name, values in own.items()}
        self._moments.append(columns | {PLACES: envs})

    @cached_property
    def _columns(self) -> dict[tuple[str, str], NDArray[Any]]:
        return {key: np.concatenate([moment[key] for moment in self._moments]) for key in self._moments[0]}

    def episode(self, place: int, terminal: bool) -> Episode:
        """Once the round has ended."""
        own, groups = np.flatnonzero(self._columns[PLACES] == place), defaultdict[str, dict[str, Any]](dict)
        for (group, name), column in self._columns.items():
            groups[group][name] = column[own]
        moments, states = groups["moment"], self._policy.episode_state if self._policy else {}
        episode = Episode.from_moments(
            **moments | {"reward": moments["reward"][1:]}, terminal=terminal, records=groups["records"]
        )
        return episode._replace(
            own_state={name: np.array(values[place]) for name, values in states.items()},
            accounts={name: values[1:] for name, values in groups["accounts"].items()},
            **groups["others"],
        )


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
