"""How an agent's recurrent layers are run: over whole episodes in learning, and a moment at a time in acting."""

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from emix_cli.errors import UsageError
from emix_cli.networks.operations import gru_step, is_plain_gru, run_packed


class Memory(Protocol):
    def __call__(self, rnn: nn.RNNBase, x: Tensor, /) -> Tensor:
        """The layer's outputs [row, hidden] for `x` [row, feature], given each row's past in its episode."""


def _refuse_unfit(rnn: nn.RNNBase, x: Tensor) -> None:
    if not isinstance(rnn, nn.RNNBase) or rnn.bidirectional or rnn.batch_first or rnn.proj_size:
        raise UsageError(
            f"an agent's memory takes nn.GRU, nn.LSTM or nn.RNN without bidirectional, batch_first or proj_size, "
            f"not {' '.join(repr(rnn).split())}"
        )
    if x.shape[1:] != (rnn.input_size,):
        raise UsageError(f"an agent's memory needs [row, {rnn.input_size}] for {rnn}, not {list(x.shape)}")


def state_size(rnn: nn.RNNBase) -> int:
    return rnn.num_layers * rnn.hidden_size * (2 if isinstance(rnn, nn.LSTM) else 1)


class EpisodeMemory:
    def __init__(self, rows_at_time: NDArray[np.int64]) -> None:
        self.rows_at_time = rows_at_time

    def __call__(self, rnn: nn.RNNBase, x: Tensor) -> Tensor:
        _refuse_unfit(rnn, x)
        return run_packed(rnn, x, self.rows_at_time)


class MomentMemory:
    """The layers' states lie side by side in one tensor [row, feature], in the order of their calls."""

    def __init__(self, before: Tensor) -> None:
        self._before, self._used = before, 0
        self._after: list[Tensor] = []

    def __call__(self, rnn: nn.RNNBase, x: Tensor) -> Tensor:
        _refuse_unfit(rnn, x)
        start, self._used = self._used, self._used + state_size(rnn)
        if self._used > self._before.shape[1]:
            raise UsageError("an agent's memory takes each of its recurrent layers once")
        state = self._before[:, start : self._used]
        if is_plain_gru(rnn):
            outputs = state = gru_step(rnn, x, state)
        else:
            layers = torch.unflatten(state, 1, (-1, rnn.hidden_size)).transpose(0, 1).contiguous()
            is_lstm = isinstance(rnn, nn.LSTM)
            [outputs], after = rnn(x.unsqueeze(0), layers.chunk(2) if is_lstm else layers)
            state = (torch.cat(after) if is_lstm else after).transpose(0, 1).flatten(1)
        self._after.append(state)
        return outputs

    def after(self) -> Tensor:
        if len(self._after) == 1 and self._used == self._before.shape[1]:
            return self._after[0]
        return torch.cat([*self._after, self._before[:, self._used :]], 1)
