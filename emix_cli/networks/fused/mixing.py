"""The two layers of QMIX's mixer, whose weights differ from step to step."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emix_cli.compiled import VECTOR_MATH, entry_point, kernel
from emix_cli.networks.fused.calling import arrays_of
from emix_cli.networks.fused.rows import HALF, ONE, ZERO, Arrays, Floats, copy, tanh


@kernel
def _elu(x: np.float32) -> np.float32:
    half = tanh(HALF * x)
    return x if x > 0 else (half + half) / (ONE - half)


@kernel
def _with_sign_of(weight: np.float32, x: np.float32) -> np.float32:
    return x if weight > 0 else -x if weight < 0 else ZERO


@entry_point(fastmath=VECTOR_MATH)
def _forward(inputs: Arrays, hidden: Floats, totals: Floats) -> None:
    (values, first, bias, second), size = inputs, hidden.shape[1]
    for step in range(len(values)):
        units, total = hidden[step], ZERO
        copy(units, bias[step])
        for agent in range(values.shape[1]):
            value, weights = values[step, agent], first[step, agent * size :]
            for j in range(size):
                units[j] += value * abs(weights[j])
        for j in range(size):
            units[j] = _elu(units[j])
        for j in range(size):
            total += units[j] * abs(second[step, j])
        totals[step] = total


@entry_point(fastmath=VECTOR_MATH)
def _backward(inputs: Arrays, hidden: Floats, d_totals: Floats, d_inputs: Arrays) -> None:
    (values, first, _, second), (d_values, d_first, d_bias, d_second), size = inputs, d_inputs, hidden.shape[1]
    for step in range(len(values)):
        units, d_units, d_total = hidden[step], d_bias[step], d_totals[step]
        for j in range(size):
            d_second[step, j] = _with_sign_of(second[step, j], d_total * units[j])
        for j in range(size):
            d_units[j] = d_total * abs(second[step, j]) * (ONE if units[j] > 0 else units[j] + ONE)
        for agent in range(values.shape[1]):
            weights, d_weights = first[step, agent * size :], d_first[step, agent * size :]
            value, d_value = values[step, agent], ZERO
            for j in range(size):
                d_value += d_units[j] * abs(weights[j])
                d_weights[j] = _with_sign_of(weights[j], d_units[j] * value)
            d_values[step, agent] = d_value


class _Mixing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plain: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        ctx.plain, ctx.arrays = plain, arrays_of(*inputs)
        ctx.hidden, totals = np.empty(inputs[2].shape, np.float32), inputs[0].new_empty(len(inputs[0]))
        _forward(ctx.arrays, ctx.hidden, totals.numpy())
        return totals

    @staticmethod
    def backward(ctx: Any, d_totals: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors
        if torch.is_grad_enabled():
            # The gradient needs one of its own, as in a penalty on the mixer's slopes. The views keep the inputs'
            # gradients apart where one was computed from another.
            views = [part.view_as(part).requires_grad_() for part in inputs]
            return None, *torch.autograd.grad(ctx.plain(*views), views, d_totals, create_graph=True)
        d_inputs = [part.new_empty(part.shape) for part in inputs]
        _backward(ctx.arrays, ctx.hidden, arrays_of(d_totals)[0], tuple(part.numpy() for part in d_inputs))
        return None, *d_inputs


def fused_mixing(plain: Callable[..., Tensor], values: Tensor, first: Tensor, bias: Tensor, second: Tensor) -> Tensor:
    """What `plain` gives on the other arguments, which are all [step, feature]."""
    totals: Tensor = _Mixing.apply(plain, values, first, bias, second)  # type: ignore[no-untyped-call]
    return totals
