"""The surprise mixer, whose layers are so small that torch would spend most of its time on calling them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from emix_cli.compiled import entry_point, kernel
from emix_cli.networks.fused.products import LANES, TILE_ROWS, add_product
from emix_cli.networks.fused.rows import Floats, add_transposed, clear, rectify, rectify_backward

CODE_SIZE = 4
LOG_STD_RANGE = -20.0, 2.0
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
    """`outputs` may be a few columns of a wider array, but no more than `LANES`."""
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


def _by_network(arrays: list[Floats]) -> list[Any]:
    """The three encoders', then the head's."""
    return [tuple(arrays[start : start + 4]) for start in range(0, len(arrays), 4)]


class _Surprise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: list[Floats], noise: Floats, *parameters: Tensor) -> Tensor:
        networks = _by_network([parameter.detach().numpy() for parameter in parameters])
        # Every output is a strided view, so that one compilation serves them all.
        codes, head = np.empty((noise.size, 3, CODE_SIZE), np.float32), np.empty((noise.size, 3), np.float32)[:, :2]
        _forward(inputs[0], networks[0], codes[:: noise.shape[1], 0])
        codes[:, 0] = codes[:: noise.shape[1], 0].repeat(noise.shape[1], 0)
        _forward(inputs[1], networks[1], codes[:, 1])
        _forward(inputs[2], networks[2], codes[:, 2])
        inputs = [*inputs, codes.reshape(noise.size, -1)]
        _forward(inputs[3], networks[3], head)
        mean, log_std = head.T
        clamped = log_std.clip(*LOG_STD_RANGE)
        spread = np.exp(clamped) * noise.ravel()
        ctx.inputs, ctx.networks, ctx.by_log_std = inputs, networks, spread * (clamped == log_std)
        ctx.save_for_backward(*parameters)
        return torch.from_numpy((mean + spread).reshape(noise.shape))

    @staticmethod
    def backward(ctx: Any, d_samples: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [np.zeros(parameter.shape, np.float32) for parameter in ctx.saved_tensors]
        d_networks, d_mean = _by_network(gradients), d_samples.numpy().ravel()
        d_head, d_codes = np.stack([d_mean, d_mean * ctx.by_log_std], 1), np.zeros((len(d_mean), LANES), np.float32)
        _backward(ctx.inputs[3], ctx.networks[3], d_head, d_networks[3], d_codes)
        for part in range(3):
            d_code = np.ascontiguousarray(d_codes[:, part * CODE_SIZE : (part + 1) * CODE_SIZE])
            if part == 0:
                d_code = np.einsum("mac->mc", d_code.reshape(*d_samples.shape, -1))
            _backward(ctx.inputs[part], ctx.networks[part], d_code, d_networks[part], d_codes[:0])
        return None, None, *map(torch.from_numpy, gradients)


def fused_surprise(parameters: list[Tensor], state: Tensor, values: Tensor, sigma: Tensor, noise: Tensor) -> Tensor:
    """What `SurpriseMixer` gives, with gradients for its `parameters` only. Its width must be a multiple of 16."""
    inputs = [np.ascontiguousarray(part.numpy()) for part in (state, values.reshape(-1, 1), sigma.flatten(0, 1))]
    samples: Tensor = _Surprise.apply(inputs, noise.numpy(), *parameters)  # type: ignore[no-untyped-call]
    return samples
