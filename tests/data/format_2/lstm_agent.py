"""An agent network of your own: emix train --map 3m --algo lstm_agent:LstmQmix"""

from torch import Tensor, nn

from emix_cli import Agent, Memory, Qmix, Shapes


class LstmAgent(Agent):
    """An LSTM with a path around it."""

    def __init__(self, shapes: Shapes, width: int) -> None:
        super().__init__(shapes)
        self.encode = nn.Sequential(nn.Linear(shapes.input_size, width), nn.LayerNorm(width), nn.ReLU())
        self.lstm = nn.LSTM(width, width)
        self.head = nn.Linear(width, shapes.n_actions)

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        x = self.encode(inputs)  # [row, width]: a row is one agent at one moment
        return self.head(x + memory(self.lstm, x))


class LstmQmix(Qmix):
    def make_agent(self) -> Agent:
        return LstmAgent(self.shapes, self.settings.hidden_size)
