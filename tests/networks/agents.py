"""Agents as a researcher might write them, sound and unsound."""

import torch
from torch import nn

from emix_cli import Agent, GruAgent, Inputs, TeamAgent, Vdn


class ByName(Agent):
    """It reads its input by name, and has no weight whose size depends on the armies."""

    fits_any_army = True

    def __init__(self, shapes, hidden_size):
        super().__init__(shapes)
        self.ally, self.enemy = nn.Linear(shapes.ally_size, hidden_size), nn.Linear(shapes.enemy_size, hidden_size)
        self.n_enemies = shapes.n_actions - 6
        self.own, self.moves = nn.Linear(shapes.own_size, hidden_size), nn.Linear(hidden_size, 6)

    def forward(self, inputs, memory):
        seen = Inputs(inputs, self.shapes)
        hidden = self.own(seen.own) + (self.ally(seen.allies) * seen.allies_in_sight[..., None]).sum(1)
        attacks = (self.enemy(seen.enemies) * hidden[:, None]).sum(2)
        return torch.cat([self.moves(hidden.relu()), attacks.view(-1, self.n_enemies)], 1)


class Relay(TeamAgent):
    """Each agent hears what the others remembered a moment ago, and a latent of the episode's."""

    def __init__(self, shapes, hidden_size):
        super().__init__(shapes)
        self.gru = nn.GRU(shapes.input_size + hidden_size + 1, hidden_size)
        self.head = nn.Linear(hidden_size, shapes.n_actions)

    def start_episode(self, obs):
        return {"mood": torch.randn(1) + obs.mean()}

    def forward(self, inputs, alive, memory):
        heard = (memory.before(self.gru) * alive[..., None]).sum(1, keepdim=True).expand(-1, alive.shape[1], -1)
        return self.head(memory(self.gru, torch.cat([inputs, heard, memory.episode["mood"]], 2)))


class Moody(GruAgent):
    def start_episode(self, obs):
        return {"mood": 5 * torch.randn(self.shapes.n_actions)}

    def forward(self, inputs, memory):
        return super().forward(inputs, memory) + memory.episode["mood"]


class Noisy(GruAgent):
    def forward(self, inputs, memory):
        return nn.functional.dropout(super().forward(inputs, memory), 0.1, self.training) + torch.zeros(1, 1)


class AttendsAcrossRows(GruAgent):
    def forward(self, inputs, memory):
        outputs = super().forward(inputs, memory)
        return outputs + (inputs @ inputs.T).softmax(1) @ outputs


class NormalisesTheBatch(GruAgent):
    def __init__(self, shapes, hidden_size):
        super().__init__(shapes, hidden_size)
        self.norm = nn.BatchNorm1d(shapes.input_size)

    def forward(self, inputs, memory):
        return super().forward(self.norm(inputs), memory)


class TwoFaced(GruAgent):
    def forward(self, inputs, memory):
        return super().forward(inputs, memory) * (2 if self.training else 1)


class SkipsTheMemory(GruAgent):
    def forward(self, inputs, memory):
        return self.fc2(self.rnn(self.fc1(inputs))[0])


class Picky(Vdn):
    picks = staticmethod(lambda stored: ([stored[-1], stored[0], stored[-1]], [2, 0, 1]))

    def pick_episodes(self, stored, random):
        return type(self).picks(stored)
