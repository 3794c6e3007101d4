"""The set agent over packed sequences on the CPU: the GRU agent's kernels, with those over units on either side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.kernels.calling import arrays_of, refuse_second_derivative
from emix_cli.kernels.compiling import allocating_kernel, clear, entry_point
from emix_cli.kernels.gru import GATES, advance, retreat
from emix_cli.kernels.layers import NOTHING, Arrays, Gradients, Layers, add_layer_gradient, aligned, layers_of
from emix_cli.kernels.matrices import Floats, carved, columns, rows, zeros
from emix_cli.kernels.parts import Parts, in_parts, span_of
from emix_cli.kernels.products import add_product
from emix_cli.kernels.recurrence import Starts, first_states, groups_of, starts_of
from emix_cli.kernels.units import Places, encode_units, units_backward, value_actions, values_backward

# The places, and the layers: the GRU agent's four, and then the viewpoint's, the enemies' and the allies'.
Network = tuple[Places, Arrays, Arrays]


@allocating_kernel
def _room_for_units(places: Places, n_rows: int) -> Arrays:
    """For the viewpoints, the codes and the summary."""
    n_units, width = places.armies[0].count + places.armies[1].count, places.width
    return zeros(n_rows, 2 * width), zeros(n_rows, n_units * width), zeros(n_rows, len(places.own) + 2 * width)


@in_parts
def _forward(
    part: int, groups: Parts, starts: Starts, network: Network, initial: Floats, tape: Arrays, outputs: Floats
) -> None:
    """For one group of sequences, fill `outputs` and all of `tape` but its inputs. Gates with no rows are not kept."""
    (first, end), (places, core, layers), (inputs, encoded, gates, states, heads) = span_of(part, groups), network, tape
    size, before, most = states.shape[1], rows(initial, first, end - first), end - first
    views, codes, summary = _room_for_units(places, most)
    recurrent, unkept = zeros(most, 3 * size), zeros(most, GATES * size)
    for time in range(len(starts) - 1):
        start = starts[time] + first
        count = min(starts[time + 1] - start, most)
        if count > 0:
            given, after, head = rows(inputs, start, count), rows(states, start, count), rows(heads, start, count)
            kept = rows(gates, start, count) if len(gates) else rows(unkept, 0, count)
            encode_units(places, layers, given, rows(views, 0, count), codes, summary)
            advance(core, summary, rows(encoded, start, count), before, kept, rows(recurrent, 0, count), after, head)
            value_actions(places, given, codes, head, rows(outputs, start, count))
            before = after


@in_parts
def _backward(
    part: int,
    groups: Parts,
    starts: Starts,
    network: Network,
    weights: Arrays,
    initial: Floats,
    tape: Arrays,
    d_outputs: Floats,
    gradients: Floats,
) -> None:
    """Fill the part's `gradients`. The codes are worked out again, which beats fetching them from memory."""
    (first, end), (places, _, layers), (inputs, encoded, gates, states, heads) = span_of(part, groups), network, tape
    size, most, n_own, gradient = states.shape[1], end - first, len(places.own), gradients[part]
    (views, codes, summaries), width = _room_for_units(places, most), places.width
    d_states, d_codes = zeros(most, size), zeros(most, size)
    d_heads, d_pools, d_views = zeros(most, heads.shape[1]), zeros(most, 2 * width), zeros(most, 2 * width)
    spare, d_layers = zeros(most, 6 * size), (zeros(len(layers[1]), width), zeros(len(layers[2]), width))
    clear(gradient)
    at = np.int64(0)
    for time in range(len(starts) - 2, -1, -1):
        start = starts[time] + first
        count = min(starts[time + 1] - start, most)
        if count <= 0:
            continue
        given, d_output, summary = rows(inputs, start, count), rows(d_outputs, start, count), rows(summaries, 0, count)
        d_head, d_coded = rows(d_heads, 0, count), rows(d_codes, 0, count)
        d_pooled, d_view = rows(d_pools, 0, count), rows(d_views, 0, count)
        encode_units(places, layers, given, rows(views, 0, count), codes, summary)
        values_backward(places, given, codes, d_output, d_head)
        before = rows(states, starts[time - 1] + first, count) if time else rows(initial, first, count)
        moment = summary, rows(encoded, start, count), before, rows(gates, start, count), rows(states, start, count)
        at = retreat(
            (weights[1], weights[2], weights[3]), moment, d_head, rows(d_states, 0, count), d_coded, spare, gradient
        )
        clear(d_pooled)
        add_product(d_pooled, d_coded, columns(weights[0], n_own, 2 * width))
        units_backward(places, given, codes, rows(heads, start, count), (d_output, d_pooled), d_view, d_layers)
        at = add_layer_gradient(gradient, at, d_view, columns(summary, 0, n_own))
    for d_layer in d_layers:
        d_weight = carved(gradient, at, width, len(d_layer) - 1)
        for unit in range(width):
            for feature in range(len(d_layer) - 1):
                d_weight[unit, feature] = d_layer[feature, unit]
        at += d_layer.size


@entry_point(allocates=True)
def act_on_sets(network: Network, inputs: Floats, states: Floats, outputs: Floats) -> None:
    """One moment, which moves `states` on."""
    (places, core, layers), (count, size) = network, states.shape
    (views, codes, summary), heads = _room_for_units(places, count), zeros(count, core[3].shape[1])
    encode_units(places, layers, inputs, views, codes, summary)
    advance(
        core, summary, zeros(count, size), states, zeros(count, GATES * size), zeros(count, 3 * size), states, heads
    )
    value_actions(places, inputs, codes, heads, outputs)


def network_of(places: Places, layers: Layers) -> Network:
    return places, layers.laid_out[:4], layers.laid_out[4:]


def _run(network: Network, inputs: Floats, starts: Starts, initial: Floats, keeps_gates: bool) -> tuple[Floats, Arrays]:
    """The outputs, and the tape: inputs, the GRU's inputs, its gates, its states, and the heads."""
    (places, core, _), n_rows = network, len(inputs)
    size, n_actions = len(core[2]) - 1, places.n_actions
    gates = aligned(n_rows, GATES * size) if keeps_gates else NOTHING
    tape = inputs, aligned(n_rows, size), gates, aligned(n_rows, size), aligned(n_rows, core[3].shape[1])
    outputs = aligned(n_rows, n_actions)
    _forward(groups_of(int(starts[1])), starts, network, initial, tape, outputs)
    return outputs, tape


class _Sets(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, places: Places, starts: Starts, initial: Floats, inputs: Tensor, *weights: Tensor) -> Tensor:
        ctx.starts, ctx.initial, ctx.layers = starts, initial, layers_of(weights)
        ctx.network = network_of(places, ctx.layers)
        outputs, ctx.tape = _run(ctx.network, arrays_of(inputs)[0], starts, initial, keeps_gates=True)
        # Saved so that torch refuses if they change in place.
        ctx.save_for_backward(inputs, *weights)
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative("set agent", "use a subclass of SetAgent with a subclass of nn.GRU, in plain torch")
        weights, groups = arrays_of(*ctx.saved_tensors[1:9:2]), groups_of(int(ctx.starts[1]))
        gradients = Gradients(ctx.layers, groups.number)
        _backward(
            groups, ctx.starts, ctx.network, weights, ctx.initial, ctx.tape, *arrays_of(d_outputs), gradients.of_part
        )
        return None, None, None, None, *gradients.summed()


def fused_sets(
    places: Places,
    weights: Sequence[Tensor],
    inputs: Tensor,
    rows_at_time: NDArray[np.int64],
    initial: Tensor | None = None,
) -> Tensor:
    """The outputs for packed rows, from `initial` states or zeros. `weights` are those of a `Network`."""
    starts = starts_of(rows_at_time, len(inputs))
    before = first_states(initial, int(starts[1]), len(weights[0]))
    if not torch.is_grad_enabled():
        network = network_of(places, layers_of(weights))
        return torch.from_numpy(_run(network, arrays_of(inputs)[0], starts, before, keeps_gates=False)[0])
    outputs: Tensor = _Sets.apply(places, starts, before, inputs, *weights)  # type: ignore[no-untyped-call]
    return outputs


def fused_set_step(places: Places, weights: Sequence[Tensor], inputs: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
    """One moment, with no gradient: the outputs and the next states."""
    (given, initial), network = arrays_of(inputs, before), network_of(places, layers_of(weights))
    outputs, tape = _run(network, given, np.array([0, len(given)]), initial, keeps_gates=False)
    return torch.from_numpy(outputs), torch.from_numpy(tape[3])
