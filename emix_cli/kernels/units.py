"""The set agent's layers over the units that it sees, for one moment: before its GRU, after it, and their gradients."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.kernels.compiling import kernel
from emix_cli.kernels.lanes import LANES, Lanes, if_positive, load, store, sum_of
from emix_cli.kernels.layers import Arrays
from emix_cli.kernels.matrices import Floats, carved, columns, transposed
from emix_cli.kernels.products import add_product, linear

# A unit's code is worked out in pieces that are two vectors wide. The set agent's is one piece.
WIDTH = 2 * LANES
QUERY_SCALE = np.float32(WIDTH**-0.5)
ENEMIES, ALLIES = 0, 1
# In the GRU's outputs, the value of aiming at all follows those of the moves, and the queries follow that.
AIMING, QUERIES = ACTIONS_BEFORE_ATTACKS, ACTIONS_BEFORE_ATTACKS + 1

# Where one army's rows lie in an input, where their codes start, and what their sum is multiplied by.
ARMY = np.dtype([*((name, np.int64) for name in ("start", "count", "size", "health", "codes")), ("scale", np.float32)])


class Places(NamedTuple):
    """Columns of the agent's input."""

    armies: NDArray[Any]  # of ARMY: the enemies, and then the allies
    own: NDArray[np.int64]  # its own features, and its last move
    last_target: int
    id: int
    n_actions: int
    has_healers: bool
    width: int  # of a unit's code


@kernel
def _zeros() -> Lanes:
    return if_positive(0.0, 0.0, 0.0)


@kernel
def _relu(x: Lanes) -> Lanes:
    return if_positive(0.0 - x, 0.0, x)


@kernel
def encode_units(places: Places, layers: Arrays, inputs: Floats, views: Floats, codes: Floats, summary: Floats) -> None:
    """Fill each unit's code, and the summary: the agent's own features, and then each army's pooled codes.

    `layers` are the viewpoint's, the enemies' and the allies'.
    """
    n_own = len(places.own)
    for i in range(len(inputs)):
        for j in range(n_own):
            summary[i, j] = inputs[i, places.own[j]]
    linear(views, columns(summary, 0, n_own), layers[0])
    for side in range(2):
        army, layer, width = places.armies[side], layers[1 + side], places.width
        start, count, size = army.start, army.count, army.size
        for i in range(len(inputs)):
            units, coded = carved(inputs[i], start, count, size), carved(codes[i], army.codes, count, width)
            for j in range(0, width, WIDTH):
                low, high = load(views, i, side * width + j), load(views, i, side * width + j + LANES)
                for unit in range(count):
                    mark = inputs[i, places.last_target + unit] if side == ENEMIES else np.float32(0)
                    store(coded, unit, j, low + mark * load(layer, size, j))
                    store(coded, unit, j + LANES, high + mark * load(layer, size, j + LANES))
            add_product(coded, units, layer)
            for j in range(0, width, WIDTH):
                low = high = _zeros()
                for unit in range(count):
                    first, second = _relu(load(coded, unit, j)), _relu(load(coded, unit, j + LANES))
                    store(coded, unit, j, first)
                    store(coded, unit, j + LANES, second)
                    health = units[unit, army.health]
                    low, high = low + if_positive(health, first, 0.0), high + if_positive(health, second, 0.0)
                store(summary, i, n_own + side * width + j, low * army.scale)
                store(summary, i, n_own + side * width + j + LANES, high * army.scale)


@kernel
def _skipped_seat(places: Places, inputs: Floats, i: int, side: int) -> int:
    """An observation of the allies skips the agent's own seat, and its actions don't."""
    seat = count = places.armies[side].count
    for ally in range(count if side == ALLIES else 0):
        seat = ally if inputs[i, places.id + ally] > 0 else seat
    return int(seat)


@kernel
def _aiming_at(unit: int, skipped_seat: int) -> int:
    return ACTIONS_BEFORE_ATTACKS + unit + (unit >= skipped_seat)


@kernel
def value_actions(places: Places, inputs: Floats, codes: Floats, heads: Floats, outputs: Floats) -> None:
    """Fill the outputs, from the units' codes and from the `heads` that follow the GRU."""
    n_actions = outputs.shape[1]
    for i in range(len(outputs)):
        for action in range(n_actions):
            outputs[i, action] = heads[i, min(action, AIMING)]
        for side in range(1 + places.has_healers):
            army, seat = places.armies[side], _skipped_seat(places, inputs, i, side)
            for j in range(0, places.width, WIDTH):
                at = QUERIES + side * places.width + j
                low, high = load(heads, i, at) * QUERY_SCALE, load(heads, i, at + LANES) * QUERY_SCALE
                for unit in range(army.count):
                    action, code = _aiming_at(unit, seat), army.codes + unit * places.width + j
                    if action < n_actions:
                        outputs[i, action] += sum_of(low * load(codes, i, code) + high * load(codes, i, code + LANES))


@kernel
def values_backward(places: Places, inputs: Floats, codes: Floats, d_outputs: Floats, d_heads: Floats) -> None:
    """Fill the heads' gradient."""
    n_actions = d_outputs.shape[1]
    for i in range(len(d_outputs)):
        d_aiming = np.float32(0)
        for action in range(ACTIONS_BEFORE_ATTACKS):
            d_heads[i, action] = d_outputs[i, action]
        for action in range(ACTIONS_BEFORE_ATTACKS, n_actions):
            d_aiming += d_outputs[i, action]
        d_heads[i, AIMING] = d_aiming
        for side in range(1 + places.has_healers):
            army, seat = places.armies[side], _skipped_seat(places, inputs, i, side)
            for j in range(0, places.width, WIDTH):
                low = high = _zeros()
                for unit in range(army.count):
                    action, code = _aiming_at(unit, seat), army.codes + unit * places.width + j
                    if action < n_actions:
                        low = low + d_outputs[i, action] * load(codes, i, code)
                        high = high + d_outputs[i, action] * load(codes, i, code + LANES)
                store(d_heads, i, QUERIES + side * places.width + j, low * QUERY_SCALE)
                store(d_heads, i, QUERIES + side * places.width + j + LANES, high * QUERY_SCALE)


@kernel
def units_backward(
    places: Places, inputs: Floats, codes: Floats, heads: Floats, d_ends: Arrays, d_views: Floats, d_layers: Arrays
) -> None:
    """Overwrite the codes with their gradient, fill `d_views`, and add to the gradients of the two armies' layers.

    `d_ends` are the gradients of the outputs and of the pooled codes.
    """
    d_outputs, d_pooled = d_ends
    for side in range(2):
        army, d_layer, at = places.armies[side], d_layers[side], side * places.width
        start, count, size, is_aimed_at = army.start, army.count, army.size, side == ENEMIES or places.has_healers
        for i in range(len(inputs)):
            units, coded = carved(inputs[i], start, count, size), carved(codes[i], army.codes, count, places.width)
            seat = _skipped_seat(places, inputs, i, side)
            for j in range(0, places.width, LANES):
                d_pool, d_view = load(d_pooled, i, at + j) * army.scale, _zeros()
                query = load(heads, i, QUERIES + at + j) * QUERY_SCALE if is_aimed_at else d_view
                d_mark = load(d_layer, size, j)
                for unit in range(count):
                    action = _aiming_at(unit, seat) if is_aimed_at else d_outputs.shape[1]
                    d_value = d_outputs[i, action] if action < d_outputs.shape[1] else np.float32(0)
                    d_code = if_positive(units[unit, army.health], d_pool, 0.0) + d_value * query
                    d_code = if_positive(load(coded, unit, j), d_code, 0.0)
                    store(coded, unit, j, d_code)
                    d_view = d_view + d_code
                    if side == ENEMIES:
                        d_mark = d_mark + inputs[i, places.last_target + unit] * d_code
                store(d_views, i, at + j, d_view)
                store(d_layer, size, j, d_mark)
            add_product(carved(d_layer, 0, size, places.width), transposed(units), coded)
