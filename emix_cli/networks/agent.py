"""The recurrent network that all agents share."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from emix_cli.envs.base import Shapes
from emix_cli.networks.fused.products import LANES
from emix_cli.networks.fused.recurrence import fused_gru


class AgentNetwork(nn.Module):
    """Linear, ReLU, GRU, linear: from observation, previous action and id to one output per action."""

    def __init__(self, shapes: Shapes, hidden_size: int) -> None:
        super().__init__()
        self.shapes = shapes
        self.fc1 = nn.Linear(shapes.input_size, hidden_size)
        self.rnn = nn.GRU(hidden_size, hidden_size)
        self.fc2 = nn.Linear(hidden_size, shapes.n_actions)
        self.fused = hidden_size % LANES == 0

    def forward(self, inputs: Tensor, rows_at_time: Tensor) -> Tensor:
        """Whole episodes: packed inputs [row, feature] to [row, action]."""
        x = self.fc1(inputs).relu_()
        if self.fused and x.is_cpu:
            hidden = fused_gru(self.rnn, x, rows_at_time)
        else:
            hidden = self.rnn(PackedSequence(x, rows_at_time))[0].data
        outputs: Tensor = self.fc2(hidden)
        return outputs

    def step(self, inputs: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """One moment: the outputs [agent, action] and the next hidden state."""
        hidden = torch.gru_cell(self.fc1(inputs).relu_(), hidden, *self.rnn.all_weights[0])
        return self.fc2(hidden), hidden
