"""Behaviour cloning (Pomerleau, 1988): each agent learns to take the actions in a dataset."""

import torch
from torch import Tensor

from emix_cli import Batch, Method, ReplaySettings, masked_mean

# Its exponential is zero, yet its product with zero is not NaN.
UNAVAILABLE = -1e10


class Bc(Method):
    title = "BC"
    capturable = True
    on_policy = False
    gives_logits = True
    learns_from_play = False
    reads_state = False

    class Settings(ReplaySettings):
        """It needs none of its own."""

    def log_policy(self, batch: Batch) -> Tensor:
        """[step, agent, action]"""
        return torch.where(batch.avail, self.agent.unroll(batch).now, UNAVAILABLE).log_softmax(2)

    def loss(self, batch: Batch) -> Tensor:
        log_taken = self.log_policy(batch).gather(2, batch.actions.unsqueeze(2)).squeeze(2)
        return -masked_mean(batch.weigh(log_taken), batch.alive)
