"""The agents of PyMARL and EPyMARL, which read their input as one flat vector."""

import torch
from torch import Tensor, nn

from emix_cli.envs.shapes import Shapes
from emix_cli.networks.agent import Agent
from emix_cli.networks.memory import Memory


class BuiltInAgent(Agent):
    """It can normalise what its first layer, `fc1`, gives and what its last one, `fc2`, reads."""

    fc1: nn.Linear
    fc2: nn.Linear
    norms: nn.ModuleList | None

    def __init__(self, shapes: Shapes) -> None:
        super().__init__(shapes)
        self.register_module("norms", None)

    def normalise_layers(self) -> None:
        self.norms = nn.ModuleList([nn.LayerNorm(self.fc1.out_features), nn.LayerNorm(self.fc2.in_features)])
        # Normalised features are large, and the best of large random values would mislead the first targets.
        self.fc2.weight.detach().mul_(0.1)

    def _first_layer(self, inputs: Tensor) -> Tensor:
        hidden: Tensor = self.fc1(inputs)
        return torch.relu_(self.norms[0](hidden) if self.norms else hidden)

    def _last_layer(self, hidden: Tensor) -> Tensor:
        outputs: Tensor = self.fc2(self.norms[1](hidden) if self.norms else hidden)
        return outputs


class GruAgent(BuiltInAgent):
    """Linear, ReLU, GRU, linear, as in PyMARL. `--agent gru` runs its twin, `FusedGruAgent`."""

    def __init__(self, shapes: Shapes, hidden_size: int) -> None:
        super().__init__(shapes)
        self.fc1 = nn.Linear(shapes.input_size, hidden_size)
        self.rnn = nn.GRU(hidden_size, hidden_size)
        self.fc2 = nn.Linear(hidden_size, shapes.n_actions)

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        return self._last_layer(memory(self.rnn, self._first_layer(inputs)))

    def id_weights(self) -> list[Tensor]:
        return [self.fc1.weight.detach()[:, self.shapes.columns.id]]


class MlpAgent(BuiltInAgent):
    """Three linear layers with ReLUs between them, as EPyMARL's without `use_rnn`."""

    def __init__(self, shapes: Shapes, hidden_size: int) -> None:
        super().__init__(shapes)
        self.fc1 = nn.Linear(shapes.input_size, hidden_size)
        self.middle = nn.Linear(hidden_size, hidden_size)
        self.fc2 = nn.Linear(hidden_size, shapes.n_actions)

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        return self._last_layer(self.middle(self._first_layer(inputs)).relu_())

    def id_weights(self) -> list[Tensor]:
        return [self.fc1.weight.detach()[:, self.shapes.columns.id]]
