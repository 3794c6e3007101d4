import copy

import pytest
import torch

from emix_cli.methods.optimiser import MUON_MOMENTUM, MUON_SCALE, Optimiser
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


def test_muon_keeps_up_with_torchs_on_matrices_and_with_adam_on_the_rest():
    torch.manual_seed(0)
    theirs, inputs = torch.nn.Sequential(torch.nn.Linear(40, 64), torch.nn.Linear(64, 2)), torch.randn(256, 40)
    start, ours = copy.deepcopy(theirs), copy.deepcopy(theirs)
    matrix, *rest = theirs.parameters()
    # Torch's rate for this rule is multiplied by 0.2 times the root of the longer side.
    rule = {"momentum": MUON_MOMENTUM, "weight_decay": 0, "adjust_lr_fn": "match_rms_adamw"}
    optimisers = torch.optim.Muon([matrix], 1e-3 * MUON_SCALE / 0.2, **rule), torch.optim.Adam(rest, 1e-3)
    our_optimiser = Optimiser(ours.parameters(), spec_of(optimiser="muon", grad_clip=1e6).learner, 1e-3)
    for _ in range(3):
        theirs.zero_grad()
        for network in theirs, ours:
            loss = (network(inputs) - 1).square().mean() + network[0](inputs).square().mean()
            our_optimiser.minimise(loss, 0) if network is ours else loss.backward()
        for optimiser in optimisers:
            optimiser.step()
    for first, our, their in zip(start.parameters(), ours.parameters(), theirs.parameters(), strict=True):
        # Torch orthogonalises in bfloat16.
        assert torch.dist(our, their) < 0.05 * torch.dist(their, first)
