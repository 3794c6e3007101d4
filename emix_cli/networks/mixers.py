"""Mixers: the agents' values [moment, agent] and the state [moment, feature] to team values [moment, 1]."""

from torch import Tensor, nn
from torch.nn import functional


class SumMixer(nn.Module):
    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        return values.sum(1, keepdim=True)


class MonotonicMixer(nn.Module):
    """QMIX's two layers, whose non-negative weights are computed from the state."""

    def __init__(self, n_agents: int, state_size: int, embedding: int, hypernet_width: int) -> None:
        super().__init__()
        # The first layers of all four hypernetworks read the state, so they are one product.
        self.widths = [hypernet_width, hypernet_width, embedding, embedding]
        self.read_state = nn.Linear(state_size, sum(self.widths))
        self.first_weights = nn.Linear(hypernet_width, n_agents * embedding)
        self.second_weights = nn.Linear(hypernet_width, embedding)
        self.state_value = nn.Linear(embedding, 1)

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        for_first, for_second, first_bias, for_value = self.read_state(state).split(self.widths, 1)
        first = self.first_weights(for_first.relu()).abs().view(*values.shape, -1)
        hidden = functional.elu((values.unsqueeze(2) * first).sum(1) + first_bias)
        second = self.second_weights(for_second.relu()).abs()
        team_value: Tensor = (hidden * second).sum(1, keepdim=True) + self.state_value(for_value.relu())
        return team_value


class NoMixer(nn.Module):
    """Leaves one value for each agent."""

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        return values
