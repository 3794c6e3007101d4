"""A quick part of the fidelity benchmark, so that no change erodes it unnoticed."""

from statistics import fmean

import numpy as np
import pytest

from tests import real_game
from tests.support import needs_real_game

pytestmark = needs_real_game


def trained_with_a_real_result():
    return {name: p for name, p in real_game.policies().items() if p["trained"] and p["real_win_rate"] is not None}


@pytest.mark.slow
def test_real_policies_win_about_as_often_as_they_do_in_the_game():
    gaps = {}
    for name, real in trained_with_a_real_result().items():
        simulated = real_game.simulate_policy(name, 128 if real["map"] == "5m_vs_6m" else 32)
        gaps.setdefault(real["map"], []).append(abs(simulated.win_rate - real["real_win_rate"]))
    # Looser than the benchmark's figures by the noise of so few episodes.
    assert fmean(gap for group in gaps.values() for gap in group) <= 0.06
    assert max(gaps["2c_vs_64zg"]) <= 0.2 and max(map(fmean, gaps.values())) <= 0.2


@pytest.mark.parametrize("name", ["8m", "2s3z", "3s_vs_5z", "MMM2", "6h_vs_8z"])
def test_random_play_is_close_to_early_training_in_the_game(name):
    real = real_game.reference()["first_10k_steps"]["maps"][name]
    assert real_game.random_play(name, 256) == pytest.approx((real["return"]["mean"], real["length"]["mean"]), rel=0.1)


@pytest.mark.parametrize("name", ["protoss_5_vs_5", "terran_5_vs_5", "zerg_5_vs_5"])
def test_random_play_lasts_as_long_as_early_training_in_smacv2(name):
    groups = real_game.smacv2()["near_random_play"]["scenarios"][name]
    real = next(group["first_10k"] for group in groups if group["variant"] == "standard" and "first_10k" in group)
    assert real_game.random_play(name, 512)[1] == pytest.approx(real["length"]["mean"], rel=0.1)


def test_recorded_3m_actions_lead_to_the_recorded_battle():
    real, simulated = real_game.replay_3m(300, 12)
    agents, enemies = slice(0, 3), slice(3, 6)
    assert real_game.position_errors(real, simulated, enemies)[5] < 0.01
    assert real_game.position_errors(real, simulated, agents).max() < 0.3
    assert real_game.position_errors(real, simulated, enemies).max() < 0.5
    assert np.mean(real_game.first_damage(real, enemies) == real_game.first_damage(simulated, enemies)) > 0.95
    for side in agents, enemies:
        assert simulated[:, 12, side, 0].mean() == pytest.approx(real[:, 12, side, 0].mean(), abs=2.5)
