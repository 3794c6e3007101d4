"""Operations that have a fused twin. This is the one place that chooses between a twin and plain torch.

A twin stands in only for torch's own classes, so a subclass's `forward`, or a hook, always runs.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from emix_cli.experience.devices import to_device
from emix_cli.experience.packing import count_up
from emix_cli.kernels import orthogonal
from emix_cli.kernels.lanes import LANES
from emix_cli.kernels.mixing import fused_mixing
from emix_cli.kernels.orthogonal import fused_orthogonalise
from emix_cli.kernels.perceptron import fused_perceptron
from emix_cli.kernels.recurrence import fused_recurrence, fused_step

Layer = Callable[[Tensor], Tensor]


_uses_kernels = True


@contextmanager
def plain_torch() -> Iterator[None]:
    """In here, the CPU runs the operations that a GPU would."""
    global _uses_kernels
    before, _uses_kernels = _uses_kernels, False
    try:
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
            yield
    finally:
        _uses_kernels = before


def kernels_take(tensor: Tensor) -> bool:
    return _uses_kernels and tensor.is_cpu and tensor.dtype == torch.float32


def is_stock(module: nn.Module, kind: type[nn.Module]) -> bool:
    has_hooks = module._forward_hooks or module._forward_pre_hooks or module._backward_hooks
    return type(module) is kind and not has_hooks and "forward" not in vars(module)


def is_single_layer(rnn: nn.Module) -> bool:
    """Whether it is torch's own GRU or LSTM, with one layer and with biases."""
    is_known = is_stock(rnn, nn.GRU) or is_stock(rnn, nn.LSTM)
    return is_known and len(rnn._parameters) == 4 and "bias_hh_l0" in rnn._parameters


def _weights_of(*layers: Any) -> list[Tensor] | None:
    """Each layer's weight and bias, if all are torch's own linear layers or single GRUs, with biases."""
    weights: list[Tensor] = []
    for layer in layers:
        own = layer._parameters
        if is_stock(layer, nn.Linear) and own["bias"] is not None:
            weights += own["weight"], own["bias"]
        elif isinstance(layer, nn.GRU) and is_single_layer(layer) and not layer.hidden_size % LANES:
            weights += [own[f"{part}_{side}_l0"] for side in ("ih", "hh") for part in ("weight", "bias")]
        else:
            return None
    return weights


def recurrent_weights(first: nn.Module, rnn: nn.Module, last: nn.Module) -> list[Tensor] | None:
    """Of linear, GRU and linear, if the kernels can run them as one."""
    if not (isinstance(first, nn.Linear) and isinstance(rnn, nn.GRU) and isinstance(last, nn.Linear)):
        return None
    widths = {first.out_features, rnn.input_size, rnn.hidden_size, last.in_features}
    return _weights_of(first, rnn, last) if len(widths) == 1 and not rnn.batch_first else None


def kernels_run(layers: Sequence[nn.RNNBase], x: Tensor) -> bool:
    """Whether these recurrent layers are none, or one that a kernel runs."""
    return kernels_take(x) and len(layers) <= 1 and _weights_of(*layers) is not None


def run_packed(rnn: nn.RNNBase, x: Tensor, rows_at_time: NDArray[np.int64], initial: Tensor | None = None) -> Tensor:
    """`rnn` over packed sequences, from zeros: [row, feature] to [row, hidden]. Only a kernel takes `initial`."""
    if kernels_take(x) and (weights := _weights_of(rnn)):
        return fused_recurrence(weights, x, rows_at_time, initial)
    assert initial is None
    # On a grid of [time, sequence]: packed input rules out cuDNN's fastest kernels. What follows an end is dropped.
    grid = len(rows_at_time), int(rows_at_time[0])
    if len(x) == grid[0] * grid[1]:
        outputs: Tensor = rnn(x.reshape(*grid, -1))[0].flatten(0, 1)
        return outputs
    time, sequence = count_up(rows_at_time)
    places = to_device(torch.from_numpy(time * grid[1] + sequence), x.device)
    padded = x.new_zeros((grid[0] * grid[1], x.shape[1])).index_copy(0, places, x)
    return torch.index_select(rnn(padded.view(*grid, -1))[0].flatten(0, 1), 0, places)


def single_layer_step(rnn: nn.RNNBase, x: Tensor, state: Tensor) -> Tensor:
    """One moment: the next state [row, feature], which starts with the outputs."""
    if kernels_take(x) and not torch.is_grad_enabled() and len(x) == len(state) and (weights := _weights_of(rnn)):
        return fused_step(weights, x, state)[0]
    if isinstance(rnn, nn.LSTM):
        return torch.cat(torch.lstm_cell(x, state.chunk(2, 1), *rnn.all_weights[0]), 1)
    return torch.gru_cell(x, state, *rnn.all_weights[0])


def run_layers(layers: nn.Sequential, x: Tensor) -> Tensor:
    """`layers(x)`, for [row, feature]. Faster for linear, ReLU, linear with few outputs."""
    return run_in_turn(list(layers) if is_stock(layers, nn.Sequential) else [layers], x)


def run_in_turn(layers: Sequence[nn.Module], x: Tensor) -> Tensor:
    if kernels_take(x) and len(x) and len(layers) == 3:
        first, relu, second = layers
        if is_stock(relu, nn.ReLU) and (weights := _weights_of(first, second)) and len(weights) == 4:
            (width, n_inputs), (n_outputs, second_width) = weights[0].shape, weights[2].shape
            if n_outputs <= LANES and width % LANES == 0 and (x.shape[1:], second_width) == ((n_inputs,), width):
                return fused_perceptron(weights, x)
    for layer in layers:
        x = layer(x)
    return x


def _plain_mixing(layers: Sequence[Layer], widths: list[int], state: Tensor, values: Tensor) -> Tensor:
    read_state, first_weights, second_weights, state_value = layers
    for_first, for_second, bias, for_value = torch.split(read_state(state), widths, 1)
    first = first_weights(for_first.relu()).abs().view(*values.shape, -1)  # [step, agent, unit]
    hidden = functional.elu((values.unsqueeze(2) * first).sum(1) + bias)
    return (hidden * second_weights(for_second.relu()).abs()).sum(1) + state_value(for_value.relu()).squeeze(1)


def _mixing_by_weights(widths: list[int], state: Tensor, values: Tensor, *weights: Tensor) -> Tensor:
    layers = [partial(functional.linear, weight=w, bias=b) for w, b in zip(weights[::2], weights[1::2], strict=True)]
    return _plain_mixing(layers, widths, state, values)


def mix_monotonically(layers: Sequence[nn.Module], widths: list[int], state: Tensor, values: Tensor) -> Tensor:
    """elu(values |first| + bias) |second| + V, where the `layers` give each step's weights and V from its state.

    `state` is [step, feature], `values` [step, agent], and the result [step].
    """
    is_plain = kernels_take(state) and kernels_take(values) and state.dim() == values.dim() == 2 and len(state)
    if is_plain and not state.requires_grad and (weights := _weights_of(*layers)):
        width, size, (steps, agents) = widths[0], widths[2], values.shape
        shapes = [(2 * (width + size), state.shape[1]), (agents * size, width), (size, width), (1, size)]
        fit = widths == [width, width, size, size] and [weight.shape for weight in weights[::2]] == shapes
        if fit and len(state) == steps and width % LANES == size % LANES == 0:
            return fused_mixing(partial(_mixing_by_weights, widths), state, values, weights)
    return _plain_mixing(layers, widths, state, values)


def _plain_orthogonalise(matrix: Tensor) -> Tensor:
    is_tall = len(matrix) > matrix.shape[1]
    wide: Tensor = (matrix.t() if is_tall else matrix) / torch.linalg.vector_norm(matrix).clamp(
        min=orthogonal.LEAST_NORM
    )
    for _ in range(orthogonal.STEPS):
        gram = wide @ wide.t()
        wide = wide.addmm(gram.addmm(gram, gram, beta=orthogonal.B, alpha=orthogonal.C), wide, beta=orthogonal.A)
    return wide.t() if is_tall else wide


def orthogonalise(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Each matrix with its singular values brought near 1, by five Newton-Schulz steps. There is no gradient."""
    if all(map(kernels_take, matrices)):
        return fused_orthogonalise(matrices)
    return list(map(_plain_orthogonalise, matrices))
