"""Choosing among available actions, and what a mixer sees of the choices."""

from functools import cached_property

import torch
from torch import Tensor

from emix_cli.experience.batch import Batch, PerAgent

# Its exponential is zero, yet its product with zero is not NaN.
UNAVAILABLE = -1e10


def log_policy(logits: Tensor, avail: Tensor) -> Tensor:
    """Of the softmax over available actions. All are [..., action]."""
    return torch.where(avail, logits, UNAVAILABLE).log_softmax(-1)


def of_actions(figures: Tensor, actions: Tensor) -> Tensor:
    """[..., action] and [...] to [...]."""
    return figures.gather(-1, actions.unsqueeze(-1)).squeeze(-1)


def best_available(scores: Tensor, avail: Tensor) -> Tensor:
    """[row, action] to [row]. Of equals it takes the first. The choice is available even when scores are NaN."""
    return torch.where(avail, scores.nan_to_num(torch.finfo(scores.dtype).min), -torch.inf).argmax(-1)


class Choices:
    """One action of each agent at each step, with its value and its setting. Tensors are built when first read."""

    def __init__(self, batch: Batch, action_values: PerAgent, row_actions: Tensor, is_next: bool) -> None:
        self._batch, self._action_values, self._row_actions, self._is_next = batch, action_values, row_actions, is_next

    def _at_this_time(self, figures: PerAgent) -> Tensor:
        return figures.next if self._is_next else figures.now

    @cached_property
    def values(self) -> Tensor:
        """[step, agent]: of the chosen actions."""
        chosen = self._action_values.per_row.gather(1, self._row_actions.unsqueeze(1)).squeeze(1)
        return self._at_this_time(PerAgent(self._batch, chosen))

    @cached_property
    def actions(self) -> Tensor:
        """[step, agent]"""
        return self._at_this_time(PerAgent(self._batch, self._row_actions))

    @property
    def action_values(self) -> Tensor:
        """[step, agent, action]: of every action, available or not."""
        return self._at_this_time(self._action_values)

    @property
    def avail(self) -> Tensor:
        """[step, agent, action]"""
        return self._batch.next_avail if self._is_next else self._batch.avail

    @property
    def alive(self) -> Tensor:
        """[step, agent]"""
        return self._batch.next_alive if self._is_next else self._batch.alive

    @property
    def obs(self) -> Tensor:
        """[step, agent, feature]"""
        return self._batch.next_obs if self._is_next else self._batch.obs

    @property
    def state(self) -> Tensor:
        """[step, feature]"""
        return self._batch.next_state if self._is_next else self._batch.state
