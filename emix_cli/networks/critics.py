"""Critics, for the methods that learn a policy."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from emix_cli.envs.shapes import Shapes
from emix_cli.networks.operations import run_in_turn
from emix_cli.networks.transformer import head


def _rest(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ReLU(inplace=True), nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, outputs)
    )


def _after_first_layer(rest: nn.Sequential, first: Tensor) -> Tensor:
    """`rest(first)` for [step, agent, feature], where `rest` starts with a ReLU."""
    relu, *layers = rest
    return run_in_turn(layers, relu(first).flatten(0, 1)).view(*first.shape[:2], -1)


class CounterfactualCritic(nn.Module):
    """The team's value for each action of one agent, given what the other agents do.

    A `duelling` one adds a common value to every action's, so an action that is seldom tried never lags far behind.
    """

    def __init__(self, shapes: Shapes, width: int, duelling: bool = False) -> None:
        super().__init__()
        joint = shapes.n_agents * shapes.n_actions
        self.shapes = shapes
        self.widths = [shapes.state_size + 2 * joint, shapes.obs_size + shapes.n_agents]
        self.first = nn.Linear(sum(self.widths), width)
        self.rest, self.duelling = _rest(width, shapes.n_actions + duelling), duelling
        # Random differences between the actions would steer the actor before the critic has learnt anything.
        for weight in self.rest[-1].parameters() if duelling else ():
            nn.init.zeros_(weight)

    def forward(self, state: Tensor, obs: Tensor, actions: Tensor, previous: Tensor) -> Tensor:
        """`state` [step, feature], `obs` [step, agent, feature], one-hot `actions` and `previous`
        [step, agent, action], to [step, agent, action].

        The first layer reads the state, both joint actions, the observation and the id. What agents share is
        multiplied once a step, and each agent's own action is then taken out again.
        """
        for_shared, for_own = torch.split(self.first.weight, self.widths, 1)
        shared = torch.cat([state, actions.flatten(1), previous.flatten(1)], 1) @ for_shared.t() + self.first.bias
        for_actions = for_shared[:, self.shapes.state_size :].reshape(-1, 2, *actions.shape[1:])[:, 0]
        own = obs @ for_own[:, : obs.shape[2]].t() + for_own[:, obs.shape[2] :].t()
        hidden = shared.unsqueeze(1) + own - torch.einsum("mna,wna->mnw", actions, for_actions)
        values = _after_first_layer(self.rest, hidden)
        return values[..., :1] + values[..., 1:] if self.duelling else values


class ValueCritic(nn.Module):
    """The team's value by each agent's account, from its id and from the state, its observation or both."""

    def __init__(self, shapes: Shapes, width: int, sees_state: bool, sees_obs: bool) -> None:
        super().__init__()
        self.widths = [shapes.state_size * sees_state, shapes.obs_size * sees_obs, shapes.n_agents]
        self.first = nn.Linear(sum(self.widths), width)
        self.rest = _rest(width, 1)

    def forward(self, state: Tensor, obs: Tensor, seeing: Tensor) -> Tensor:
        """`state` [step, feature] and `obs` [step, agent, feature] to [step, agent].

        Where `seeing` [step, agent] is false, the state counts as zeros. It is multiplied once a step.
        """
        for_state, for_obs, for_id = torch.split(self.first.weight, self.widths, 1)
        # One product reads the observation and the id. What follows works in place, since memory is the limit here.
        ids = torch.eye(seeing.shape[1], dtype=obs.dtype, device=obs.device).expand(len(obs), -1, -1)
        own = torch.cat([obs[..., : self.widths[1]], ids], 2)
        first = own @ torch.cat([for_obs, for_id + self.first.bias.unsqueeze(1)], 1).t()
        if self.widths[0]:
            first.addcmul_((state @ for_state.t()).unsqueeze(1), seeing.unsqueeze(2).to(state.dtype))
        return _after_first_layer(self.rest, first).squeeze(2)


class SeparateCritics(nn.Module):
    """A `ValueCritic` for each agent, which values that agent's column alone."""

    def __init__(self, shapes: Shapes, width: int, sees_state: bool, sees_obs: bool) -> None:
        super().__init__()
        alone = replace(shapes, n_agents=1)
        self.members = nn.ModuleList(ValueCritic(alone, width, sees_state, sees_obs) for _ in range(shapes.n_agents))

    def forward(self, state: Tensor, obs: Tensor, seeing: Tensor) -> Tensor:
        columns = zip(self.members, torch.split(obs, 1, 1), torch.split(seeing, 1, 1), strict=True)
        return torch.cat([member(state, own_obs, sees) for member, own_obs, sees in columns], 1)


class CodeCritic(nn.Module):
    """A value from each agent's code: [..., feature] to [...]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = head(width, 1)

    def forward(self, codes: Tensor) -> Tensor:
        values: Tensor = self.layers(codes)
        return values.squeeze(-1)
