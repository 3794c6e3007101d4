"""What must hold for each entry in the table of methods."""

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from emix_cli.experience.batch import Batch
from emix_cli.learner.registry import BUILT_IN
from tests.support import CPU, learner_of, random_episodes, refreshing_every, stored

pytestmark = pytest.mark.parametrize("algo", BUILT_IN)


def update(learner, seed, device=CPU):
    episodes = stored(random_episodes(seed=seed), device)
    return learner.learn(Batch(episodes, learner.replay(learner.settings).skip_dead_agents, device), seed)


def test_every_weight_is_trained_or_refreshed(algo):
    learner = learner_of(algo, **refreshing_every(2, algo))
    before = {name: weight.clone() for name, weight in learner.state_dict().items()}
    for seed in range(4):
        update(learner, seed)
    assert [name for name, weight in learner.state_dict().items() if torch.equal(weight, before[name])] == []


def test_the_seed_decides_the_weights_and_torchs_own_stream_is_untouched(algo):
    stream = torch.get_rng_state()
    first, again, other = (parameters_to_vector(learner_of(algo, seed=seed).agent.parameters()) for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert torch.equal(stream, torch.get_rng_state())


@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize("standardise_rewards", [False, True])
def test_an_update_stays_on_its_device_and_never_reads_a_value(algo, preset, standardise_rewards, monkeypatch):
    # A move to a GPU keeps each weight's identity, on which a method's own optimisers rely.
    monkeypatch.setattr(torch.__future__, "_swap_module_params_on_conversion", True)
    # Meta tensors hold no values, so any wait for one raises, as does any mixing with the CPU.
    meta = torch.device("meta")
    learner = learner_of(
        algo, device=meta, preset=preset, standardise_rewards=standardise_rewards, **refreshing_every(1, algo)
    )
    figures = update(learner, 0, meta)
    assert {tensor.device for tensor in [*figures.values(), *learner.state_dict().values()]} == {meta}
