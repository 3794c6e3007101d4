"""Acting with an agent network. It needs no learner, mixer or state."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.envs.base import Timestep
from emix_cli.experience.resident import to_device
from emix_cli.methods.turn import best_available
from emix_cli.networks.agent import Agent


class Living(NamedTuple):
    """The agents that act at one moment, a row each."""

    env: NDArray[np.intp]
    agent: NDArray[np.intp]
    obs: NDArray[np.float32]
    avail: NDArray[np.bool_]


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
        return best_available(outputs.numpy(), living.avail)

    def act(self, timestep: Timestep, envs: NDArray[np.intp] | None = None) -> NDArray[np.int64]:
        """Actions [env, agent] for the living agents of `envs` (by default all), and 0 elsewhere."""
        shapes, device = self.agent.shapes, self._hidden.device
        actions = np.zeros(timestep.alive.shape, np.int64)
        envs = np.arange(len(timestep.alive)) if envs is None else envs
        place, agent = timestep.alive[envs].nonzero()
        if not len(agent):
            return actions
        env = envs[place]
        seats, rows = env * shapes.n_agents + agent, np.arange(len(env))
        previous = self._previous[seats]
        inputs = np.zeros((len(rows), shapes.input_size), np.float32)
        inputs[:, : shapes.obs_size] = timestep.obs[env, agent]
        inputs[rows, shapes.obs_size + np.maximum(previous, 0)] = previous >= 0
        inputs[rows, shapes.obs_size + shapes.n_actions + agent] = 1
        living = Living(env, agent, inputs[:, : shapes.obs_size], timestep.avail[env, agent])
        with torch.no_grad():
            index = to_device(torch.from_numpy(seats), device)
            outputs, hidden = self.agent.step(
                to_device(torch.from_numpy(inputs), device), self._hidden.index_select(0, index)
            )
            self._hidden.index_copy_(0, index, hidden)
            actions[env, agent] = self._previous[seats] = self.choose(outputs.cpu(), living)
        return actions
