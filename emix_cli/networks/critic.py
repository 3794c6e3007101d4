"""COMA's central critic."""

import torch
from torch import Tensor, nn

from emix_cli.envs.base import Shapes


class CentralCritic(nn.Module):
    """The team's value for each action of one agent, given what the other agents do."""

    def __init__(self, shapes: Shapes, width: int) -> None:
        super().__init__()
        joint = shapes.n_agents * shapes.n_actions
        self.shapes = shapes
        self.widths = [shapes.state_size + 2 * joint, shapes.obs_size + shapes.n_agents]
        self.first = nn.Linear(sum(self.widths), width)
        self.rest = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, shapes.n_actions))

    def forward(self, state: Tensor, obs: Tensor, actions: Tensor, previous: Tensor) -> Tensor:
        """`state` [moment, feature], `obs` [moment, agent, feature], one-hot `actions` and `previous`
        [moment, agent, action], to [moment, agent, action].

        The first layer reads the state, both joint actions, the observation and the id. What agents share is
        multiplied once a moment, and each agent's own action is then taken out again.
        """
        for_shared, for_own = torch.split(self.first.weight, self.widths, 1)
        shared = torch.cat([state, actions.flatten(1), previous.flatten(1)], 1) @ for_shared.t() + self.first.bias
        for_actions = for_shared[:, self.shapes.state_size :].reshape(-1, 2, *actions.shape[1:])[:, 0]
        own = obs @ for_own[:, : obs.shape[2]].t() + for_own[:, obs.shape[2] :].t()
        values: Tensor = self.rest(shared.unsqueeze(1) + own - torch.einsum("mna,wna->mnw", actions, for_actions))
        return values
