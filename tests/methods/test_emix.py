from math import log

import pytest
import torch
from torch import nn

from emix_cli.experience.batch import Batch
from emix_cli.methods.energy import deviation_across_features, deviation_over_history, free_energy
from tests.methods.hand_case import ScaledSum, Table, hand_batch, hand_learner
from tests.support import CPU, learner_of, random_episodes


def hand_emix():
    """F is log 4, then log 2. F' is log 8, then log 16 unless the episode ends. The smaller target mixer halves."""
    learner = hand_learner("emix", beta=0.5)
    learner.target_mixers.append(ScaledSum(0.5))
    learner.surprise_mixers = nn.ModuleList([Table([[log(1), log(3)], [0, 0]])])
    learner.target_surprise_mixers = nn.ModuleList([Table([[log(3), log(5)], [log(8), log(8)]])])
    return learner


def test_loss_by_hand():
    learner = hand_emix()
    first = 1 + 0.5 * 2 + 0.5 * log(8) - 3 - 0.5 * log(4)
    last = 2 + 0 + 0 - 4 - 0.5 * log(2)
    loss = learner.loss(hand_batch(terminal=True))
    figures = learner.take_metrics()
    assert loss.item() == pytest.approx((first**2 + last**2) / 2)
    assert figures["surprise_ratio"].item() == pytest.approx(log(8) - log(4))
    assert figures["free_energy"].item() == pytest.approx(log(4))
    loss.backward()
    # Each V gets -beta x error x its softmax share, and the targets get nothing.
    expected = [-0.5 * first * 0.25, -0.5 * first * 0.75, -0.5 * last * 0.5, -0.5 * last * 0.5]
    assert learner.surprise_mixers[0].values.grad.flatten().tolist() == pytest.approx(expected)
    assert learner.target_surprise_mixers[0].values.grad is None


def test_the_next_energy_is_bootstrapped_undiscounted_at_a_time_limit():
    first = 1 + 0.5 * 2 + 0.5 * log(8) - 3 - 0.5 * log(4)
    last = 2 + 0.5 * 5 + 0.5 * log(16) - 4 - 0.5 * log(2)
    assert hand_emix().loss(hand_batch(terminal=False)).item() == pytest.approx((first**2 + last**2) / 2)


def test_surprise_mixers_see_detached_taken_values_and_the_targets_greedy_ones():
    learner = hand_emix()
    learner.loss(hand_batch())
    online, target = learner.surprise_mixers[0].asked[0][1], learner.target_surprise_mixers[0].asked[0][1]
    assert online.tolist() == [[1, 2], [3, 1]] and not online.requires_grad
    assert target.tolist() == [[3, 1], [4, 6]]


def test_the_operator_sums_over_agents_not_time():
    surprise = torch.tensor([[1.0, 2.0, 5.0], [1.0, 1.0, 1.0]]).log()
    assert free_energy(surprise).exp().tolist() == pytest.approx([8, 3])


def test_the_operator_never_expands_and_keeps_a_constant_shift():
    first, second = torch.randn((2, 1000, 5), generator=torch.Generator().manual_seed(0), dtype=torch.float64) * 30
    assert ((free_energy(first) - free_energy(second)).abs() <= (first - second).abs().amax(1) + 1e-12).all()
    torch.testing.assert_close(free_energy(first + 1000), free_energy(first) + 1000)


def test_deviations_by_hand():
    batch = hand_batch()
    assert deviation_across_features(batch.obs).flatten().tolist() == pytest.approx([1, 0, 2, 1])
    assert deviation_across_features(batch.next_obs).flatten().tolist() == pytest.approx([2, 1, 3, 0.5])
    history = torch.tensor([[[0, 0], [0, 0]], [[0, 1], [1, 0]], [[0, (8 / 3) ** 0.5], [(2 / 3) ** 0.5, 0]]])
    torch.testing.assert_close(
        deviation_over_history(batch.obs, batch.next_obs, batch.first), (history[:2], history[1:])
    )


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_with_beta_zero_and_one_target_mixer_it_is_qmix_bit_for_bit(preset):
    shared = {"preset": preset, "target_every": 3, "grad_clip": 0.5}
    emix, qmix = learner_of("emix", beta=0, target_mixers=1, **shared), learner_of("qmix", **shared)
    for seed in range(10):
        batch = Batch(random_episodes(seed=seed), qmix.settings.skip_dead_agents, CPU)
        assert emix.learn(batch, seed)["loss"] == qmix.learn(batch, seed)["loss"]
    for name, weight in qmix.state_dict().items():
        assert torch.equal(weight, emix.state_dict()[name]), name


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_with_beta_zero_skipping_the_surprise_mixer_changes_no_weight(preset):
    quick, whole = (learner_of("emix", beta=0, preset=preset, target_every=3, grad_clip=0.5) for _ in range(2))
    whole.loss = whole.loss_with_energy
    for seed in range(10):
        batch = Batch(random_episodes(seed=seed), quick.settings.skip_dead_agents, CPU)
        assert whole.learn(batch, seed).keys() - quick.learn(batch, seed).keys() == {"free_energy", "surprise_ratio"}
    for name, weight in whole.state_dict().items():
        assert torch.equal(weight, quick.state_dict()[name]), name


def test_target_mixers_are_refreshed_in_turn():
    learner, batch = learner_of("emix", target_every=1), Batch(random_episodes(), True, CPU)
    history = []
    for _ in range(4):
        learner.learn(batch, 0)
        history.append(learner.mixer.state_value.bias.item())
        if len(history) > 1:
            assert {mixer.state_value.bias.item() for mixer in learner.target_mixers} == set(history[-2:])
    assert len(set(history)) == 4
