"""One moment of acting, as a method's exploration sees it."""

from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.networks.choices import best_available


@dataclass(frozen=True)
class Turn:
    """A row is one living agent in one environment. The tensors are on the agent's device."""

    outputs: Tensor  # [row, action]: the agent network's
    avail: Tensor  # [row, action]
    obs: Tensor  # [row, feature]
    agent: Tensor  # [row]
    env: Tensor  # [row]
    random: np.random.Generator
    episode: dict[str, Tensor] = field(default_factory=dict)  # each [row, ...]: what `start_episode` gave

    def epsilon_greedy(self, epsilon: float | Tensor) -> Tensor:
        """With probability `epsilon`, one number or [row], a uniform available action. Otherwise the best one."""
        return self._best_or_uniform(self.outputs.numpy(force=True).copy(), epsilon)

    def sample(self, epsilon: float | Tensor = 0) -> Tensor:
        """The same, with a draw from the softmax over available actions in place of the best one."""
        # The largest of logits plus Gumbel noise is a draw from their softmax.
        scores = self.outputs.numpy(force=True) + self.random.gumbel(size=self.outputs.shape)
        return self._best_or_uniform(scores.astype(np.float32), epsilon)

    def _best_or_uniform(self, scores: NDArray[np.floating], epsilon: float | Tensor) -> Tensor:
        limit = epsilon.numpy(force=True) if isinstance(epsilon, Tensor) else epsilon
        exploring = (self.random.random(len(scores)) < limit).nonzero()[0]
        scores[exploring] = self.random.random((len(exploring), scores.shape[1]))
        return best_available(torch.from_numpy(scores).to(self.avail.device), self.avail)
