"""Learning targets, as pure functions. Steps lie along the first axis, one episode after another.

`terminal` and `last` are [step], as in a batch. The other tensors are [step, ...], and broadcast with each other.
"""

import torch
from torch import Tensor


def decaying_sums(terms: Tensor, decay: Tensor) -> Tensor:
    """S[t] = terms[t] + decay[t] S[t + 1], for `terms` [step, ...] and `decay` [step]."""
    # Each pass doubles how far the sums reach.
    decay, reach = decay.view(-1, *[1] * (terms.dim() - 1)), 1
    while reach < len(terms):
        terms = torch.cat([terms[:-reach] + decay[:-reach] * terms[reach:], terms[-reach:]])
        decay, reach = torch.cat([decay[:-reach] * decay[reach:], decay[-reach:]]), 2 * reach
    return terms


def _like(per_step: Tensor, other: Tensor) -> Tensor:
    return per_step.view(*per_step.shape, *[1] * (other.dim() - per_step.dim()))


def lambda_returns(
    reward: Tensor, next_value: Tensor, terminal: Tensor, last: Tensor, discount: float, td_lambda: float
) -> Tensor:
    """G = r + discount ((1 - lambda) V' + lambda G'), where G' is V' on an episode's last step.

    V' counts as zero after a terminal step.
    """
    carried = torch.where(last, 0.0, discount * td_lambda)
    bootstrapped = torch.where(terminal, 0.0, discount - carried)
    terms = _like(reward, next_value) + _like(bootstrapped, next_value) * next_value
    return decaying_sums(terms, carried) if td_lambda else terms


def n_step_returns(
    reward: Tensor, next_value: Tensor, terminal: Tensor, last: Tensor, discount: float, n: int
) -> Tensor:
    """The next `n` rewards and then V', or fewer where the episode ends sooner."""
    reward, last = _like(reward, next_value), _like(last, next_value)
    one_step = returns = reward + discount * torch.where(_like(terminal, next_value), 0, next_value)
    for _ in range(min(n, len(reward)) - 1):
        returns = torch.where(last, one_step, reward + discount * returns.roll(-1, 0))
    return returns


def sums_so_far(values: Tensor, first: Tensor) -> Tensor:
    """From each episode's `first` step up to and including each step."""
    return decaying_sums(values.flip(0), (~first).flip(0).to(values.dtype)).flip(0)


def living_mean(values: Tensor, alive: Tensor) -> Tensor:
    """[step, agent] to [step]."""
    return torch.where(alive, values, 0).sum(1) / alive.sum(1).clamp(min=1)


def living_mean_for_the_dead(values: Tensor, alive: Tensor) -> Tensor:
    """Both are [step, agent]. The team's return goes on when an agent dies, so the living estimate it."""
    return torch.where(alive, values, living_mean(values, alive).unsqueeze(1))


def masked_mean(values: Tensor, counted: Tensor) -> Tensor:
    """Of the `values` where `counted` is true. The two have one shape."""
    return torch.where(counted, values, 0).sum() / counted.sum().clamp(min=1)
