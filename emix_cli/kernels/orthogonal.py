"""Muon's Newton-Schulz iteration, in one compiled call."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.kernels.compiling import clear
from emix_cli.kernels.matrices import Floats, carved, rows, transposed, zeros
from emix_cli.kernels.parts import Parts, in_parts
from emix_cli.kernels.products import add_product

# Each step takes a singular value s to A s + B s^3 + C s^5 (Jordan et al., 2024).
STEPS, A, B, C = 5, 3.4445, -4.7750, 2.0315
LEAST_NORM = 1e-7


@in_parts
def _orthogonalise(part: int, _: Parts, places: NDArray[np.int64], matrices: Floats, results: Floats) -> None:
    """`places` has each matrix's start, rows and columns.

    The steps work on the Gram matrix of the shorter side, and reach the matrix itself only once.
    """
    start, n_rows, n_columns = places[part, 0], places[part, 1], places[part, 2]
    matrix, result = carved(matrices, start, n_rows, n_columns), carved(results, start, n_rows, n_columns)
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
    if is_tall:
        add_product(result, matrix, whole)
    else:
        add_product(result, transposed(whole), matrix)


def fused_orthogonalise(matrices: Sequence[Tensor]) -> list[Tensor]:
    joined = torch.cat([matrix.reshape(-1) for matrix in matrices]).numpy()
    results, sizes = np.zeros_like(joined), [matrix.numel() for matrix in matrices]
    places = [(end - size, *matrix.shape) for matrix, size, end in zip(matrices, sizes, accumulate(sizes), strict=True)]
    dearest_first = np.array(sorted(places, key=lambda place: (-min(place[1:]), -max(place[1:]))), np.int64)
    _orthogonalise(Parts(len(places), 1), dearest_first, joined, results)
    return [torch.from_numpy(results[at : at + height * width].reshape(height, width)) for at, height, width in places]
