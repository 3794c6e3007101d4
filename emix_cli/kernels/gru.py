"""One moment of the agent network, and its gradient: linear and ReLU, a GRU, and linear.

A network has four layers, the GRU's two in the middle. A bare GRU has empty ones at both ends.
"""

import numpy as np

from emix_cli.kernels.compiling import clear, kernel
from emix_cli.kernels.lanes import LANES, load, sigmoid, store, tanh
from emix_cli.kernels.layers import Arrays, add_layer_gradient, relu_backward
from emix_cli.kernels.matrices import Floats, columns, rows
from emix_cli.kernels.products import add_product, linear, linear_relu

# A row of `gates` holds the reset, update and new gates, and then the state's share of the new gate.
GATES = 4


@kernel
def advance(
    layers: Arrays,
    inputs: Floats,
    encoded: Floats,
    before: Floats,
    gates: Floats,
    recurrent: Floats,
    after: Floats,
    outputs: Floats,
) -> None:
    """Fill all that follows `inputs`, but for the state `before`, which may be `after`. All have the same rows."""
    (first, from_input, from_state, last), size = layers, after.shape[1]
    if len(first):
        linear_relu(encoded, inputs, first)
    linear(columns(gates, 0, 3 * size), encoded, from_input)
    linear(recurrent, before, from_state)
    for i in range(len(after)):
        for j in range(0, 2 * size, LANES):
            store(gates, i, j, sigmoid(load(gates, i, j) + load(recurrent, i, j)))
    for i in range(len(after)):
        for j in range(0, size, LANES):
            reset, update, remembered = load(gates, i, j), load(gates, i, size + j), load(recurrent, i, 2 * size + j)
            new = tanh(load(gates, i, 2 * size + j) + reset * remembered)
            store(gates, i, 2 * size + j, new)
            store(gates, i, 3 * size + j, remembered)
            store(after, i, j, new + update * (load(before, i, j) - new))
    if len(last):
        linear(outputs, after, last)


@kernel
def _gates_backward(gates: Floats, before: Floats, d_state: Floats, d_gates: Floats, d_recurrent: Floats) -> None:
    """Fill the gradients of the GRU's two layers' outputs. `d_state` keeps what passes the update gate."""
    size = before.shape[1]
    for i in range(len(gates)):
        for j in range(0, size, LANES):
            reset, update, new = load(gates, i, j), load(gates, i, size + j), load(gates, i, 2 * size + j)
            d_after = load(d_state, i, j)
            d_update = d_after * (load(before, i, j) - new) * update * (1.0 - update)
            d_new = d_after * (1.0 - update) * (1.0 - new * new)
            d_reset = d_new * reset * load(gates, i, 3 * size + j) * (1.0 - reset)
            store(d_state, i, j, d_after * update)
            store(d_gates, i, j, d_reset)
            store(d_gates, i, size + j, d_update)
            store(d_gates, i, 2 * size + j, d_new)
            store(d_recurrent, i, j, d_reset)
            store(d_recurrent, i, size + j, d_update)
            store(d_recurrent, i, 2 * size + j, d_new * reset)


@kernel
def retreat(
    weights: Arrays,
    moment: Arrays,
    d_outputs: Floats,
    d_state: Floats,
    d_coded: Floats,
    spare: Floats,
    gradient: Floats,
) -> np.int64:
    """Take `d_state` back by one moment, fill `d_coded` and add to `gradient`. Returns where these layers end in it.

    `weights` are the last three layers'. `moment` has the inputs, the GRU's inputs, the state before, the gates and
    the state after. `spare` is room for six states in each row.
    """
    (from_input, from_state, last), (inputs, coded, before, gates, after) = weights, moment
    count, size = d_state.shape
    d_gates, d_recurrent = (
        columns(rows(spare, 0, count), 0, 3 * size),
        columns(rows(spare, 0, count), 3 * size, 3 * size),
    )
    if len(last):
        add_product(d_state, d_outputs, last)
    else:
        for i in range(count):
            for j in range(0, size, LANES):
                store(d_state, i, j, load(d_state, i, j) + load(d_outputs, i, j))
    _gates_backward(gates, before, d_state, d_gates, d_recurrent)
    add_product(d_state, d_recurrent, from_state)
    clear(d_coded)
    add_product(d_coded, d_gates, from_input)
    at = np.int64(0)
    if len(last):
        relu_backward(d_coded, coded)
        at = add_layer_gradient(gradient, at, d_coded, inputs)
    at = add_layer_gradient(gradient, at, d_gates, coded)
    at = add_layer_gradient(gradient, at, d_recurrent, before)
    return add_layer_gradient(gradient, at, d_outputs, after) if len(last) else at
