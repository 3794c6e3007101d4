"""Running statistics, kept as buffers so that they are saved with the networks."""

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

    def fit(self, values: Tensor, real: Tensor | None = None) -> None:
        """To `values` [step, ...], or to those of the steps that are `real`."""
        values = values.detach()
        counted = (
            torch.ones_like(values) if real is None else real.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
        )
        number = counted.sum().clamp(min=1)
        share, mean = number / self.count.add_(number), (values * counted).sum() / number
        variance = ((values - mean) * counted).square().sum() / number
        self.variance.lerp_(variance + (1 - share) * (mean - self.mean).square(), share)
        self.mean.lerp_(mean, share)

    @property
    def deviation(self) -> Tensor:
        return self.variance.clamp(min=self.least_variance).sqrt()

    def standardise(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.deviation

    def restore(self, standardised: Tensor) -> Tensor:
        return standardised * self.deviation + self.mean


class RecentMean(nn.Module):
    """Of about the last `memory` positive figures. It is never zero, so one may divide by it."""

    mean: Tensor
    count: Tensor

    def __init__(self, memory: int = 100) -> None:
        super().__init__()
        self.memory = memory
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("count", torch.zeros(()))

    def forward(self, figure: Tensor) -> Tensor:
        self.mean.lerp_(figure.detach(), 1 / self.count.add_(1).clamp(max=self.memory))
        return self.mean.clamp(min=1e-8)
