"""Acting with an agent network. It needs no learner, mixer or state."""

import numpy as np
import torch
from numpy.typing import NDArray

from emix_cli.envs.base import Timestep
from emix_cli.experience.resident import to_device
from emix_cli.networks.agent import AgentNetwork

LOWEST = np.finfo(np.float32).min


def best_available(scores: NDArray[np.floating], avail: NDArray[np.bool_]) -> NDArray[np.intp]:
    """[row, action] to [row]. The choice is available even when scores are infinite or NaN."""
    choices: NDArray[np.intp] = np.where(avail, np.fmax(scores, LOWEST), -np.inf).argmax(1)
    return choices


class Policy:
    """Takes each agent's best available action."""

    def __init__(self, agent: AgentNetwork) -> None:
        self.agent = agent
        self.begin(0)

    def begin(self, n_envs: int) -> None:
        """Forget everything, for new episodes in `n_envs` environments."""
        shapes = self.agent.shapes
        self._hidden = self.agent.fc1.weight.new_zeros((n_envs * shapes.n_agents, self.agent.rnn.hidden_size))
        self._previous = np.full(n_envs * shapes.n_agents, -1)

    def choose(self, outputs: NDArray[np.float32], avail: NDArray[np.bool_]) -> NDArray[np.intp]:
        return best_available(outputs, avail)

    def act(self, timestep: Timestep, envs: NDArray[np.intp] | None = None) -> NDArray[np.int64]:
        """Actions [env, agent] for the living agents of `envs` (by default all), and 0 elsewhere."""
        shapes, device = self.agent.shapes, self._hidden.device
        envs = np.arange(len(timestep.alive)) if envs is None else envs
        place, agent = timestep.alive[envs].nonzero()
        env = envs[place]
        seats, rows = env * shapes.n_agents + agent, np.arange(len(env))
        previous = self._previous[seats]
        inputs = np.zeros((len(rows), shapes.input_size), np.float32)
        inputs[:, : shapes.obs_size] = timestep.obs[env, agent]
        inputs[rows, shapes.obs_size + np.maximum(previous, 0)] = previous >= 0
        inputs[rows, shapes.obs_size + shapes.n_actions + agent] = 1
        with torch.no_grad():
            index = to_device(torch.from_numpy(seats), device)
            outputs, hidden = self.agent.step(
                to_device(torch.from_numpy(inputs), device), self._hidden.index_select(0, index)
            )
            self._hidden.index_copy_(0, index, hidden)
        actions = np.zeros(timestep.alive.shape, np.int64)
        actions[env, agent] = self._previous[seats] = self.choose(outputs.cpu().numpy(), timestep.avail[env, agent])
        return actions


class ExploringPolicy(Policy):
    """With chance `epsilon`, a uniform available action. Otherwise the best one, or a softmax sample."""

    def __init__(self, agent: AgentNetwork, samples_actions: bool, random: np.random.Generator) -> None:
        super().__init__(agent)
        self.samples_actions = samples_actions
        self.random = random
        self.epsilon = 1.0

    def choose(self, outputs: NDArray[np.float32], avail: NDArray[np.bool_]) -> NDArray[np.intp]:
        # The largest of logits plus Gumbel noise is a draw from their softmax.
        scores = outputs + self.random.gumbel(size=outputs.shape) if self.samples_actions else outputs
        exploring = np.flatnonzero(self.random.random(len(scores)) < self.epsilon)
        scores[exploring] = self.random.random((len(exploring), scores.shape[1]))
        return best_available(scores, avail)
