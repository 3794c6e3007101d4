"""Acting with an agent network. It needs no learner, mixer or state."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.envs.base import Timestep
from emix_cli.experience.living import Living, gather_living
from emix_cli.experience.resident import to_device
from emix_cli.networks.agent import Agent
from emix_cli.networks.operations import best_available


class Policy:
    """Takes each agent's best available action."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.begin(0)

    def begin(self, n_envs: int) -> None:
        """Forget everything, for new episodes in `n_envs` environments."""
        seats = n_envs * self.agent.shapes.n_agents
        self._hidden = next(self.agent.parameters()).new_zeros((seats, self.agent.memory_size))
        self._previous = np.full(seats, -1)

    def choose(self, outputs: Tensor, living: Living) -> NDArray[np.intp]:
        return best_available(outputs, torch.from_numpy(living.avail)).numpy()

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
