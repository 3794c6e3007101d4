"""The compiled twin of the GRU agent."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.networks.fused.recurrence import fused_recurrence, fused_step
from emix_cli.networks.memory import EpisodeState
from emix_cli.networks.operations import is_stock, recurrent_weights, takes_whole
from emix_cli.networks.plain_agents import GruAgent


class FusedGruAgent(GruAgent):
    """On a CPU, one kernel stands in for `GruAgent.forward`. A test holds the two equal.

    A subclass, a hook or a replaced layer turns the kernel off, and `forward` then runs.
    """

    def kernel_weights(self) -> list[Tensor] | None:
        """Each layer's weight and bias, or None where the kernel is off."""
        weights = recurrent_weights(self.fc1, self.rnn, self.fc2) if is_stock(self, FusedGruAgent) else None
        sizes = weights and (weights[0].shape[1], len(weights[-1]))
        return weights if sizes == (self.shapes.input_size, self.shapes.n_actions) else None

    def step(self, inputs: Tensor, hidden: Tensor, episode: EpisodeState | None = None) -> tuple[Tensor, Tensor]:
        if not torch.is_grad_enabled() and (weights := self.kernel_weights()) and takes_whole(weights, inputs, hidden):
            return fused_step(weights, self._seen(inputs), hidden)
        return super().step(inputs, hidden, episode)

    def _over_sequences(self, inputs: Tensor, rows_at_time: NDArray[np.int64], episode: EpisodeState) -> Tensor:
        if (weights := self.kernel_weights()) and takes_whole(weights, inputs):
            return fused_recurrence(weights, self._seen(inputs), rows_at_time)
        return super()._over_sequences(inputs, rows_at_time, episode)
