"""A GRU over packed sequences on the CPU, with all its time steps in one compiled call each way."""

from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.compiled import entry_point, kernel, prange
from emix_cli.networks.tiles import TILE_ROWS, Matrix, add_product

# Sequences are independent, so each thread takes whole groups of them through time.
GROUP = 2 * TILE_ROWS
ONE, HALF, SATURATED = np.float32(1), np.float32(0.5), np.float32(9)
# Lambert's continued fraction for tanh, cut off after seven terms.
P1, P2, P3 = np.float32(5 / 39), np.float32(2 / 715), np.float32(1 / 135135)
Q1, Q2, Q3 = np.float32(6 / 13), np.float32(10 / 429), np.float32(4 / 19305)

Starts = NDArray[np.int64]  # [time + 1]: the first row of each time, then the number of rows


@kernel
def tanh(x: np.float32) -> np.float32:
    """Within 3e-7, and unlike the library's it vectorises: tanh(x / 2) as p / q, then the doubling formula."""
    x = SATURATED if x > SATURATED else x
    x = -SATURATED if x < -SATURATED else x
    y = HALF * x
    square = y * y
    p = y * (ONE + square * (P1 + square * (P2 + square * P3)))
    q = ONE + square * (Q1 + square * (Q2 + square * Q3))
    return (p + p) * q / (p * p + q * q)


@kernel
def sigmoid(x: np.float32) -> np.float32:
    return HALF + HALF * tanh(HALF * x)


@kernel
def _group_of(turn: int, n_groups: int, n_threads: int) -> int:
    """Deal groups to threads in rotation, since the first groups hold the longest sequences."""
    per_thread = n_groups // n_threads
    return turn % per_thread * n_threads + turn // per_thread


@kernel
def _forward_row(
    gates: Matrix, recurrent: Matrix, hidden: Matrix, output: Matrix, new_recurrent: Matrix
) -> None:
    size = len(hidden)
    reset, update, new, recurrent_new = gates[:size], gates[size:], gates[2 * size :], recurrent[2 * size :]
    for j in range(2 * size):
        gates[j] = sigmoid(gates[j] + recurrent[j])
    for j in range(size):
        new[j] = tanh(new[j] + reset[j] * recurrent_new[j])
    for j in range(size):
        hidden[j] = output[j] = new[j] + update[j] * (hidden[j] - new[j])
    for j in range(len(new_recurrent)):
        new_recurrent[j] = recurrent_new[j]


@entry_point(parallel=True, fastmath={"contract"})
def _forward(
    gates: Matrix,
    weight: Matrix,
    bias: Matrix,
    starts: Starts,
    output: Matrix,
    new_recurrent: Matrix,
    n_threads: int,
) -> None:
    """Fill `output`. `gates` comes in as the input's share and leaves as the reset, update and new gates."""
    size = output.shape[1]
    n_groups = -(-starts[1] // (GROUP * n_threads)) * n_threads
    for turn in prange(n_groups):
        first = _group_of(turn, n_groups, n_threads) * GROUP
        hidden, recurrent = _zeros(GROUP, size), _zeros(GROUP, 3 * size)
        for time in range(len(starts) - 1):
            count = min(starts[time + 1] - starts[time] - first, GROUP)
            for i in range(count):
                for j in range(3 * size):
                    recurrent[i, j] = bias[j]
            add_product(recurrent, hidden, weight, count)
            for i in range(count):
                row = starts[time] + first + i
                _forward_row(gates[row], recurrent[i], hidden[i], output[row], new_recurrent[row])


@kernel
def _backward_row(
    gates: Matrix,
    new_recurrent: Matrix,
    before: Matrix,
    d_output: Matrix,
    d_hidden: Matrix,
    d_recurrent: Matrix,
) -> None:
    size = len(before)
    reset, update, new = gates[:size], gates[size:], gates[2 * size :]
    d_update, d_new = d_recurrent[size:], d_recurrent[2 * size :]
    for j in range(size):
        d_hidden[j] += d_output[j]
    for j in range(size):
        d_update[j] = d_hidden[j] * (before[j] - new[j]) * update[j] * (ONE - update[j])
    for j in range(size):
        new[j] = d_hidden[j] * (ONE - update[j]) * (ONE - new[j] * new[j])
        d_hidden[j] *= update[j]
    for j in range(size):
        d_new[j] = new[j] * reset[j]
        d_recurrent[j] = d_new[j] * new_recurrent[j] * (ONE - reset[j])
    for j in range(2 * size):
        gates[j] = d_recurrent[j]
    for j in range(size):
        new_recurrent[j] = d_new[j]


@entry_point(parallel=True, fastmath={"contract"})
def _backward(
    gates: Matrix,
    new_recurrent: Matrix,
    output: Matrix,
    d_output: Matrix,
    weight: Matrix,
    starts: Starts,
    before: Matrix,
    n_threads: int,
) -> None:
    """Turn `gates` and `new_recurrent` into their gradients, and fill `before` with each row's incoming state."""
    size = output.shape[1]
    n_groups = -(-starts[1] // (GROUP * n_threads)) * n_threads
    for turn in prange(n_groups):
        first = _group_of(turn, n_groups, n_threads) * GROUP
        d_hidden, d_recurrent = _zeros(GROUP, size), _zeros(GROUP, 3 * size)
        for time in range(len(starts) - 2, -1, -1):
            count = min(starts[time + 1] - starts[time] - first, GROUP)
            for i in range(count):
                row, earlier = starts[time] + first + i, starts[max(time - 1, 0)] + first + i
                for j in range(size):
                    before[row, j] = output[earlier, j] if time else 0
                _backward_row(
                    gates[row], new_recurrent[row], before[row], d_output[row], d_hidden[i], d_recurrent[i]
                )
            add_product(d_hidden, d_recurrent, weight, count)


@entry_point()
def _zeros(n_rows: int, n_columns: int) -> Matrix:
    """Out of line, or numba would hoist the allocation from a parallel loop and share it between groups."""
    return np.zeros((n_rows, n_columns), np.float32)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor, starts: Starts
    ) -> Tensor:
        gates = torch.addmm(b_ih, x, w_ih.t())
        output = x.new_empty((len(x), w_hh.shape[1]))
        new_recurrent = x.new_empty((len(x), w_hh.shape[1] if any(ctx.needs_input_grad) else 0))
        weight, bias = w_hh.detach().t().contiguous().numpy(), b_hh.detach().numpy()
        _forward(
            gates.numpy(),
            weight,
            bias,
            starts,
            output.numpy(),
            new_recurrent.numpy(),
            numba.get_num_threads(),
        )
        ctx.save_for_backward(x, w_ih, w_hh, output)
        ctx.consumable = gates, new_recurrent, starts
        return output

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        x, w_ih, w_hh, output = ctx.saved_tensors
        d_gates, d_new_recurrent, starts = ctx.consumable
        del ctx.consumable
        before = torch.empty_like(output)
        arrays = (
            tensor.detach().numpy()
            for tensor in (d_gates, d_new_recurrent, output, d_output.contiguous(), w_hh)
        )
        _backward(*arrays, starts, before.numpy(), numba.get_num_threads())
        shared = 2 * output.shape[1]
        d_b_ih = d_gates.sum(0)
        d_w_hh = torch.cat([d_gates[:, :shared].t() @ before, d_new_recurrent.t() @ before])
        d_b_hh = torch.cat([d_b_ih[:shared], d_new_recurrent.sum(0)])
        return d_gates @ w_ih, d_gates.t() @ x, d_w_hh, d_b_ih, d_b_hh, None


def fused_gru(gru: torch.nn.GRU, x: Tensor, rows_at_time: Tensor) -> Tensor:
    """What `gru` gives on the packed rows `x`, from zero states. Its size must be a multiple of 16."""
    starts = np.concatenate([[0], np.cumsum(rows_at_time.numpy())])
    output: Tensor = _Recurrence.apply(x, *gru.all_weights[0], starts)  # type: ignore[no-untyped-call]
    return output
