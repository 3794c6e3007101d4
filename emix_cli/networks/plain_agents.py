"""The agents of PyMARL and EPyMARL, which read their input as one flat vector."""

from torch import Tensor, nn

from emix_cli.envs.shapes import Shapes
from emix_cli.networks.agent import Agent
from emix_cli.networks.memory import Memory


class GruAgent(Agent):
    """Linear, ReLU, GRU, linear, as in PyMARL. `--agent gru` runs its twin, `FusedGruAgent`."""

    def __init__(self, shapes: Shapes, hidden_size: int) -> None:
        super().__init__(shapes)
        self.fc1 = nn.Linear(shapes.input_size, hidden_size)
        self.rnn = nn.GRU(hidden_size, hidden_size)
        self.fc2 = nn.Linear(hidden_size, shapes.n_actions)

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        outputs: Tensor = self.fc2(memory(self.rnn, self.fc1(inputs).relu_()))
        return outputs

    def id_weights(self) -> list[Tensor]:
        return [self.fc1.weight.detach()[:, self.shapes.columns.id]]


class MlpAgent(Agent):
    """Three linear layers with ReLUs between them, as EPyMARL's without `use_rnn`."""

    def __init__(self, shapes: Shapes, hidden_size: int) -> None:
        super().__init__(shapes)
        self.fc1 = nn.Linear(shapes.input_size, hidden_size)
        self.middle = nn.Linear(hidden_size, hidden_size)
        self.fc2 = nn.Linear(hidden_size, shapes.n_actions)

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        outputs: Tensor = self.fc2(self.middle(self.fc1(inputs).relu_()).relu_())
        return outputs

    def id_weights(self) -> list[Tensor]:
        return [self.fc1.weight.detach()[:, self.shapes.columns.id]]
