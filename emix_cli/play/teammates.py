"""The teammates that are not networks. Each acts for the agents that are alive in the timestep that it is given."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.envs.base import Timestep
from emix_cli.envs.battle.advice import Battles, advice
from emix_cli.plugins.players import OwnPlayers, is_among

TEAMMATE_STREAM = 9

Places = NDArray[np.intp]
Actions = NDArray[np.int64]


class Teammate:
    """Plays some of a team's seats. A new one is made for each episode, so it may remember what it likes."""

    # It follows the episode's seed, and is there from the first call of `act`.
    random: np.random.Generator

    def act(self, agent: int, obs: NDArray[np.float32], avail: NDArray[np.bool_]) -> int:
        """An available action for this living agent. Each step asks for its agents in their order."""
        raise NotImplementedError


class Idlers:
    def __init__(self, idle_action: int) -> None:
        self._action = idle_action

    def begin(self, n_envs: int, seeds: Sequence[int]) -> None:
        """It remembers nothing."""

    def act(self, timestep: Timestep, envs: Places) -> Actions:
        return np.full(timestep.alive.shape, self._action)


class RandomTeammates:
    def begin(self, n_envs: int, seeds: Sequence[int]) -> None:
        self._streams = [np.random.default_rng([seed, TEAMMATE_STREAM]) for seed in seeds]

    def act(self, timestep: Timestep, envs: Places) -> Actions:
        actions, counts = np.zeros(timestep.alive.shape, np.int64), timestep.avail[envs].cumsum(2)
        draws = np.stack([self._streams[env].random(len(timestep.alive[env])) for env in envs])
        actions[envs] = (counts > (draws * counts[..., -1])[..., None]).argmax(2)
        return actions


class ScriptedTeammates:
    def __init__(self, script: str, battles: Battles) -> None:
        self._script, self._battles = script, battles

    def begin(self, n_envs: int, seeds: Sequence[int]) -> None:
        """A script remembers nothing."""

    def act(self, timestep: Timestep, envs: Places) -> Actions:
        return advice(self._script, self._battles, envs, timestep.alive)


class OwnTeammates:
    def __init__(self, name: str) -> None:
        self._teammates = OwnPlayers(name, Teammate, "act", TEAMMATE_STREAM)

    def begin(self, n_envs: int, seeds: Sequence[int]) -> None:
        self._teammates.begin(range(len(seeds)), seeds)

    def act(self, timestep: Timestep, envs: Places) -> Actions:
        actions = np.zeros(timestep.alive.shape, np.int64)
        for env in envs.tolist():
            for agent in np.flatnonzero(timestep.alive[env]).tolist():
                avail = timestep.avail[env, agent]
                action = self._teammates.ask(env, agent, timestep.obs[env, agent].copy(), avail.copy())
                if not is_among(action, avail):
                    raise UsageError(
                        f"{self._teammates.name}.act gave agent {agent} the action {action!r}, which is not available"
                    )
                actions[env, agent] = action
        return actions
