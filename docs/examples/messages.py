"""Messages between teammates: emix train --map 3m --algo messages:MessageQmix"""

import torch
from torch import Tensor, nn

from emix_cli import Agent, Memory, Qmix, Shapes, TeamAgent, Width


class MessageAgent(TeamAgent):
    """Each agent writes a message from its memory, and attends to the messages of its living teammates."""

    def __init__(self, shapes: Shapes, hidden_size: int, message_size: int = 16) -> None:
        super().__init__(shapes)
        self.encode = nn.Linear(shapes.input_size, hidden_size)
        self.gru = nn.GRU(hidden_size, hidden_size)
        self.speak = nn.Linear(hidden_size, 3 * message_size)
        self.head = nn.Sequential(
            nn.Linear(hidden_size + message_size, hidden_size), nn.ReLU(), nn.Linear(hidden_size, shapes.n_actions)
        )

    def forward(self, inputs: Tensor, alive: Tensor, memory: Memory) -> Tensor:
        remembered = memory(self.gru, self.encode(inputs).relu())  # [team, agent, hidden]
        query, key, message = self.speak(remembered).chunk(3, dim=2)
        scores = query @ key.transpose(1, 2) / key.shape[2] ** 0.5  # [team, listener, speaker]
        attention = scores.masked_fill(~alive.unsqueeze(1), -torch.inf).softmax(2)
        return self.head(torch.cat([remembered, attention @ message], dim=2))


class MessageQmix(Qmix):
    title = "QMIX + messages"
    capturable = True

    class Settings(Qmix.Settings):
        message_size: Width = 16

    def make_agent(self) -> Agent:
        return MessageAgent(self.shapes, self.settings.hidden_size, self.settings.message_size)
