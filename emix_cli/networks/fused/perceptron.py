"""Linear, ReLU, linear with few outputs: so small that torch would spend most of its time on calling it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from emix_cli.compiled import entry_point, kernel
from emix_cli.networks.fused.calling import refuse_second_derivative
from emix_cli.networks.fused.products import LANES, TILE_ROWS, add_product
from emix_cli.networks.fused.rows import Floats, add_transposed, clear, rectify, rectify_backward

# Hidden layers exist for this many rows at a time. Working them out again beats fetching them from memory.
BLOCK = 8 * TILE_ROWS

TwoLayers = tuple[Floats, Floats, Floats, Floats]  # weights and bias, twice


@entry_point()
def _laid_out(weight: Floats, n_columns: int) -> Floats:
    result = np.zeros((weight.shape[1], n_columns), np.float32)
    add_transposed(result, weight)
    return result


@kernel
def _fill_hidden(hidden: Floats, inputs: Floats, weight: Floats, bias: Floats, ones: Floats) -> None:
    """Rows are too short to pay for a loop each, so biases come in, and their gradients go out, by products."""
    clear(hidden.reshape(-1))
    add_product(hidden, ones, bias.reshape(1, -1))
    add_product(hidden, inputs, weight)
    rectify(hidden.reshape(-1))


@entry_point()
def _forward(inputs: Floats, layers: TwoLayers, outputs: Floats) -> None:
    """`outputs` has no more than `LANES` columns."""
    first, first_bias, second, second_bias = layers
    first, second = _laid_out(first, len(first)), _laid_out(second, LANES)
    hidden, sums = np.zeros((BLOCK, len(first_bias)), np.float32), np.zeros((BLOCK, LANES), np.float32)
    ones = np.ones((BLOCK, 1), np.float32)
    for start in range(0, len(inputs), BLOCK):
        count = min(BLOCK, len(inputs) - start)
        _fill_hidden(hidden[:count], inputs[start:], first, first_bias, ones)
        clear(sums.reshape(-1))
        add_product(sums[:count], hidden, second)
        block = outputs[start:]
        for j, bias in enumerate(second_bias):
            for i in range(count):
                block[i, j] = sums[i, j] + bias


@entry_point()
def _backward(inputs: Floats, layers: TwoLayers, d_outputs: Floats, d_layers: TwoLayers, d_inputs: Floats) -> None:
    """Add to `d_layers`; and to `d_inputs`, which has `LANES` columns, unless it has no rows."""
    (first, first_bias, second, _), (d_first, d_first_bias, d_second, d_second_bias) = layers, d_layers
    first = _laid_out(first, len(first))
    to_inputs, d_laid_out = _laid_out(first, LANES), np.zeros(first.shape, np.float32)
    hidden, d_hidden = np.zeros((BLOCK, len(first_bias)), np.float32), np.zeros((BLOCK, len(first_bias)), np.float32)
    ones = np.ones((BLOCK, 1), np.float32)
    for start in range(0, len(inputs), BLOCK):
        count = min(BLOCK, len(inputs) - start)
        block, d_block = inputs[start : start + count], d_outputs[start : start + count]
        _fill_hidden(hidden[:count], block, first, first_bias, ones)
        clear(d_hidden.reshape(-1))
        add_product(d_hidden[:count], d_block, second)
        rectify_backward(d_hidden.reshape(-1), hidden.reshape(-1))
        add_product(d_second, d_block.T, hidden)
        add_product(d_laid_out, block.T, d_hidden)
        add_product(d_inputs[start : start + count], d_hidden, to_inputs)
        add_product(d_first_bias.reshape(1, -1), ones[:count].T, d_hidden)
        for j in range(len(d_second_bias)):
            total = np.float32(0)
            for i in range(count):
                total += d_block[i, j]
            d_second_bias[j] += total
    add_transposed(d_first, d_laid_out)


def _outputs(inputs: Floats, layers: Any) -> Tensor:
    outputs = torch.empty((len(inputs), len(layers[3])), dtype=torch.float32, device="cpu")
    _forward(inputs, layers, outputs.numpy())
    return outputs


class _Perceptron(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, *weights: Tensor) -> Tensor:
        ctx.arrays = inputs.detach().numpy(), tuple(weight.detach().numpy() for weight in weights)
        ctx.save_for_backward(inputs, *weights)
        return _outputs(*ctx.arrays)

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative("run_layers", "call the layers themselves")
        (inputs, *weights), to_inputs = ctx.saved_tensors, ctx.needs_input_grad[0]
        d_layers: Any = tuple(np.zeros(weight.shape, np.float32) for weight in weights)
        d_inputs = np.zeros((len(inputs) * to_inputs, LANES), np.float32)
        _backward(ctx.arrays[0], ctx.arrays[1], d_outputs.contiguous().numpy(), d_layers, d_inputs)
        return torch.from_numpy(d_inputs[:, : inputs.shape[1]]) if to_inputs else None, *map(torch.from_numpy, d_layers)


def fused_perceptron(first: torch.nn.Linear, second: torch.nn.Linear, inputs: Tensor) -> Tensor:
    """`second(first(inputs).relu())`, on rows. The hidden width is a multiple of `LANES`. There are at most `LANES`
    outputs, and at most as many inputs if they need a gradient."""
    weights = first.weight, first.bias, second.weight, second.bias
    if not torch.is_grad_enabled():
        return _outputs(inputs.contiguous().numpy(), tuple(weight.numpy() for weight in weights))
    outputs: Tensor = _Perceptron.apply(inputs.contiguous(), *weights)  # type: ignore[no-untyped-call]
    return outputs
