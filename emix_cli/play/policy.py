"""Acting with an agent network. It needs no learner, mixer or state."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.envs.base import Timestep
from emix_cli.play.living import Living, gather_living
from emix_cli.experience.resident import to_device
from emix_cli.networks.agent import Agent
from emix_cli.networks.operations import best_available

# Disturbances take streams 1 and 2 of an episode's seed.
SAMPLING_STREAM = 3


class Policy:
    """Takes each agent's best available action. A `sampled` one draws from the softmax of the available outputs."""

    def __init__(self, agent: Agent, sampled: bool = False) -> None:
        self.agent, self.sampled = agent, sampled
        self._draws: list[np.random.Generator] = []
        self.begin(0)

    def seed(self, seeds: Sequence[int]) -> None:
        """Give each environment its episode's seed, so that its draws don't depend on the others in its batch."""
        self._draws = [np.random.default_rng([seed, SAMPLING_STREAM]) for seed in seeds] if self.sampled else []

    def begin(self, n_envs: int) -> None:
        """Forget everything, for new episodes in `n_envs` environments."""
        seats = n_envs * self.agent.shapes.n_agents
        self._hidden = next(self.agent.parameters()).new_zeros((seats, self.agent.memory_size))
        self._previous = np.full(seats, -1)

    def choose(self, outputs: Tensor, living: Living) -> NDArray[np.intp]:
        if self.sampled:
            outputs = outputs + self._gumbel_noise(living)
        return best_available(outputs, torch.from_numpy(living.avail)).numpy()

    def _gumbel_noise(self, living: Living) -> Tensor:
        """The largest of the outputs with this added is a draw from their softmax."""
        shape = self.agent.shapes.n_agents, self.agent.shapes.n_actions
        envs, places = np.unique(living.env, return_inverse=True)
        self._draws += [np.random.default_rng([env, SAMPLING_STREAM]) for env in range(len(self._draws), envs[-1] + 1)]
        noise = np.stack([self._draws[env].gumbel(size=shape) for env in envs])
        return torch.from_numpy(noise[places, living.agent].astype(np.float32))

    def act(self, timestep: Timestep, envs: NDArray[np.intp] | None = None) -> NDArray[np.int64]:
        """Actions [env, agent] for the living agents of `envs` (by default all), and 0 elsewhere."""
        device, actions = self._hidden.device, np.zeros(timestep.alive.shape, np.int64)
        envs = np.arange(len(actions)) if envs is None else envs
        living = gather_living(timestep, envs, self._previous, self.agent.shapes)
        if not len(living.seat):
            return actions
        with torch.no_grad():
            seats = to_device(torch.from_numpy(living.seat), device)
            inputs = to_device(torch.from_numpy(living.inputs), device)
            outputs, hidden = self.agent.step(inputs, self._hidden.index_select(0, seats))
            self._hidden.index_copy_(0, seats, hidden)
            actions.ravel()[living.seat] = self._previous[living.seat] = self.choose(outputs.cpu(), living)
        return actions
