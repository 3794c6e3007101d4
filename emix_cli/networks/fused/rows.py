"""Arithmetic on single rows, written so that it vectorises and passes NaN on. The target decides the length."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.compiled import kernel

ZERO, HALF, ONE, SATURATED = np.float32(0), np.float32(0.5), np.float32(1), np.float32(9)
# Lambert's continued fraction for tanh, cut off after seven terms.
P1, P2, P3 = np.float32(5 / 39), np.float32(2 / 715), np.float32(1 / 135135)
Q1, Q2, Q3 = np.float32(6 / 13), np.float32(10 / 429), np.float32(4 / 19305)

Floats = NDArray[np.float32]
Arrays = tuple[Floats, ...]


@kernel
def tanh(x: np.float32) -> np.float32:
    """Within 3e-7: tanh(x / 2) as p / q, then the doubling formula."""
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
def copy(target: Floats, source: Floats) -> None:
    for j in range(len(target)):
        target[j] = source[j]


@kernel
def clear(target: Floats) -> None:
    for j in range(len(target)):
        target[j] = ZERO


@kernel
def rectify(target: Floats) -> None:
    for j in range(len(target)):
        target[j] = ZERO if target[j] < 0 else target[j]


@kernel
def rectify_backward(gradient: Floats, rectified: Floats) -> None:
    for j in range(len(rectified)):
        gradient[j] = gradient[j] if rectified[j] > 0 else ZERO


@kernel
def add_transposed(target: Floats, source: Floats) -> None:
    """`target += source.T`, where both have rows and columns."""
    for i in range(min(target.shape[0], source.shape[1])):
        for j in range(min(target.shape[1], source.shape[0])):
            target[i, j] += source[j, i]
