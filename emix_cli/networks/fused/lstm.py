"""A single LSTM layer over packed sequences on the CPU, in groups of sequences as `recurrence` runs a GRU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.compiled import clear, kernel
from emix_cli.networks.fused.calling import arrays_of, refuse_second_derivative
from emix_cli.networks.fused.lanes import LANES, load, sigmoid, store, tanh
from emix_cli.networks.fused.layers import Arrays, Gradients, Layers, add_layer_gradient, aligned, layers_of
from emix_cli.networks.fused.matrices import Floats, columns, rows, zeros
from emix_cli.networks.fused.parts import Parts, in_parts, span_of
from emix_cli.networks.fused.products import add_product, linear
from emix_cli.networks.fused.recurrence import Starts, groups_of, starts_of

# A row of `gates` holds the input, forget, new and output gates. A state is the output and then the cell.


@kernel
def _open_gates(gates: Floats, recurrent: Floats, before: Floats, after: Floats) -> None:
    """`gates` comes with the inputs' share."""
    size = after.shape[1] // 2
    for i in range(len(after)):
        for j in range(0, 4 * size, LANES):
            total = load(gates, i, j) + load(recurrent, i, j)
            store(gates, i, j, tanh(total) if 2 * size <= j < 3 * size else sigmoid(total))
        for j in range(0, size, LANES):
            kept = load(gates, i, size + j) * load(before, i, size + j)
            cell = kept + load(gates, i, j) * load(gates, i, 2 * size + j)
            store(after, i, size + j, cell)
            store(after, i, j, load(gates, i, 3 * size + j) * tanh(cell))


@kernel
def _gates_backward(moment: Arrays, d_outputs: Floats, d_state: Floats, d_gates: Floats) -> None:
    """Fill `d_gates`, and take the cell's half of `d_state` back by one moment. The other half is cleared."""
    (gates, before, after), size = moment, d_outputs.shape[1]
    for i in range(len(gates)):
        for j in range(0, size, LANES):
            let_in, forget = load(gates, i, j), load(gates, i, size + j)
            new, let_out = load(gates, i, 2 * size + j), load(gates, i, 3 * size + j)
            d_output, shown = load(d_state, i, j) + load(d_outputs, i, j), tanh(load(after, i, size + j))
            d_cell = load(d_state, i, size + j) + d_output * let_out * (1.0 - shown * shown)
            store(d_gates, i, j, d_cell * new * let_in * (1.0 - let_in))
            store(d_gates, i, size + j, d_cell * load(before, i, size + j) * forget * (1.0 - forget))
            store(d_gates, i, 2 * size + j, d_cell * let_in * (1.0 - new * new))
            store(d_gates, i, 3 * size + j, d_output * shown * let_out * (1.0 - let_out))
            store(d_state, i, size + j, d_cell * forget)
        for j in range(size):
            d_state[i, j] = 0


@in_parts
def _forward(part: int, groups: Parts, starts: Starts, layers: Arrays, initial: Floats, tape: Arrays) -> None:
    (first, end), (inputs, gates, states) = span_of(part, groups), tape
    size, before = states.shape[1] // 2, rows(initial, first, end - first)
    recurrent = zeros(end - first, 4 * size)
    for time in range(len(starts) - 1):
        start = starts[time] + first
        count = min(starts[time + 1] - start, end - first)
        if count > 0:
            linear(rows(gates, start, count), rows(inputs, start, count), layers[0])
            linear(rows(recurrent, 0, count), columns(before, 0, size), layers[1])
            _open_gates(rows(gates, start, count), recurrent, before, rows(states, start, count))
            before = rows(states, start, count)


@in_parts
def _backward(
    part: int, groups: Parts, starts: Starts, weights: Arrays, tape: Arrays, d_ends: Arrays, gradients: Floats
) -> None:
    """Fill the part's `gradients`. `d_ends` are the outputs' gradient and, to be filled, the inputs'."""
    (inputs, gates, states), (d_outputs, d_inputs) = tape, d_ends
    (first, end), gradient = span_of(part, groups), gradients[part]
    size, most = states.shape[1] // 2, end - first
    initial, d_states, spare = zeros(most, 2 * size), zeros(most, 2 * size), zeros(most, 4 * size)
    clear(gradient)
    for time in range(len(starts) - 2, -1, -1):
        start = starts[time] + first
        count = min(starts[time + 1] - start, most)
        if count > 0:
            before = rows(states, starts[time - 1] + first, count) if time else rows(initial, 0, count)
            d_state, d_gates, d_given = rows(d_states, 0, count), rows(spare, 0, count), rows(d_inputs, start, count)
            moment = rows(gates, start, count), before, rows(states, start, count)
            _gates_backward(moment, rows(d_outputs, start, count), d_state, d_gates)
            add_product(columns(d_state, 0, size), d_gates, weights[1])
            clear(d_given)
            add_product(d_given, d_gates, weights[0])
            at = add_layer_gradient(gradient, np.int64(0), d_gates, rows(inputs, start, count))
            add_layer_gradient(gradient, at, d_gates, columns(before, 0, size))


def _run(layers: Layers, inputs: Floats, starts: Starts, initial: Floats | None = None) -> Arrays:
    """The tape: inputs, gates and states."""
    size = layers.weights[2].shape[1]
    tape = inputs, aligned(len(inputs), 4 * size), aligned(len(inputs), 2 * size)
    before = np.zeros((starts[1], 2 * size), np.float32) if initial is None else initial
    _forward(groups_of(int(starts[1])), starts, layers.laid_out, before, tape)
    return tape


class _Lstm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, starts: Starts, inputs: Tensor, *weights: Tensor) -> Tensor:
        ctx.starts, ctx.layers = starts, layers_of(weights)
        ctx.tape = _run(ctx.layers, arrays_of(inputs)[0], starts)
        # Saved so that torch refuses if they change in place.
        ctx.save_for_backward(inputs, *weights)
        return torch.from_numpy(ctx.tape[2]).chunk(2, 1)[0].clone()

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative("LSTM", "give the agent a subclass of nn.LSTM, which runs in plain torch")
        groups, d_inputs = groups_of(int(ctx.starts[1])), aligned(*ctx.saved_tensors[0].shape)
        gradients, d_ends = Gradients(ctx.layers, groups.number), (*arrays_of(d_outputs), d_inputs)
        _backward(groups, ctx.starts, ctx.layers.weights[::2], ctx.tape, d_ends, gradients.of_part)
        return None, torch.from_numpy(d_inputs), *gradients.summed()


def fused_lstm(weights: Sequence[Tensor], inputs: Tensor, rows_at_time: NDArray[np.int64]) -> Tensor:
    """The outputs for packed rows, from zero states. Their size is a multiple of `LANES`."""
    outputs: Tensor = _Lstm.apply(starts_of(rows_at_time, len(inputs)), inputs, *weights)  # type: ignore[no-untyped-call]
    return outputs


def fused_lstm_step(weights: Sequence[Tensor], inputs: Tensor, before: Tensor) -> Tensor:
    """One moment, with no gradient: the next states."""
    given, initial = arrays_of(inputs, before)
    return torch.from_numpy(_run(layers_of(weights), given, np.array([0, len(given)]), initial)[2])
