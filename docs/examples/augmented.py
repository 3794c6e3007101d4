"""Augmented observations, after Kostrikov et al. (2021): emix train --map 3m --algo augmented:AugmentedQmix"""

import torch
from torch import Tensor

from emix_cli import Batch, Fraction, Qmix, Weight, masked_mean


class AugmentedQmix(Qmix):
    """QMIX that also learns from blurred observations, and holds its values there close to those of the true ones."""

    title = "Augmented QMIX"

    class Settings(Qmix.Settings):
        blur: Fraction = 0.1
        consistency_weight: Weight = 1

    def blurred(self, obs: Tensor) -> Tensor:
        """Each feature is scaled at random, so a unit that is out of sight stays so."""
        return obs * (1 + self.settings.blur * (2 * torch.rand_like(obs) - 1))

    def loss(self, batch: Batch) -> Tensor:
        taken, greedy = self.choices(batch)
        value, next_value = self.team_values(taken, greedy)
        target = self.returns(batch, batch.reward, next_value)
        other, _ = self.choices(batch.with_obs(self.blurred))
        td_loss = batch.mean((target - value).square() + (target - self.mixer(other).view(-1)).square()) / 2
        gap = masked_mean((other.action_values - taken.action_values.detach()).square(), batch.avail)
        self.log(consistency_gap=gap)
        return td_loss + self.settings.consistency_weight * gap
