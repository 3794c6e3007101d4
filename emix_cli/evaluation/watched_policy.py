"""A policy under study: disturbed, or with its values kept."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.envs.base import Timestep
from emix_cli.networks.agent import Agent
from emix_cli.play.living import Living
from emix_cli.play.noise import Noise
from emix_cli.play.policy import Policy

DROPPING_STREAM = 5


class WatchedPolicy(Policy):
    """It keeps the agent's outputs in `records`. Noise comes from its episode's seed, not from its neighbours."""

    _is_dropped: NDArray[np.bool_] | None

    def __init__(self, agent: Agent, noise: Noise, sampled: bool = False, idle_action: int | None = None) -> None:
        self.noise, self._idle_action = noise, idle_action
        super().__init__(agent, sampled)

    def begin(self, n_envs: int, seeds: Sequence[int] = ()) -> None:
        super().begin(n_envs, seeds)
        self.records = {
            "outputs": np.zeros((n_envs, self.agent.shapes.n_agents, self.agent.shapes.n_actions), np.float32)
        }
        self._slips, self._blurs = ([np.random.default_rng([seed, use]) for seed in seeds] for use in (1, 2))
        self._episode_seeds, self._is_dropped = seeds, None

    def _draw_the_dropped(self, alive: NDArray[np.bool_]) -> NDArray[np.bool_]:
        is_dropped = np.zeros_like(alive)
        for env, seed in enumerate(self._episode_seeds):
            seats = np.random.default_rng([seed, DROPPING_STREAM]).permutation(np.flatnonzero(alive[env]))
            is_dropped[env, seats[: self.noise.drop_agents]] = True
        return is_dropped

    def act(self, timestep: Timestep, envs: NDArray[np.intp] | None = None) -> NDArray[np.int64]:
        if self.noise.drop_agents and self._is_dropped is None:
            self._is_dropped = self._draw_the_dropped(timestep.alive)
        if self.noise.obs_noise:
            obs = timestep.obs.copy()
            for env in range(len(self._blurs)) if envs is None else envs.tolist():
                obs[env] += self.noise.obs_noise * self._blurs[env].standard_normal(obs.shape[1:], np.float32)
            timestep = timestep._replace(obs=obs)
        return super().act(timestep, envs)

    def choose(self, outputs: Tensor, living: Living) -> NDArray[np.intp]:
        actions = super().choose(outputs, living)
        if self.noise.action_noise:
            envs, places = np.unique(living.env, return_inverse=True)
            draws = np.stack([self._slips[env].random((self.agent.shapes.n_agents, 2)) for env in envs])
            whether, which = draws[places, living.agent].T
            counts = living.avail.cumsum(1)
            at_random = (counts > (which * counts[:, -1])[:, None]).argmax(1)
            actions = np.where(whether < self.noise.action_noise, at_random, actions)
        if self._is_dropped is not None and self._idle_action is not None:
            actions = np.where(self._is_dropped[living.env, living.agent], self._idle_action, actions)
        self.records["outputs"][living.env, living.agent] = outputs.numpy()
        return actions
