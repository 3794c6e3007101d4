"""Between torch's autograd and the kernels."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from emix_cli.base.errors import UsageError


def arrays_of(*tensors: Tensor) -> Any:
    return tuple(tensor.contiguous().numpy(force=True) for tensor in tensors)


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """In this thread, numbers under 1e-38 count as zero. Unused weights' averages decay to them, and they are slow."""
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


def refuse_second_derivative(of_what: str, remedy: str) -> None:
    """For a backward pass. Autograd can't see into a kernel, and would take its share of such a gradient for zero."""
    if torch.is_grad_enabled():
        raise UsageError(f"create_graph=True can't pass through the fused {of_what}; {remedy}")
