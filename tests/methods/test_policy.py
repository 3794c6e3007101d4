import numpy as np
import pytest
import torch

from emix_cli.experience.batch import pack
from emix_cli.experience.collector import collect
from emix_cli.methods.policy import ExploringPolicy, Policy
from tests.support import CPU, learner_of, spec_of


@pytest.mark.parametrize("samples_actions", [False, True])
def test_a_million_draws_over_extreme_values_are_all_legal(samples_actions):
    random = np.random.default_rng(0)
    extremes = np.array([-np.inf, np.inf, np.nan, -3.4e38, 3.4e38, 0, 1], np.float32)
    outputs = random.choice(extremes, (1_000_000, 5))
    avail = random.random(outputs.shape) < 0.3
    avail[np.arange(len(avail)), random.integers(5, size=len(avail))] = True
    policy = ExploringPolicy(learner_of("qmix").agent, samples_actions, random)
    policy.epsilon = 0.5
    assert avail[np.arange(len(avail)), policy.choose(outputs, avail)].all()


@pytest.mark.parametrize(("samples_actions", "expected"), [(False, [0.1, 0, 0.8, 0.1]), (True, [0.24, 0, 0.52, 0.24])])
def test_exploration_frequencies(samples_actions, expected):
    policy = ExploringPolicy(learner_of("qmix").agent, samples_actions, np.random.default_rng(0))
    policy.epsilon = 0.3
    outputs = np.tile(np.log([1, 9, 3, 1], dtype=np.float32), (100_000, 1))
    choices = policy.choose(outputs, np.tile([True, False, True, True], (100_000, 1)))
    assert np.bincount(choices) / len(choices) == pytest.approx(expected, abs=0.006)


def test_acting_step_by_step_equals_the_unrolled_sequence():
    env = spec_of().task.open(5)
    agent, seen = learner_of("qmix", env.shapes).agent, []

    class Watched(ExploringPolicy):
        def choose(self, outputs, avail):
            seen.append(outputs.copy())
            return super().choose(outputs, avail)

    episodes = [episode for episode, _ in collect(env, Watched(agent, False, np.random.default_rng(0)), range(5), True)]
    batch = pack(episodes, True, CPU)
    unrolled = agent(batch.inputs, batch.rows_at_time).detach()
    time = batch.cell[batch.slot // 3] % batch.n_times
    in_acting_order = unrolled[torch.argsort(time * batch.actions.numel() + batch.slot)]
    np.testing.assert_allclose(np.concatenate(seen), in_acting_order, atol=1e-5)


def test_a_policy_forgets_between_episodes():
    env = spec_of().task.open(2)
    policy = Policy(learner_of("qmix", env.shapes).agent)
    first, again = (collect(env, policy, [7, 8], True)[0][0] for _ in range(2))
    np.testing.assert_array_equal(first.actions, again.actions)
