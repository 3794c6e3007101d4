"""A running average of the agent's weights. The latest ones swing from round to round, and it plays better."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


class Average:
    """It reaches back over a `share` of the steps so far, so it neither trails early on nor depends on the budget."""

    def __init__(self, agent: nn.Module, share: float) -> None:
        self._latest, self._share = [weight.detach() for weight in agent.parameters() if share], share
        self.weights = [weight.clone() for weight in self._latest]

    def reset(self) -> None:
        self.load(self._latest)

    def load(self, weights: list[torch.Tensor]) -> None:
        for ours, theirs in zip(self.weights, weights, strict=True):
            ours.copy_(theirs)

    def follow(self, new_steps: int, steps: int) -> None:
        """After a round of `new_steps`, which has brought the stage to `steps`."""
        if self.weights:
            torch._foreach_lerp_(self.weights, self._latest, min(new_steps / (self._share * max(steps, 1)), 1))

    def _swap(self) -> None:
        for ours, theirs in zip(self.weights, self._latest, strict=True):
            kept = ours.clone()
            ours.copy_(theirs)
            theirs.copy_(kept)

    @contextmanager
    def in_the_agent(self) -> Iterator[None]:
        """The weights change in place, since hooks and CUDA graphs hold on to the agent's own."""
        self._swap()
        try:
            yield
        finally:
            self._swap()
