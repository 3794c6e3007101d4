from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from emix_cli.kernels import threads
from emix_cli.kernels.orthogonal import fused_orthogonalise


@pytest.mark.parametrize("helpers", [0, 1, 3])
def test_callers_on_several_threads_each_get_their_own_result(helpers):
    torch.manual_seed(0)
    jobs = [list(torch.randn(7, 32, 48)) for _ in range(4)]
    alone = [torch.stack(fused_orthogonalise(job)) for job in jobs]
    threads.set_helpers(helpers)
    with ThreadPoolExecutor(len(jobs)) as callers:
        results = list(callers.map(fused_orthogonalise, jobs * 25))
    assert all(torch.equal(torch.stack(ours), true) for ours, true in zip(results, alone * 25, strict=True))
