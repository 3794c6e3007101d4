"""The energy operator and the deviations that feed it, as pure functions."""

import torch
from torch import Tensor

from emix_cli.experience.batch import Batch


def free_energy(surprise: Tensor) -> Tensor:
    """F = log sum over agents of exp V. [moment, agent] to [moment]."""
    return torch.logsumexp(surprise, dim=1)


def deviation_across_features(batch: Batch) -> Tensor:
    """The standard deviation of the features of each observation, [moment, agent, 1]."""
    obs = batch.obs
    # Two plain reductions are several times faster than Tensor.std on the CPU.
    variance = torch.linalg.vector_norm(obs - obs.mean(1, keepdim=True), dim=1, keepdim=True) ** 2 / obs.shape[1]
    return batch.by_moment(variance.sqrt())


def deviation_over_history(batch: Batch) -> Tensor:
    """Each feature's standard deviation from the start of its episode to each moment, [moment, agent, feature]."""
    obs = batch.on_grid(batch.by_moment(batch.obs), batch.cell)
    # Measured from the first observation, a constant feature gives exactly zero.
    change = obs - obs[:, :1]
    count = torch.arange(1, batch.n_times + 1, device=obs.device).view(-1, 1, 1)
    variance = change.square().cumsum(1) / count - (change.cumsum(1) / count).square()
    return variance.flatten(0, 1)[batch.cell].clamp(min=0).sqrt()


def deviation(batch: Batch, kind: str) -> Tensor:
    """The paper's sigma, as the setting of that name reads it."""
    return (deviation_over_history if kind == "history" else deviation_across_features)(batch)
