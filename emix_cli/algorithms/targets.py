"""Learning targets, as pure functions."""

from functools import lru_cache

import torch
from torch import Tensor

from emix_cli.experience.batch import Batch

# Smaller weights change no float32 sum, and subnormal numbers are slow.
NEGLIGIBLE = 1e-20


def greedy_actions(values: Tensor, avail: Tensor) -> Tensor:
    """The best available action of each row. `values` and `avail` are [row, action]."""
    return torch.where(avail, values, -torch.inf).max(1).indices


def value_of(values: Tensor, actions: Tensor) -> Tensor:
    """[row, action] and [row] to [row]."""
    return values.gather(1, actions.unsqueeze(1)).squeeze(1)


@lru_cache(maxsize=8)
def _decay_matrix(decay: float, size: int, device: torch.device) -> Tensor:
    times = torch.arange(size, device=device)
    weights = (decay ** (times - times.unsqueeze(1)).clamp(min=0)).triu()
    return torch.where(weights > NEGLIGIBLE, weights, 0)


def lambda_returns(batch: Batch, reward: Tensor, next_value: Tensor, discount: float, td_lambda: float) -> Tensor:
    """G = r + discount ((1 - lambda) V' + lambda G'), where G' is V' on an episode's last step.

    `reward`, `next_value` and the result are [step, column]. V' counts as zero after a terminal step.
    """
    bootstrap = discount * batch.continues * (1 - td_lambda * (1 - batch.is_last))
    terms = reward + bootstrap.unsqueeze(1) * next_value
    if td_lambda == 0:
        return terms
    # Unrolled, G is a decaying sum of later terms: one product instead of a loop over time.
    size, cells = batch.n_times, batch.cell[batch.now]
    decay = _decay_matrix(discount * td_lambda, 1 << size.bit_length(), terms.device)[:size, :size]
    return (batch.on_grid(terms, cells).transpose(1, 2) @ decay.t()).transpose(1, 2).flatten(0, 1)[cells]
