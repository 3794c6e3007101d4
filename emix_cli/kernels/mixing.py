"""QMIX's mixer: four hypernetworks that read the state, and the two layers whose weights they give."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emix_cli.kernels.calling import arrays_of
from emix_cli.kernels.compiling import clear, kernel
from emix_cli.kernels.lanes import LANES, Lanes, if_positive, load, magnitude, store, sum_of, tanh
from emix_cli.kernels.layers import (
    BLOCK,
    Arrays,
    Gradients,
    Layers,
    add_layer_gradient,
    aligned,
    layers_of,
    parts_of_rows,
    relu_backward,
)
from emix_cli.kernels.matrices import Floats, columns, rows, zeros
from emix_cli.kernels.parts import Parts, in_parts, span_of
from emix_cli.kernels.products import add_product, linear, linear_relu


@kernel
def _elu(x: Lanes) -> Lanes:
    half = tanh(0.5 * x)
    return if_positive(x, x, (half + half) / (1.0 - half))


@kernel
def _with_sign_of(weight: Lanes, x: Lanes) -> Lanes:
    return if_positive(weight, x, if_positive(0.0 - weight, 0.0 - x, 0.0))


@kernel
def _read_parts(read: Floats, width: int, size: int) -> Arrays:
    """What the state's layer gives for the first weights, the second weights, the first bias and the state's value."""
    for_first, for_second = columns(read, 0, width), columns(read, width, width)
    return for_first, for_second, columns(read, 2 * width, size), columns(read, 2 * width + size, size)


@kernel
def _tape_parts(tape: Floats, width: int, size: int) -> Arrays:
    """What the state's layer gives, the second weights, the hidden units and the first weights."""
    at = 2 * (width + size)
    first = columns(tape, at + 2 * size, tape.shape[1] - at - 2 * size)
    return columns(tape, 0, at), columns(tape, at, size), columns(tape, at + size, size), first


@in_parts
def _forward(part: int, parts: Parts, layers: Arrays, inputs: Arrays, tape: Floats, totals: Floats) -> None:
    """Fill `totals`, and `tape` unless it has no rows."""
    (read_state, first_weights, second_weights, state_value), (state, values) = layers, inputs
    width, size, unkept = len(first_weights) - 1, len(state_value) - 1, zeros(BLOCK, tape.shape[1])
    first_row, end = span_of(part, parts)
    for start in range(first_row, end, BLOCK):
        count = min(BLOCK, end - start)
        kept = rows(tape, start, count) if len(tape) else rows(unkept, 0, count)
        read, second, hidden, first = _tape_parts(kept, width, size)
        for_first, for_second, bias, for_value = _read_parts(read, width, size)
        states = rows(state, start, count)
        linear_relu(columns(read, 0, 2 * width), states, read_state)
        linear(bias, states, columns(read_state, 2 * width, size))
        linear_relu(for_value, states, columns(read_state, 2 * width + size, size))
        linear(first, for_first, first_weights)
        linear(second, for_second, second_weights)
        linear(rows(totals, start, count), for_value, state_value)
        for i in range(count):
            for j in range(0, size, LANES):
                units = load(bias, i, j)
                for agent in range(values.shape[1]):
                    units = units + values[start + i, agent] * magnitude(load(first, i, agent * size + j))
                store(hidden, i, j, _elu(units))
                totals[start + i, 0] += sum_of(load(hidden, i, j) * magnitude(load(second, i, j)))


@in_parts
def _backward(
    part: int, parts: Parts, weights: Arrays, inputs: Arrays, tape: Floats, d_ends: Arrays, gradients: Floats
) -> None:
    """Fill the part's `gradients`, and add to the values', which follows the totals' in `d_ends`."""
    (first_weights, second_weights, state_value), (state, values), (d_totals, d_values) = weights, inputs, d_ends
    width, size, d_tape = first_weights.shape[1], state_value.shape[1], zeros(BLOCK, tape.shape[1])
    (first_row, end), gradient = span_of(part, parts), gradients[part]
    clear(gradient)
    for start in range(first_row, end, BLOCK):
        count = min(BLOCK, end - start)
        clear(d_tape)
        read, second, hidden, first = _tape_parts(rows(tape, start, count), width, size)
        d_read, d_second, _, d_first = _tape_parts(rows(d_tape, 0, count), width, size)
        for_first, for_second, _, for_value = _read_parts(read, width, size)
        d_for_first, d_for_second, d_bias, d_for_value = _read_parts(d_read, width, size)
        d_total = rows(d_totals, start, count)
        for i in range(count):
            for j in range(0, size, LANES):
                units, weight = load(hidden, i, j), load(second, i, j)
                store(d_second, i, j, _with_sign_of(weight, d_total[i, 0] * units))
                d_units = d_total[i, 0] * magnitude(weight) * if_positive(units, 1.0, units + 1.0)
                store(d_bias, i, j, d_units)
                for agent in range(values.shape[1]):
                    weight = load(first, i, agent * size + j)
                    d_values[start + i, agent] += sum_of(d_units * magnitude(weight))
                    store(d_first, i, agent * size + j, _with_sign_of(weight, d_units * values[start + i, agent]))
        add_product(d_for_first, d_first, first_weights)
        add_product(d_for_second, d_second, second_weights)
        add_product(d_for_value, d_total, state_value)
        relu_backward(columns(d_read, 0, 2 * width), read)
        relu_backward(d_for_value, for_value)
        at = add_layer_gradient(gradient, np.int64(0), d_read, rows(state, start, count))
        at = add_layer_gradient(gradient, at, d_first, for_first)
        at = add_layer_gradient(gradient, at, d_second, for_second)
        add_layer_gradient(gradient, at, d_total, for_value)


def _run(network: Layers, inputs: Arrays, keeps_tape: bool) -> tuple[Tensor, Floats]:
    layers, steps = network.laid_out, len(inputs[0])
    read, first, second, _ = (layer.shape[1] for layer in layers)
    tape, totals = aligned(steps * keeps_tape, read + first + 2 * second), aligned(steps, 1)
    _forward(parts_of_rows(steps, network), layers, inputs, tape, totals)
    return torch.from_numpy(totals.reshape(steps)), tape


class _Mixing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plain: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        ctx.plain, ctx.inputs, ctx.layers = plain, arrays_of(*tensors[:2]), layers_of(tensors[2:])
        totals, ctx.tape = _run(ctx.layers, ctx.inputs, keeps_tape=True)
        return totals

    @staticmethod
    def backward(ctx: Any, d_totals: Tensor) -> tuple[Tensor | None, ...]:
        tensors, layers, inputs, tape = ctx.saved_tensors, ctx.layers, ctx.inputs, ctx.tape
        if torch.is_grad_enabled():
            # The gradient needs one of its own, as in a penalty on the mixer's slopes. The views keep the inputs'
            # gradients apart where one was computed from another.
            views = [part.view_as(part).requires_grad_() for part in tensors]
            return None, *torch.autograd.grad(ctx.plain(*views), views, d_totals, create_graph=True)
        d_ends = arrays_of(d_totals)[0].reshape(-1, 1), np.zeros_like(inputs[1])
        parts, later = parts_of_rows(len(tape), layers), layers.weights[2::2]
        gradients = Gradients(layers, parts.number)
        _backward(parts, later, inputs, tape, d_ends, gradients.of_part)
        return None, None, torch.from_numpy(d_ends[1]), *gradients.summed()


def fused_mixing(plain: Callable[..., Tensor], state: Tensor, values: Tensor, weights: Sequence[Tensor]) -> Tensor:
    """What `plain(state, values, *weights)` gives. Widths are multiples of `LANES`, and `state` gets no gradient."""
    if not torch.is_grad_enabled():
        return _run(layers_of(weights), arrays_of(state, values), keeps_tape=False)[0]
    totals: Tensor = _Mixing.apply(plain, state, values, *weights)  # type: ignore[no-untyped-call]
    return totals
