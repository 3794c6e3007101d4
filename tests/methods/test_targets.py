import numpy as np
import pytest
import torch

from emix_cli.experience.batch import Batch
from emix_cli.methods.targets import decaying_sums, lambda_returns, n_step_returns, sums_so_far
from tests.methods.hand_case import hand_batch, hand_learner
from tests.support import CPU, learner_of, random_episodes, unsettle


def errors(learner, batch):
    value, next_value = learner.team_values(*learner.choices(batch))
    return (learner.returns(batch, batch.reward, next_value) - value).tolist()


def test_double_q_at_a_true_end():
    assert errors(hand_learner("qmix"), hand_batch(terminal=True)) == [1 + 0.5 * 4 - 3, 2 - 4]


def test_double_q_at_a_bootstrapped_time_limit():
    assert errors(hand_learner("qmix"), hand_batch(terminal=False)) == [1 + 0.5 * 4 - 3, 2 + 0.5 * 10 - 4]


def test_an_unavailable_action_is_never_the_target():
    avail = np.ones((3, 2, 2), bool)
    avail[1, 0, 0] = False
    learner = hand_learner("qmix")
    expected = [1 + 0.5 * (9 + 1) - 3, 2 - 4]
    assert errors(learner, hand_batch(avail=avail)) == expected
    with torch.no_grad():
        learner.agent.values[2, 0] = learner.target_agent.values[2, 0] = 1e9
    assert errors(learner, hand_batch(avail=avail)) == expected


@pytest.mark.parametrize(("terminal", "expected"), [(True, [2.75, 2]), (False, [3.375, 7])])
def test_lambda_returns_by_hand(terminal, expected):
    batch = hand_batch(terminal)
    returns = lambda_returns(batch.reward, torch.tensor([[4.0], [10.0]]), batch.terminal, batch.last, 0.5, 0.25)
    assert returns.flatten().tolist() == expected


def test_an_episodes_errors_do_not_depend_on_its_neighbours_in_the_batch():
    learner, episodes = unsettle(learner_of("qmix")), random_episodes(5)
    alone = [error for episode in episodes for error in errors(learner, Batch([episode], True, CPU))]
    assert errors(learner, Batch(episodes, True, CPU)) == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize(
    ("n", "expected"), [(1, [6, 12, 19, 8, 36]), (2, [7, 11.5, 19, 8, 36]), (9, [6.75, 11.5, 19, 8, 36])]
)
def test_n_step_returns_by_hand(n, expected):
    """Three episodes: one of three steps that is cut short, a terminal step, and a step that is cut short."""
    reward, next_value = torch.tensor([1.0, 2, 4, 8, 16]), torch.tensor([10.0, 20, 30, 99, 40])
    terminal, last = torch.tensor([0, 0, 0, 1, 0]) > 0, torch.tensor([0, 0, 1, 1, 1]) > 0
    assert n_step_returns(reward, next_value, terminal, last, 0.5, n).tolist() == expected


def test_sums_so_far_start_again_with_each_episode():
    first = torch.tensor([True, False, False, True, False])
    assert sums_so_far(torch.tensor([1.0, 2, 4, 8, 16]), first).tolist() == [1, 3, 7, 8, 24]


@pytest.mark.parametrize("shape", [(1,), (2, 3), (37,), (64, 2, 5)])
def test_decaying_sums(shape):
    terms, decay = torch.randn(shape), 0.9 * (torch.rand(shape[0]) < 0.8)
    expected = terms.clone()
    for step in reversed(range(shape[0] - 1)):
        expected[step] += decay[step] * expected[step + 1]
    torch.testing.assert_close(decaying_sums(terms, decay), expected)
