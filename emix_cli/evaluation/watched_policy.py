"""A policy under study: disturbed, or with its values kept."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.envs.base import Timestep
from emix_cli.experience.episode import Chooser
from emix_cli.networks.agent import Agent
from emix_cli.play.company import Company
from emix_cli.play.living import Living
from emix_cli.play.noise import Noise
from emix_cli.play.policy import Policy


class WatchedPolicy(Policy):
    """It keeps the agent's outputs in `records`. Noise comes from its episode's seed, not from its neighbours."""

    def __init__(self, agent: Agent, noise: Noise, sampled: bool = False, company: Company | None = None) -> None:
        self.noise = noise
        super().__init__(agent, sampled, company)

    @property
    def has_other_choosers(self) -> bool:
        return True

    def begin(self, n_envs: int, seeds: Sequence[int] = ()) -> None:
        super().begin(n_envs, seeds)
        self.records = {"outputs": self.outputs}
        self._slips, self._blurs = ([np.random.default_rng([seed, use]) for seed in seeds] for use in (1, 2))

    def act(self, timestep: Timestep, envs: NDArray[np.intp] | None = None) -> NDArray[np.int64]:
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
            slips = whether < self.noise.action_noise
            self.choosers[living.env[slips], living.agent[slips]] = Chooser.NOISE
            actions = np.where(slips, at_random, actions)
        return actions
