"""Linear layers inside kernels: their weights on the way in, and their gradients on the way out."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from emix_cli.kernels.calling import arrays_of
from emix_cli.kernels.compiling import entry_point, kernel
from emix_cli.kernels.lanes import LANES, if_positive, load, store
from emix_cli.kernels.matrices import CACHE_LINE, Floats, carved, transposed
from emix_cli.kernels.parts import Parts
from emix_cli.kernels.products import TILE_ROWS, add_product, add_rows

# Rows go through all the layers this many at a time, which keeps what lies between them in the cache.
BLOCK = 8 * TILE_ROWS
# A part with fewer multiplications would take less time than handing it to another thread.
SMALLEST_PART, MOST_PARTS = 1_000_000, 8
NOTHING = np.empty((0, 0), np.float32)

Arrays = tuple[Floats, ...]


def aligned(n_rows: int, n_columns: int) -> Floats:
    """Empty, and starting on a cache line."""
    room = np.empty(n_rows * n_columns + LANES, np.float32)
    return np.ndarray((n_rows, n_columns), np.float32, room, -room.ctypes.data % CACHE_LINE)


@entry_point()
def _transpose(weight: Floats, bias: Floats, layer: Floats) -> None:
    n_outputs, n_inputs = weight.shape
    # In bands, since reading a whole column would go through more lines than the cache holds.
    for first in range(0, n_outputs, LANES):
        for i in range(n_inputs):
            for j in range(first, min(first + LANES, n_outputs)):
                layer[i, j] = weight[j, i]
    for j in range(n_outputs):
        layer[n_inputs, j] = bias[j]


class Layers:
    """Weights and biases in turn, as arrays; and each layer laid out as `linear` takes it."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.weights: Arrays = arrays_of(*tensors)
        self.laid_out = tuple(aligned(weight.shape[1] + 1, len(weight)) for weight in self.weights[::2])
        self.size = sum(weight.size for weight in self.weights)
        self.refresh()

    def refresh(self) -> None:
        for weight, bias, layer in zip(self.weights[::2], self.weights[1::2], self.laid_out, strict=True):
            _transpose(weight, bias, layer)


# By each network's first weight: where its weights were, and arrays that share their memory.
_known = WeakIdKeyDictionary()


def layers_of(tensors: Sequence[Tensor]) -> Layers:
    """Valid until the weights change. The arrays are kept, since making them costs as much as a small network."""
    places = [(tensor.data_ptr(), tensor.shape, tensor.is_contiguous()) for tensor in tensors]
    layers: Layers
    before, layers = _known.get(tensors[0], (None, None))  # type: ignore[no-untyped-call]
    if before == places:
        layers.refresh()
        return layers
    layers = Layers(tensors)
    if all(is_contiguous for *_, is_contiguous in places):
        _known[tensors[0]] = places, layers
    return layers


def parts_of_rows(n_rows: int, layers: Layers) -> Parts:
    """Parts for threads to take. There are 1, 2, 4 or 8, so that they divide evenly."""
    most = min(max(n_rows * layers.size // SMALLEST_PART, 1), MOST_PARTS)
    return Parts(n_rows, max(-(-n_rows // (1 << most.bit_length() - 1)), 1))


@kernel
def add_layer_gradient(gradient: Floats, at: np.int64, d_outputs: Floats, inputs: Floats) -> np.int64:
    """Add to a weight's and then a bias's gradient, which start `at`. Returns where the next layer's starts."""
    n_outputs, n_inputs = d_outputs.shape[1], inputs.shape[1]
    add_product(carved(gradient, at, n_outputs, n_inputs), transposed(d_outputs), inputs)
    add_rows(carved(gradient, at + n_outputs * n_inputs, 1, n_outputs), d_outputs)
    return np.int64(at + n_outputs * (n_inputs + 1))


@kernel
def relu_backward(d_outputs: Floats, outputs: Floats) -> None:
    for i in range(len(d_outputs)):
        for j in range(0, d_outputs.shape[1], LANES):
            store(d_outputs, i, j, if_positive(load(outputs, i, j), load(d_outputs, i, j), 0.0))


class Gradients:
    """Each part of the work fills a row of its own, so their sum doesn't depend on which thread took which."""

    def __init__(self, layers: Layers, n_parts: int) -> None:
        self._weights = layers.weights
        self.of_part = aligned(n_parts, -(-layers.size // LANES) * LANES)

    def summed(self) -> list[Tensor]:
        total, *others = self.of_part
        for other in others:
            np.add(total, other, out=total)
        gradients = []
        for weight in self._weights:
            gradients.append(torch.from_numpy(total[: weight.size].reshape(weight.shape)))
            total = total[weight.size :]
        return gradients
