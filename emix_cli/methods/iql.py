"""Independent Q-learning (Tan, 1993): each agent learns the team's return by itself."""

import torch
from torch import Tensor, nn

from emix_cli import Batch, QLearning, masked_mean


class Iql(QLearning):
    title = "IQL"
    reads_state = False

    def make_mixer(self) -> nn.Module:
        return nn.Identity()

    def loss(self, batch: Batch) -> Tensor:
        taken, greedy = self.choices(batch)
        if not self.settings.skip_dead_agents:
            return batch.mean((self.returns(batch, batch.reward, greedy.values) - taken.values).square())
        # The team's return goes on when an agent dies, so the living estimate it.
        living_mean = greedy.values.sum(1, keepdim=True) / greedy.alive.sum(1, keepdim=True).clamp(min=1)
        next_values = torch.where(greedy.alive, greedy.values, living_mean)
        errors = self.returns(batch, batch.reward, next_values) - taken.values
        return masked_mean(batch.weigh(errors.square()), taken.alive)
