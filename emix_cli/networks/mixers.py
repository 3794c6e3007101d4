"""Mixers: from the agents' choices to the team's value, [step]."""

import torch
from torch import Tensor, nn

from emix_cli.envs.shapes import Shapes
from emix_cli.networks.choices import Choices
from emix_cli.networks.operations import mix_monotonically

LEAST_WEIGHT = 1e-10


class SumMixer(nn.Module):
    def forward(self, choices: Choices) -> Tensor:
        return choices.values.sum(1)


class MonotonicMixer(nn.Module):
    """QMIX's two layers, whose non-negative weights are computed from the state."""

    def __init__(self, shapes: Shapes, embedding: int, hypernet_width: int) -> None:
        super().__init__()
        # The first layers of all four hypernetworks read the state, so they are one product.
        self.widths = [hypernet_width, hypernet_width, embedding, embedding]
        self.read_state = nn.Linear(shapes.state_size, sum(self.widths))
        self.first_weights = nn.Linear(hypernet_width, shapes.n_agents * embedding)
        self.second_weights = nn.Linear(hypernet_width, embedding)
        self.state_value = nn.Linear(embedding, 1)

    def forward(self, choices: Choices) -> Tensor:
        layers = self.read_state, self.first_weights, self.second_weights, self.state_value
        return mix_monotonically(layers, self.widths, choices.state, choices.values)


class ShallowMonotonicMixer(nn.Module):
    """The same mixer, with weights that are linear in the state, as in the first QMIX paper."""

    def __init__(self, shapes: Shapes, embedding: int) -> None:
        super().__init__()
        self.widths = [shapes.n_agents * embedding, embedding, embedding, embedding]
        self.read_state = nn.Linear(shapes.state_size, sum(self.widths))
        self.state_value = nn.Linear(embedding, 1)

    def forward(self, choices: Choices) -> Tensor:
        first, second, bias, features = self.read_state(choices.state).split(self.widths, 1)
        weights = first.abs().unflatten(1, (choices.values.shape[1], -1))
        hidden = nn.functional.elu(torch.einsum("sa,sae->se", choices.values, weights) + bias)
        value: Tensor = (hidden * second.abs()).sum(1) + self.state_value(features.relu()).squeeze(1)
        return value


class _Heads(nn.Module):
    """Several networks of linear, ReLU, linear on one input, run as two products: [step, feature] to
    [head, step, output]."""

    def __init__(self, count: int, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, count * width)
        bound = width**-0.5
        self.weight = nn.Parameter(torch.empty(count, width, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count, 1, outputs).uniform_(-bound, bound))

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.first(inputs).relu_().unflatten(1, self.weight.shape[:2]).transpose(0, 1)
        return torch.baddbmm(self.bias, hidden, self.weight)


class DuplexMixer(nn.Module):
    """QPLEX's: a weighted sum of the agents' values, and a weight on each one's advantage that sees the actions."""

    def __init__(self, shapes: Shapes, heads: int, width: int) -> None:
        super().__init__()
        n_agents, state_size, self.n_actions = shapes.n_agents, shapes.state_size, shapes.n_actions
        self.weight_and_bias = _Heads(2, state_size, width, n_agents)
        self.keys = _Heads(heads, state_size, width, 1)
        self.of_agents = _Heads(heads, state_size, width, n_agents)
        self.of_actions = _Heads(heads, state_size + n_agents * self.n_actions, width, n_agents)

    def importance(self, state: Tensor, actions: Tensor) -> Tensor:
        """[step, agent], above zero."""
        joint_action = (
            (actions.unsqueeze(2) == torch.arange(self.n_actions, device=actions.device)).flatten(1).to(state.dtype)
        )
        gates = self.of_agents(state).sigmoid() * self.of_actions(torch.cat([state, joint_action], 1)).sigmoid()
        importance: Tensor = ((self.keys(state).abs() + LEAST_WEIGHT) * gates).sum(0)
        return importance

    def forward(self, choices: Choices) -> Tensor:
        weight, bias = self.weight_and_bias(choices.state)
        weight = weight.abs() + LEAST_WEIGHT
        with torch.no_grad():
            best = torch.where(choices.avail, choices.action_values, -torch.inf).amax(2)
        advantage = (weight * (choices.values - best)).detach()
        importance = self.importance(choices.state, choices.actions)
        team_value: Tensor = (weight * choices.values + bias + (importance - 1) * advantage).sum(1)
        return team_value
