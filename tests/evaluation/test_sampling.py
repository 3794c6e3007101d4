"""Runs whose evaluations draw their actions from the policy."""

from contextlib import closing

import numpy as np
import pytest
import torch

import emix_cli
from emix_cli.evaluation.filming import Selection, film_each
from emix_cli.evaluation.player import open_player
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.play.living import Living
from emix_cli.play.policy import Policy
from emix_cli.storage.checkpoint import load_checkpoint
from tests.support import CPU, TINY, learner_of, spec_of, train


def test_draws_follow_the_softmax_of_the_available_actions():
    rows, policy = 6000, Policy(learner_of("mappo").agent, sampled=True)
    policy.begin(rows // 3, range(rows // 3))
    envs, agents = np.divmod(np.arange(rows), 3)
    living = Living(envs, agents, None, None, None, np.tile([True, True, False, True, False], (rows, 1)))
    chosen = policy.choose(torch.tensor([1.0, 3, 500, 6, 1]).log().repeat(rows, 1), living)
    assert np.bincount(chosen) / rows == pytest.approx([0.1, 0.3, 0, 0.6], abs=0.02) and 2 not in chosen


def test_a_seed_gives_the_same_sampled_episodes_in_every_command_and_batch():
    spec = spec_of(**TINY, algo="mappo", sampled_evaluation=True, epochs=1)
    folder = train(spec, "run")
    checkpoint, episodes = load_checkpoint(folder.latest), emix_cli.evaluate("run", 5, 7, "cpu").episodes
    returns = pytest.approx([episode.total_reward for episode in episodes])
    with open_player(checkpoint, spec.task, 2, CPU) as player:
        assert player.evaluate(range(5), 7).episodes == episodes
        player.policy.sampled = False
        assert player.evaluate(range(5), 7).episodes != episodes
    assert emix_cli.evaluate("run", 5, 7, "cpu", obs_noise=1e-9).episodes == episodes
    [takes] = film_each([checkpoint], spec.task, Selection(range(5), 7), False, lambda take: take)
    assert [take.shots[-1].total_reward for take in takes] == returns

    policy, seeds, totals = emix_cli.load_policy("run"), episode_seeds(7, Purpose.EVALUATION, 0, 5), np.zeros(5)
    with closing(emix_cli.make_env(spec, 5)) as env:
        policy.begin(5, seeds)
        timestep = env.reset(seeds)
        while not timestep.over.all():
            timestep = env.step(policy.act(timestep))
            totals += timestep.reward
    assert totals.tolist() == returns
