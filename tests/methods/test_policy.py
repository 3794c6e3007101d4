import numpy as np
import pytest
import torch

from emix_cli import Batch, Policy, Turn
from emix_cli.learner.explorer import Explorer
from emix_cli.methods.coma import action_probabilities, epsilon_after_masking
from tests.support import CPU, EXAMPLES, collect, learner_of, random_episodes, spec_of


def turn_of(outputs, avail):
    rows = torch.zeros(len(outputs))
    return Turn(torch.from_numpy(outputs), torch.from_numpy(avail), rows, rows, rows, np.random.default_rng(0))


@pytest.mark.parametrize("choose", [Turn.epsilon_greedy, Turn.sample])
def test_a_million_draws_over_extreme_values_are_all_legal(choose):
    random = np.random.default_rng(0)
    extremes = np.array([-np.inf, np.inf, np.nan, -3.4e38, 3.4e38, 0, 1], np.float32)
    outputs = random.choice(extremes, (1_000_000, 5))
    avail = random.random(outputs.shape) < 0.3
    avail[np.arange(len(avail)), random.integers(5, size=len(avail))] = True
    assert avail[np.arange(len(avail)), choose(turn_of(outputs, avail), 0.5).numpy()].all()


def one_turn_many_times():
    outputs = np.tile(np.log([1, 9, 3, 1], dtype=np.float32), (100_000, 1))
    return turn_of(outputs, np.tile([True, False, True, True], (100_000, 1)))


@pytest.mark.parametrize(
    ("choose", "expected"), [(Turn.epsilon_greedy, [0.1, 0, 0.8, 0.1]), (Turn.sample, [0.24, 0, 0.52, 0.24])]
)
def test_exploration_frequencies(choose, expected):
    assert np.bincount(choose(one_turn_many_times(), 0.3)) / 100_000 == pytest.approx(expected, abs=0.006)


def test_coma_acts_by_the_policy_that_it_learns_when_it_masks_last():
    unmasked = (0.5 * np.array([1, 9, 3, 1]) / 14 + 0.5 / 4) * [1, 0, 1, 1]
    turn, expected = one_turn_many_times(), unmasked / unmasked.sum()
    logits, avail = turn.outputs[0], turn.avail[0]
    assert action_probabilities(logits, avail, epsilon_after_masking(logits, avail, 0.5)) == pytest.approx(expected)
    assert np.bincount(learner_of("coma", preset="paper").explore(turn)) / 100_000 == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("skip_dead_agents", [True, False])
@pytest.mark.parametrize("settings", [{}, {"share_parameters": False}, {"previous_action": False}])
@pytest.mark.parametrize("algo", ["qmix", "lstm_agent:LstmQmix"])
def test_acting_step_by_step_equals_the_unrolled_sequence(monkeypatch, algo, settings, skip_dead_agents):
    monkeypatch.syspath_prepend(EXAMPLES)
    env = spec_of().task.open(5)
    learner = learner_of(algo, env.shapes, **settings)
    learner.record = lambda turn, actions: {"outputs": turn.outputs, "actions": actions, "obs": turn.obs}
    explorer = Explorer(learner, np.random.default_rng(0))
    played = collect(env, explorer, range(5), True)
    batch = Batch([episode for episode, _ in played], skip_dead_agents, CPU)
    unrolled = learner.agent.unroll(batch).now * batch.alive.unsqueeze(2)
    torch.testing.assert_close(batch.recorded, {"outputs": unrolled, "actions": batch.actions, "obs": batch.obs})
    assert not batch.alive.all()


def test_separate_agents_share_no_weight():
    learner, episodes = learner_of("vdn", share_parameters=False), random_episodes()
    learner.agent.unroll(Batch(episodes, True, CPU)).now[:, 1].sum().backward()
    assert [bool(member.fc1.weight.grad.any()) for member in learner.agent.members] == [False, True, False]


def test_a_policy_forgets_between_episodes():
    env = spec_of().task.open(2)
    policy = Policy(learner_of("qmix", env.shapes).agent)
    first, again = (collect(env, policy, [7, 8], True)[0][0] for _ in range(2))
    np.testing.assert_array_equal(first.actions, again.actions)
