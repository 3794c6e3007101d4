"""The method of the stored runs named own_state. It keeps state of many kinds."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import torch

from emix_cli import Qmix


@dataclass
class Tally:
    wins: int = 0
    steps: int = 0


class Counting(Qmix):
    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.tally, self.returns_seen = Tally(), deque(maxlen=3)
        self.visits, self.mean_state = np.zeros(shapes.n_actions), torch.zeros(shapes.state_size)
        self.random = np.random.default_rng(3)

    def note_episode(self, total_reward, won, length):
        self.tally.wins += bool(won)
        self.tally.steps += length
        self.returns_seen.append(total_reward)

    def loss(self, batch):
        np.add.at(self.visits, batch.actions.flatten().numpy(), 1)
        self.mean_state = 0.5 * self.mean_state + 0.5 * batch.state.mean(0)
        novelty = (batch.state - self.mean_state).square().mean(1) / (1 + self.visits.max()) ** 0.5
        bonus = self.random.random() * (sum(self.returns_seen) + self.tally.steps / 100) / 10
        return self.td_loss(batch, batch.reward + novelty + bonus)
