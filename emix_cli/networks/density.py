"""A diagonal Gaussian over recent states."""

import math

import torch
from torch import Tensor, nn


class StateDensity(nn.Module):
    mean: Tensor
    variance: Tensor
    fits: Tensor

    def __init__(self, state_size: int, floor: float, memory: int) -> None:
        """`floor` is the least standard deviation; the fit remembers about `memory` batches."""
        super().__init__()
        self.floor, self.memory = floor, memory
        self.register_buffer("mean", torch.zeros(state_size))
        self.register_buffer("variance", torch.ones(state_size))
        self.register_buffer("fits", torch.zeros(()))

    def fit(self, states: Tensor, counted: Tensor) -> None:
        """Mix the moments of the `counted` [any] of `states` [any, feature] into the running ones."""
        share = 1 / self.fits.add_(1).clamp(max=self.memory)
        weights = counted.to(states.dtype) / counted.sum()
        mean = weights @ states
        variance = weights @ (states - mean).square()
        self.variance.lerp_(variance + (1 - share) * (mean - self.mean).square(), share)
        self.mean.lerp_(mean, share)

    def forward(self, states: Tensor) -> Tensor:
        """log p, averaged over features: [..., feature] to [...]."""
        variance = self.variance.clamp(min=self.floor**2)
        return -0.5 * ((states - self.mean).square() / variance + (math.tau * variance).log()).mean(-1)
