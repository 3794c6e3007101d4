"""The agent network, or a bare GRU, over packed sequences on the CPU.

Sequences are independent, so each group of them goes through all its time steps in one compiled call each way.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.kernels.calling import arrays_of, refuse_second_derivative
from emix_cli.kernels.compiling import clear, entry_point
from emix_cli.kernels.gru import GATES, advance, retreat
from emix_cli.kernels.layers import (
    NOTHING,
    Arrays,
    Gradients,
    Layers,
    aligned,
    layers_of,
)
from emix_cli.kernels.matrices import Floats, rows, zeros
from emix_cli.kernels.parts import Parts, in_parts, span_of
from emix_cli.kernels.products import TILE_ROWS

# Smaller groups spend their time on fetching weights. Larger ones leave threads idle.
SMALLEST_GROUP, LARGEST_GROUP, GROUPS = 2 * TILE_ROWS, 8 * TILE_ROWS, 4

Starts = NDArray[np.int64]  # [time + 1]: the first row of each time, then the number of rows


@in_parts
def _forward(part: int, groups: Parts, starts: Starts, layers: Arrays, initial: Floats, tape: Arrays) -> None:
    """For one group of sequences, fill all of `tape` but its inputs. Gates with no rows are not kept."""
    (first, end), (inputs, encoded, gates, states, outputs) = span_of(part, groups), tape
    size, before = states.shape[1], rows(initial, first, end - first)
    recurrent, unkept = zeros(end - first, 3 * size), zeros(end - first, GATES * size)
    for time in range(len(starts) - 1):
        start = starts[time] + first
        count = min(starts[time + 1] - start, end - first)
        if count > 0:
            after, kept = (
                rows(states, start, count),
                rows(gates, start, count) if len(gates) else rows(unkept, 0, count),
            )
            given, coded = rows(inputs, start, count), rows(encoded, start, count)
            advance(layers, given, coded, before, kept, rows(recurrent, 0, count), after, rows(outputs, start, count))
            before = after


@in_parts
def _backward(
    part: int,
    groups: Parts,
    starts: Starts,
    weights: Arrays,
    initial: Floats,
    tape: Arrays,
    d_ends: Arrays,
    gradients: Floats,
) -> None:
    """Fill the part's `gradients`. `d_ends` are the outputs' gradient and, to be filled, a bare GRU's inputs'."""
    (inputs, encoded, gates, states, _), (d_outputs, d_inputs) = tape, d_ends
    (first, end), gradient = span_of(part, groups), gradients[part]
    size, most = states.shape[1], end - first
    d_states, d_codes, spare = zeros(most, size), zeros(most, size), zeros(most, 6 * size)
    clear(gradient)
    for time in range(len(starts) - 2, -1, -1):
        start = starts[time] + first
        count = min(starts[time + 1] - start, most)
        if count > 0:
            before = rows(states, starts[time - 1] + first, count) if time else rows(initial, first, count)
            given, coded = rows(inputs, start, count), rows(encoded, start, count)
            moment = given, coded, before, rows(gates, start, count), rows(states, start, count)
            d_coded = rows(d_inputs, start, count) if len(d_inputs) else rows(d_codes, 0, count)
            retreat(weights, moment, rows(d_outputs, start, count), rows(d_states, 0, count), d_coded, spare, gradient)


@entry_point(allocates=True)
def act(layers: Arrays, inputs: Floats, states: Floats, outputs: Floats) -> None:
    """One moment, which moves `states` on."""
    count, size = states.shape
    gates, recurrent = zeros(count, GATES * size), zeros(count, 3 * size)
    advance(layers, inputs, zeros(count, size), states, gates, recurrent, states, outputs)


def starts_of(rows_at_time: NDArray[np.int64], n_rows: int) -> Starts:
    starts = np.zeros(len(rows_at_time) + 1, np.int64)
    np.cumsum(rows_at_time, out=starts[1:])
    if starts[-1] != n_rows:
        raise ValueError(f"{n_rows} rows are not the {starts[-1]} of their sequences")
    return starts


def first_states(initial: Tensor | None, n_sequences: int, size: int) -> Floats:
    """They get no gradient."""
    states: Floats = np.zeros((n_sequences, size), np.float32) if initial is None else arrays_of(initial)[0]
    if states.shape != (n_sequences, size):
        raise ValueError(f"{n_sequences} sequences can't start from states of the shape {states.shape}")
    return states


def groups_of(n_sequences: int) -> Parts:
    size = -(-n_sequences // (GROUPS * TILE_ROWS)) * TILE_ROWS
    return Parts(n_sequences, min(max(size, SMALLEST_GROUP), LARGEST_GROUP))


def _run(network: Layers, inputs: Floats, starts: Starts, initial: Floats, keeps_gates: bool) -> Arrays:
    """The tape: inputs, the GRU's inputs, its gates, its states, and outputs."""
    layers, n_rows = network.laid_out, len(inputs)
    if is_bare := len(layers) == 2:
        layers = NOTHING, *layers, NOTHING
    size = len(layers[2]) - 1
    states, gates = aligned(n_rows, size), aligned(n_rows, GATES * size) if keeps_gates else NOTHING
    encoded, outputs = (inputs, states) if is_bare else (aligned(n_rows, size), aligned(n_rows, layers[3].shape[1]))
    tape = inputs, encoded, gates, states, outputs
    _forward(groups_of(int(starts[1])), starts, layers, initial, tape)
    return tape


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, starts: Starts, initial: Floats, inputs: Tensor, *weights: Tensor) -> Tensor:
        ctx.starts, ctx.initial, ctx.layers = starts, initial, layers_of(weights)
        ctx.tape = _run(ctx.layers, arrays_of(inputs)[0], starts, initial, keeps_gates=True)
        outputs = torch.from_numpy(ctx.tape[-1])
        # Saved so that torch refuses if they change in place. A bare GRU's outputs are its states.
        ctx.save_for_backward(inputs, *weights, *([outputs] if len(weights) == 4 else []))
        return outputs

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative("GRU", "give the agent a subclass of nn.GRU, which runs in plain torch")
        inputs, is_bare = ctx.saved_tensors[0], len(ctx.layers.weights) == 4
        starts, tape, groups = ctx.starts, ctx.tape, groups_of(int(ctx.starts[1]))
        weights = (*ctx.layers.weights[::2], NOTHING) if is_bare else ctx.layers.weights[2::2]
        d_ends = *arrays_of(d_outputs), aligned(*inputs.shape) if is_bare else NOTHING
        gradients = Gradients(ctx.layers, groups.number)
        _backward(groups, starts, weights, ctx.initial, tape, d_ends, gradients.of_part)
        return None, None, torch.from_numpy(d_ends[1]) if is_bare else None, *gradients.summed()


def fused_recurrence(
    weights: Sequence[Tensor], inputs: Tensor, rows_at_time: NDArray[np.int64], initial: Tensor | None = None
) -> Tensor:
    """The outputs for packed rows, from `initial` states or zeros. `weights` are each layer's weight and bias.

    The state's size is a multiple of `LANES`. Only a bare GRU gives its inputs a gradient.
    """
    starts = starts_of(rows_at_time, len(inputs))
    before = first_states(initial, int(starts[1]), weights[2].shape[1])
    if not torch.is_grad_enabled():
        return torch.from_numpy(_run(layers_of(weights), arrays_of(inputs)[0], starts, before, keeps_gates=False)[-1])
    outputs: Tensor = _Recurrence.apply(starts, before, inputs, *weights)  # type: ignore[no-untyped-call]
    return outputs


def fused_step(weights: Sequence[Tensor], inputs: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
    """One moment, with no gradient: the outputs and the next states."""
    given, initial = arrays_of(inputs, before)
    *_, after, outputs = _run(layers_of(weights), given, np.array([0, len(given)]), initial, keeps_gates=False)
    return torch.from_numpy(outputs), torch.from_numpy(after)
