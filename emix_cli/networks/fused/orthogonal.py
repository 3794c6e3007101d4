"""Muon's Newton-Schulz iteration, in one compiled call for each matrix."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from emix_cli.compiled import clear, entry_point
from emix_cli.networks.fused.layers import SMALLEST_PART, aligned
from emix_cli.networks.fused.matrices import Floats, rows, transposed, zeros
from emix_cli.networks.fused.products import add_product
from emix_cli.threads import Work

# Each step takes a singular value s to A s + B s^3 + C s^5 (Jordan et al., 2024).
STEPS, A, B, C = 5, 3.4445, -4.7750, 2.0315
LEAST_NORM = 1e-7


@entry_point(allocates=True)
def _orthogonalise(matrix: Floats, result: Floats) -> None:
    """The steps work on the Gram matrix of the shorter side, and reach the matrix itself only once."""
    is_tall, size = len(matrix) >= matrix.shape[1], min(matrix.shape[0], matrix.shape[1])
    tall = rows(matrix, 0, len(matrix)) if is_tall else zeros(matrix.shape[1], size)
    for i in range(0 if is_tall else len(tall)):
        for j in range(size):
            tall[i, j] = matrix[j, i]
    gram, factor, whole, spare = zeros(size, size), zeros(size, size), zeros(size, size), zeros(size, size)
    add_product(gram, transposed(tall), tall)
    squares = 0.0
    for i in range(size):
        squares += gram[i, i]
    scale = 1 / max(math.sqrt(squares), LEAST_NORM)
    for i in range(size):
        whole[i, i] = scale
        for j in range(size):
            gram[i, j] *= scale * scale
    for step in range(STEPS):
        clear(factor)
        add_product(factor, gram, gram)
        for i in range(size):
            for j in range(size):
                factor[i, j] = np.float32(B) * gram[i, j] + np.float32(C) * factor[i, j]
            factor[i, i] += A
        clear(spare)
        add_product(spare, whole, factor)
        whole, spare = spare, whole
        if step < STEPS - 1:
            clear(spare)
            add_product(spare, factor, gram)
            clear(gram)
            add_product(gram, spare, factor)
    clear(result)
    if is_tall:
        add_product(result, matrix, whole)
    else:
        add_product(result, transposed(whole), matrix)


def fused_orthogonalise(matrices: Sequence[Tensor]) -> list[Tensor]:
    pairs = [(matrix.contiguous().numpy(), aligned(*matrix.shape)) for matrix in matrices]
    costs = [4 * STEPS * min(matrix.shape) ** 3 + 2 * matrix.size * min(matrix.shape) for matrix, _ in pairs]
    dearest_first = sorted(range(len(pairs)), key=lambda number: -costs[number])
    most_helpers = min(sum(costs) // SMALLEST_PART, len(pairs)) - 1
    Work(lambda number: _orthogonalise(*pairs[number]), dearest_first, most_helpers).finish()
    return [torch.from_numpy(result) for _, result in pairs]
