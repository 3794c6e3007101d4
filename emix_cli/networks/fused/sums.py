"""Decaying sums along the steps of a batch, in one compiled call."""

import torch
from torch import Tensor

from emix_cli.compiled import entry_point
from emix_cli.networks.fused.matrices import Floats


@entry_point()
def _add_later_terms(sums: Floats, decay: Floats) -> None:
    for step in range(len(sums) - 2, -1, -1):
        for column in range(sums.shape[1]):
            sums[step, column] += decay[step] * sums[step + 1, column]


def fused_decaying_sums(terms: Tensor, decay: Tensor) -> Tensor:
    """With no gradient."""
    sums = terms.clone(memory_format=torch.contiguous_format)
    _add_later_terms(sums.numpy().reshape(len(sums), -1), decay.contiguous().numpy())
    return sums
