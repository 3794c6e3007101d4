import numba
import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence

from emix_cli.networks.recurrence import fused_gru, tanh
from emix_cli.run.hardware import use_threads


def results(run, gru, packed):
    x = packed.data.clone().requires_grad_()
    output = run(x)
    push = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return output, *torch.autograd.grad(output, [x, *gru.parameters()], push)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("size", "sequences", "scale"), [(16, 1, 1), (64, 7, 1), (64, 61, 1), (32, 24, 30)])
def test_outputs_and_gradients_equal_torchs(size, sequences, scale, threads):
    use_threads(threads)
    torch.manual_seed(sequences)
    gru = torch.nn.GRU(size, size)
    lengths = sorted(torch.randint(1, 30, (sequences,)).tolist(), reverse=True)
    packed = pack_sequence([scale * torch.randn(length, size) for length in lengths])
    ours = results(lambda x: fused_gru(gru, x, packed.batch_sizes), gru, packed)
    theirs = results(lambda x: gru(packed._replace(data=x))[0].data, gru, packed)
    for our, their in zip(ours, theirs, strict=True):
        torch.testing.assert_close(our, their, rtol=0, atol=2e-5 * their.abs().max().item())


def test_tanh_is_accurate_and_passes_nan_on():
    x = np.concatenate([np.linspace(-12, 12, 100_001), [-np.inf, np.inf, np.nan]]).astype(np.float32)
    ours = numba.njit(lambda values: [tanh(value) for value in values])(x)
    np.testing.assert_allclose(ours, np.tanh(x.astype(np.float64)), atol=3e-7, rtol=0)
