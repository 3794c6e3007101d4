import numpy as np
import pytest
import torch

from emix_cli.experience.batch import pack
from emix_cli.methods.targets import lambda_returns
from tests.methods.hand_case import hand_batch, hand_learner
from tests.support import CPU, learner_of, random_episodes, unsettle


def errors(learner, batch):
    return learner.td_errors(batch, learner.agent_values(batch), batch.reward.unsqueeze(1)).flatten().tolist()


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
    returns = lambda_returns(batch, batch.reward.unsqueeze(1), torch.tensor([[4.0], [10.0]]), 0.5, 0.25)
    assert returns.flatten().tolist() == expected


def test_an_episodes_errors_do_not_depend_on_its_neighbours_in_the_batch():
    learner, episodes = unsettle(learner_of("qmix")), random_episodes(5)
    alone = [error for episode in episodes for error in errors(learner, pack([episode], True, CPU))]
    assert errors(learner, pack(episodes, True, CPU)) == pytest.approx(alone, abs=1e-5)
