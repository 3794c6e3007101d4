"""Linear, ReLU, linear with few outputs: so small that torch would spend most of its time on calling it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emix_cli.kernels.calling import arrays_of, refuse_second_derivative
from emix_cli.kernels.compiling import clear
from emix_cli.kernels.layers import (
    BLOCK,
    NOTHING,
    Arrays,
    Gradients,
    Layers,
    add_layer_gradient,
    aligned,
    layers_of,
    parts_of_rows,
    relu_backward,
)
from emix_cli.kernels.matrices import Floats, rows, zeros
from emix_cli.kernels.parts import Parts, in_parts, span_of
from emix_cli.kernels.products import add_product, linear, linear_relu


@in_parts
def _forward(part: int, parts: Parts, layers: Arrays, inputs: Floats, outputs: Floats) -> None:
    (first, end), block = span_of(part, parts), zeros(BLOCK, layers[0].shape[1])
    for start in range(first, end, BLOCK):
        count = min(BLOCK, end - start)
        linear_relu(rows(block, 0, count), rows(inputs, start, count), layers[0])
        linear(rows(outputs, start, count), block, layers[1])


@in_parts
def _backward(part: int, parts: Parts, weights: Arrays, inputs: Floats, d_ends: Arrays, gradients: Floats) -> None:
    """Fill the part's `gradients`, and the inputs' unless it has no rows.

    The hidden layer is worked out again, which beats fetching it from memory.
    """
    (first_layer, first_weight, second_weight), (d_outputs, d_inputs) = weights, d_ends
    block, d_block = zeros(BLOCK, len(first_weight)), zeros(BLOCK, len(first_weight))
    (first, end), gradient = span_of(part, parts), gradients[part]
    clear(gradient)
    for start in range(first, end, BLOCK):
        count = min(BLOCK, end - start)
        hidden, d_hidden = rows(block, 0, count), rows(d_block, 0, count)
        given, d_output = rows(inputs, start, count), rows(d_outputs, start, count)
        linear_relu(hidden, given, first_layer)
        clear(d_hidden)
        add_product(d_hidden, d_output, second_weight)
        relu_backward(d_hidden, hidden)
        add_layer_gradient(gradient, add_layer_gradient(gradient, np.int64(0), d_hidden, given), d_output, hidden)
        if len(d_inputs):
            clear(rows(d_inputs, start, count))
            add_product(rows(d_inputs, start, count), d_hidden, first_weight)


def _outputs(layers: Layers, inputs: Floats) -> Tensor:
    outputs = aligned(len(inputs), len(layers.weights[-1]))
    _forward(parts_of_rows(len(inputs), layers), layers.laid_out, inputs, outputs)
    return torch.from_numpy(outputs)


class _Perceptron(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> Tensor:
        ctx.save_for_backward(*tensors)
        [ctx.inputs], ctx.layers = arrays_of(tensors[0]), layers_of(tensors[1:])
        return _outputs(ctx.layers, ctx.inputs)

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative("run_layers", "call the layers themselves")
        shape, inputs, to_inputs = ctx.saved_tensors[0].shape, ctx.inputs, ctx.needs_input_grad[0]
        weights, parts = (ctx.layers.laid_out[0], *ctx.layers.weights[::2]), parts_of_rows(len(inputs), ctx.layers)
        d_ends = *arrays_of(d_outputs), aligned(*shape) if to_inputs else NOTHING
        gradients = Gradients(ctx.layers, parts.number)
        _backward(parts, weights, inputs, d_ends, gradients.of_part)
        return torch.from_numpy(d_ends[1]) if to_inputs else None, *gradients.summed()


def fused_perceptron(weights: Sequence[Tensor], inputs: Tensor) -> Tensor:
    """On rows, given each layer's weight and bias. The hidden width is a multiple of `LANES`."""
    if not torch.is_grad_enabled():
        return _outputs(layers_of(weights), *arrays_of(inputs))
    outputs: Tensor = _Perceptron.apply(inputs, *weights)  # type: ignore[no-untyped-call]
    return outputs
