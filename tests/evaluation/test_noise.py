import json
from pathlib import Path

import numpy as np
import pytest
import torch

import emix_cli
from emix_cli.evaluation.watched_policy import WatchedPolicy
from emix_cli.play.noise import Noise
from tests.support import TINY, spec_of, train


def first_actions(run, count=3000, **noise):
    """Every battle of 3m starts alike for agent 0, with stopping and four moves to choose from."""
    policy = WatchedPolicy(emix_cli.load_policy(run.path).agent, Noise(**noise))
    timestep = spec_of().task.open(count).reset(range(count))
    policy.begin(count, range(count))
    return policy.act(timestep)[:, 0], timestep, policy


@pytest.mark.parametrize("chance", [0.2, 1])
def test_an_agent_takes_any_available_action_with_the_given_chance(tiny_run, chance):
    [greedy] = set(first_actions(tiny_run)[0])
    shares = np.bincount(first_actions(tiny_run, action_noise=chance)[0], minlength=9) / 3000
    expected = chance * np.array([0, *[0.2] * 5, 0, 0, 0]) + (1 - chance) * np.eye(9)[greedy]
    assert shares == pytest.approx(expected, abs=0.025) and not shares[expected == 0].any()


def test_observation_noise_reaches_the_agent_and_not_the_environment(tiny_run, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "emix_cli.networks.fused_agent.FusedGruAgent.step", lambda _, x, h, __: (seen.append(x) or x[:, :9], h)
    )
    clean, noisy = first_actions(tiny_run)[1], first_actions(tiny_run, obs_noise=0.3)[1]
    added = seen[1] - seen[0]
    assert torch.std_mean(added[:, :30]) == pytest.approx((0.3, 0), abs=0.005) and not added[:, 30:].any()
    np.testing.assert_array_equal(clean.obs, noisy.obs)


@pytest.mark.parametrize("task", ["3m", "predator_prey_easy", "particle_world"])
def test_noise_follows_the_seed_whatever_is_played_beside_it(emix, task):
    run = train(spec_of(**TINY | {"steps": 50}, map=task), Path("run"))

    def episodes(*options):
        return json.loads(emix("evaluate", run.path, "--episodes", 5, "--json", *options).out)["episodes"]

    noise = "--action-noise", 0.5, "--obs-noise", 0.1
    assert episodes(*noise) == episodes(*noise, "--envs", 2) != episodes()


@pytest.mark.parametrize(("option", "value"), [("action", 1.5), ("action", "nan"), ("obs", -1), ("obs", "inf")])
def test_a_level_out_of_range_is_refused(refused, tiny_run, option, value):
    assert f"{option}_noise" in refused("evaluate", tiny_run.path, f"--{option}-noise", value)
