"""A mixer of your own: emix train --map 3m --algo attention_mixer:AttentionQmix"""

from torch import Tensor, nn

from emix_cli import Choices, QLearning, Shapes, Width


class AttentionMixer(nn.Module):
    """Each head shares its attention among the agents. The shares are positive, so the mixer is monotonic."""

    def __init__(self, shapes: Shapes, heads: int, width: int) -> None:
        super().__init__()
        self.read_state = nn.Sequential(nn.Linear(shapes.state_size, width), nn.ReLU())
        self.scores = nn.Linear(width, heads * shapes.n_agents)
        self.head_weights = nn.Linear(width, heads)
        self.state_value = nn.Linear(width, 1)

    def forward(self, choices: Choices) -> Tensor:
        values, hidden = choices.values, self.read_state(choices.state)  # [step, agent], [step, width]
        shares = self.scores(hidden).unflatten(1, (-1, values.shape[1])).softmax(2)  # [step, head, agent]
        by_head = (shares * values.unsqueeze(1)).sum(2)
        return (self.head_weights(hidden).abs() * by_head).sum(1) + self.state_value(hidden).squeeze(1)


class AttentionQmix(QLearning):
    class Settings(QLearning.Settings):
        heads: Width = 4
        mixer_width: Width = 64

    def make_mixer(self) -> nn.Module:
        return AttentionMixer(self.shapes, self.settings.heads, self.settings.mixer_width)
