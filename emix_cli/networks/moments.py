"""The mean and variance of every number seen so far."""

import torch
from torch import Tensor, nn


class RunningMoments(nn.Module):
    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, least_variance: float) -> None:
        super().__init__()
        self.least_variance = least_variance
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("variance", torch.ones(()))
        self.register_buffer("count", torch.zeros(()))

    def fit(self, values: Tensor) -> None:
        share = values.numel() / self.count.add_(values.numel())
        variance, mean = torch.var_mean(values.detach(), correction=0)
        self.variance.lerp_(variance + (1 - share) * (mean - self.mean).square(), share)
        self.mean.lerp_(mean, share)

    @property
    def deviation(self) -> Tensor:
        return self.variance.clamp(min=self.least_variance).sqrt()

    def standardise(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.deviation

    def restore(self, standardised: Tensor) -> Tensor:
        return standardised * self.deviation + self.mean
