"""How an agent's recurrent layers are run: over whole episodes in learning, and a moment at a time in acting."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from emix_cli.base.errors import UsageError
from emix_cli.networks.operations import is_single_layer, run_packed, single_layer_step

EpisodeState = Mapping[str, Tensor]


class Memory:
    """All that an agent knows of its episode's past. Rows are [row], or [team, agent] for a team agent."""

    def __init__(self, episode: EpisodeState) -> None:
        # What `start_episode` gave, each [row, ...] or [team, agent, ...].
        self.episode = episode

    def __call__(self, rnn: nn.RNNBase, x: Tensor, /) -> Tensor:
        """The layer's outputs [..., hidden] for `x` [..., feature], given each row's past in its episode."""
        _refuse_unfit(rnn, rows := x.flatten(0, -2) if x.dim() == 3 else x)
        outputs = self._run(rnn, rows)
        return torch.unflatten(outputs, 0, x.shape[:2]) if x.dim() == 3 else outputs

    def before(self, rnn: nn.RNNBase) -> Tensor:
        """The layer's outputs at the moment before, which are zeros at the start. Learning then goes step by step."""
        raise NeedsSteps

    def _run(self, rnn: nn.RNNBase, x: Tensor) -> Tensor:
        raise NotImplementedError


class NeedsSteps(Exception):
    """The agent's layers depend on each other's past, so they can't each run over whole episodes."""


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


class EpisodeMemory(Memory):
    def __init__(self, rows_at_time: NDArray[np.int64], episode: EpisodeState, initial: Tensor | None = None) -> None:
        super().__init__(episode)
        self.rows_at_time, self._initial = rows_at_time, initial

    def _run(self, rnn: nn.RNNBase, x: Tensor) -> Tensor:
        return run_packed(rnn, x, self.rows_at_time, self._initial)


def _advance(rnn: nn.RNNBase, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """One moment: the outputs, and the next state."""
    if is_single_layer(rnn):
        state = single_layer_step(rnn, x, state)
        return state[:, : rnn.hidden_size].contiguous(), state
    layers = torch.unflatten(state, 1, (-1, rnn.hidden_size)).transpose(0, 1).contiguous()
    is_lstm = isinstance(rnn, nn.LSTM)
    [outputs], after = rnn(x.unsqueeze(0), layers.chunk(2) if is_lstm else layers)
    return outputs, (torch.cat(after) if is_lstm else after).transpose(0, 1).flatten(1)


class MomentMemory(Memory):
    """The states of the agent's `layers` lie side by side in one tensor [row, feature]. `rows` is their shape."""

    def __init__(self, layers: list[nn.RNNBase], hidden: Tensor, episode: EpisodeState, rows: Sequence[int]) -> None:
        super().__init__(episode)
        states = (
            torch.split(hidden, [state_size(layer) for layer in layers], 1) if layers[1:] else [hidden][: len(layers)]
        )
        self._hidden, self._rows, self._before = hidden, rows, dict(zip(layers, states, strict=True))
        self._after: dict[nn.RNNBase, Tensor] = {}

    def _state_of(self, rnn: nn.RNNBase) -> Tensor:
        if rnn not in self._before:
            raise UsageError("an agent's memory takes only the agent's own recurrent layers")
        return self._before[rnn]

    def before(self, rnn: nn.RNNBase) -> Tensor:
        top = self._state_of(rnn)[:, (rnn.num_layers - 1) * rnn.hidden_size :][:, : rnn.hidden_size]
        return top.reshape(*self._rows, rnn.hidden_size)

    def _run(self, rnn: nn.RNNBase, x: Tensor) -> Tensor:
        if rnn in self._after:
            raise UsageError("an agent's memory takes each of its recurrent layers once")
        outputs, self._after[rnn] = _advance(rnn, x, self._state_of(rnn))
        return outputs

    def after(self) -> Tensor:
        states = list((self._before | self._after).values()) or [self._hidden]
        return torch.cat(states, 1) if states[1:] else states[0]


class WindowMemory(MomentMemory):
    """Rows are [time, seat]. They start from `hidden`, and all is forgotten where `goes_on` [time, seat, 1] is 0."""

    def __init__(self, layers: list[nn.RNNBase], hidden: Tensor, goes_on: Tensor) -> None:
        super().__init__(layers, hidden, {}, ())
        self._goes_on = goes_on

    def before(self, rnn: nn.RNNBase) -> Tensor:
        raise NeedsSteps

    def _run(self, rnn: nn.RNNBase, x: Tensor) -> Tensor:
        state, outputs = self._state_of(rnn), []
        for now, goes_on in zip(x.chunk(len(self._goes_on)), self._goes_on.unbind(), strict=True):
            latest, state = _advance(rnn, now, state * goes_on)
            outputs.append(latest)
        return torch.cat(outputs)
