import copy

import pytest
import torch

from emix_cli.methods.optimiser import Optimiser
from tests.support import spec_of

TORCHS = {
    "adam": lambda weights: torch.optim.Adam(weights, 0.01),
    "rmsprop": lambda weights: torch.optim.RMSprop(weights, 0.01, alpha=0.99, eps=1e-5),
}


@pytest.mark.parametrize("name", TORCHS)
def test_it_carries_on_from_torchs_optimiser_and_keeps_up_with_it(name):
    torch.manual_seed(0)
    theirs, inputs = torch.nn.Linear(3, 2), 5 * torch.randn(8, 3)
    optimiser = TORCHS[name](theirs.parameters())

    def step():
        optimiser.zero_grad()
        theirs(inputs).square().sum().backward()
        norm = torch.nn.utils.clip_grad_norm_(theirs.parameters(), 10)
        optimiser.step()
        return norm

    step()
    ours = copy.deepcopy(theirs)
    our_optimiser = Optimiser(ours.parameters(), spec_of(optimiser=name).learner, 0.01)
    our_optimiser.load_state_dict(optimiser.state_dict())
    for _ in range(5):
        torch.testing.assert_close(our_optimiser.minimise(ours(inputs).square().sum(), 0), step())
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    torch.testing.assert_close(our_optimiser.state_dict()["state"], optimiser.state_dict()["state"])
