"""The energy operator and the deviations that feed it, as pure functions."""

import torch
from torch import Tensor

from emix_cli import sums_so_far


def free_energy(surprise: Tensor) -> Tensor:
    """F = log sum over agents of exp V. [step, agent] to [step]."""
    return torch.logsumexp(surprise, dim=1)


def deviation_across_features(obs: Tensor) -> Tensor:
    """The standard deviation of the features of each observation. [..., feature] to [..., 1]."""
    # Two plain reductions are several times faster than Tensor.std on the CPU.
    spread: Tensor = torch.linalg.vector_norm(obs - obs.mean(-1, keepdim=True), dim=-1, keepdim=True)
    return spread / float(obs.shape[-1] ** 0.5)


def deviation_over_history(obs: Tensor, next_obs: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
    """Each feature's standard deviation from the start of its episode, before and after each step.

    `first` is [step], and the rest [step, agent, feature].
    """
    is_first = first.view(-1, 1, 1)
    # Measured from the first observation, a constant feature gives exactly zero.
    change = next_obs - sums_so_far(obs * is_first, first)
    count = 1 + sums_so_far(torch.ones_like(is_first, dtype=obs.dtype), first)
    variance = sums_so_far(change.square(), first) / count - (sums_so_far(change, first) / count).square()
    after = variance.clamp(min=0).sqrt()
    return torch.where(is_first, 0, after.roll(1, 0)), after
