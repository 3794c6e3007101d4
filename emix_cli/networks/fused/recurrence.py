"""A GRU over packed sequences on the CPU, with all its time steps in one compiled call each way."""

from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from emix_cli.compiled import entry_point, kernel, prange
from emix_cli.networks.fused.calling import arrays_of, refuse_second_derivative
from emix_cli.networks.fused.products import TILE_ROWS, add_product
from emix_cli.networks.fused.rows import ONE, Floats, copy, sigmoid, tanh

# Sequences are independent, so threads take whole groups of them through time. They take groups in
# rotation, since the first groups hold the longest sequences.
GROUP = 2 * TILE_ROWS

Starts = NDArray[np.int64]  # [time + 1]: the first row of each time, then the number of rows
Pair = tuple[Floats, Floats]


@kernel
def _forward_row(gates: Floats, recurrent: Floats, hidden: Floats) -> None:
    """`gates` comes in as the input's share, and leaves as the reset, update and new gates."""
    size = len(hidden)
    reset, update, new, new_recurrent = gates[:size], gates[size:], gates[2 * size :], recurrent[2 * size :]
    for j in range(2 * size):
        gates[j] = sigmoid(gates[j] + recurrent[j])
    for j in range(size):
        new[j] = tanh(new[j] + reset[j] * new_recurrent[j])
    for j in range(size):
        hidden[j] = new[j] + update[j] * (hidden[j] - new[j])


@entry_point(fastmath={"contract"})
def _forward_group(
    first: int, starts: Starts, x: Floats, weights: Floats, biases: Floats, output: Floats, tape: Floats
) -> None:
    size = output.shape[1]
    inputs, hidden = np.zeros((GROUP, size), np.float32), np.zeros((GROUP, size), np.float32)
    gates, recurrent = np.zeros((GROUP, 3 * size), np.float32), np.zeros((GROUP, 3 * size), np.float32)
    for time in range(len(starts) - 1):
        count = max(min(starts[time + 1] - starts[time] - first, GROUP), 0)
        for i in range(count):
            copy(inputs[i], x[starts[time] + first + i])
            copy(gates[i], biases[0])
            copy(recurrent[i], biases[1])
        add_product(gates[:count], inputs, weights[0])
        add_product(recurrent[:count], hidden, weights[1])
        for i in range(count):
            row = starts[time] + first + i
            _forward_row(gates[i], recurrent[i], hidden[i])
            copy(output[row], hidden[i])
            if len(tape):
                copy(tape[row, : 3 * size], gates[i])
                copy(tape[row, 3 * size :], recurrent[i, 2 * size :])


@entry_point(parallel=True)
def _forward(
    starts: Starts, n_threads: int, x: Floats, weights: Floats, biases: Floats, output: Floats, tape: Floats
) -> None:
    """Fill `output`, and any `tape` with each row's three gates and the recurrent share of its new gate."""
    for thread in prange(n_threads):
        for first in range(np.int64(thread) * GROUP, starts[1], n_threads * GROUP):
            _forward_group(first, starts, x, weights, biases, output, tape)


@kernel
def _backward_row(tape: Floats, before: Floats, d_output: Floats, d_hidden: Floats, d_recurrent: Floats) -> None:
    size = len(before)
    reset, update, new, new_recurrent = tape[:size], tape[size:], tape[2 * size :], tape[3 * size :]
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
    copy(tape[: 2 * size], d_recurrent)
    copy(new_recurrent, d_new)


@entry_point(fastmath={"contract"})
def _backward_group(
    first: int, starts: Starts, tape: Floats, output: Floats, weights: Pair, d_output: Floats, results: Pair
) -> None:
    size, (w_ih, w_hh), (d_x, before) = output.shape[1], weights, results
    d_hidden, d_recurrent = np.zeros((GROUP, size), np.float32), np.zeros((GROUP, 3 * size), np.float32)
    zeros = np.zeros(size, np.float32)
    for time in range(len(starts) - 2, -1, -1):
        start, count = starts[time] + first, max(min(starts[time + 1] - starts[time] - first, GROUP), 0)
        for i in range(count):
            row = start + i
            copy(before[row], output[starts[time - 1] + first + i] if time else zeros)
            copy(d_x[row], zeros)
            _backward_row(tape[row], before[row], d_output[row], d_hidden[i], d_recurrent[i])
        add_product(d_hidden[:count], d_recurrent, w_hh)
        add_product(d_x[start : start + count], tape[start : start + count, : 3 * size], w_ih)


@entry_point(parallel=True)
def _backward(
    starts: Starts, n_threads: int, tape: Floats, output: Floats, weights: Pair, d_output: Floats, results: Pair
) -> None:
    """Turn `tape` into the gradients of what it holds. `results` are each row's input gradient and incoming state."""
    for thread in prange(n_threads):
        for first in range(np.int64(thread) * GROUP, starts[1], n_threads * GROUP):
            _backward_group(first, starts, tape, output, weights, d_output, results)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, starts: Starts, x: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor) -> Tensor:
        output = torch.empty_like(x)
        tape = x.new_empty((len(x) if any(ctx.needs_input_grad) else 0, 4 * x.shape[1]))
        tensors = x, torch.stack([w_ih.t(), w_hh.t()]), torch.stack([b_ih, b_hh]), output, tape
        _forward(starts, numba.get_num_threads(), *arrays_of(*tensors))
        ctx.save_for_backward(x, w_ih, w_hh, output)
        ctx.starts, ctx.tape = starts, tape
        return output

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative("GRU", "give the agent a subclass of nn.GRU, which runs in plain torch")
        x, w_ih, w_hh, output = ctx.saved_tensors
        # The tape is overwritten, so a second backward pass must fail rather than read it.
        tape, ctx.tape = ctx.tape, None
        d_x, before = torch.empty_like(x), torch.empty_like(output)
        arrays = *arrays_of(tape, output), arrays_of(w_ih, w_hh), *arrays_of(d_output), arrays_of(d_x, before)
        _backward(ctx.starts, numba.get_num_threads(), *arrays)
        size, d_bias = output.shape[1], tape.sum(0)
        d_gates = tape[:, : 3 * size]
        d_w_hh = torch.cat([tape[:, : 2 * size].t() @ before, tape[:, 3 * size :].t() @ before])
        d_b_hh = torch.cat([d_bias[: 2 * size], d_bias[3 * size :]])
        return None, d_x, d_gates.t() @ x, d_w_hh, d_bias[: 3 * size], d_b_hh


def fused_gru(gru: torch.nn.GRU, x: Tensor, rows_at_time: NDArray[np.int64]) -> Tensor:
    """What `gru` gives on the packed rows `x`, from zero states. Its input and size are one multiple of 16."""
    starts = np.concatenate([[0], np.cumsum(rows_at_time)])
    output: Tensor = _Recurrence.apply(starts, x.contiguous(), *gru.all_weights[0])  # type: ignore[no-untyped-call]
    return output


@entry_point(fastmath={"contract"})
def _advance(gates: Floats, recurrent: Floats, hidden: Floats) -> None:
    for row in range(len(hidden)):
        _forward_row(gates[row], recurrent[row], hidden[row])


def fused_gru_step(x: Tensor, hidden: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor) -> Tensor:
    """What `torch.gru_cell` gives, with no gradient."""
    after = hidden.clone(memory_format=torch.contiguous_format)
    _advance(functional.linear(x, w_ih, b_ih).numpy(), functional.linear(hidden, w_hh, b_hh).numpy(), after.numpy())
    return after
