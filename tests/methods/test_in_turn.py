"""HAPPO, whose agents learn in turn, and MAT, whose agents choose in turn."""

import copy

import pytest
import torch
from torch import nn

import emix_cli
from emix_cli import log_policy, of_actions
from emix_cli.experience.batch import Batch
from emix_cli.training.trainer import Trainer
from tests.support import CPU, TINY, spec_of, unsettle


class Follower(emix_cli.SequentialAgent):
    """Each seat sees its mask and the choice of the seat before it."""

    shift = 1

    def __init__(self, shapes, hidden_size):
        super().__init__(shapes)
        self.rnn, self.head = nn.GRU(shapes.input_size, 16), nn.Linear(16 + 2 * shapes.n_actions, shapes.n_actions)

    def forward(self, inputs, alive, memory):
        return memory(self.rnn, inputs)

    def score(self, codes, avail, actions):
        before = nn.functional.one_hot(actions, self.shapes.n_actions).roll(self.shift, 1)
        return self.head(torch.cat([codes, avail, before * (torch.arange(actions.shape[1]) > 0)[:, None]], 2))


class Peeker(Follower):
    shift = 0


def played(**settings):
    spec = spec_of(**TINY | {"hidden_size": 16} | settings)
    trainer = Trainer(spec, spec.task.open(4), CPU)
    unsettle(trainer.learner)
    return trainer.learner, Batch([episode for episode, _ in trainer._kept_of(trainer.play())], True, CPU)


def test_the_check_holds_choosing_and_scoring_equal():
    emix_cli.check_method("mappo", agent=Follower, steps=400, epochs=1)
    with pytest.raises(emix_cli.EmixError, match="It acts as it learns"):
        emix_cli.check_method("mappo", agent=Peeker, steps=400, epochs=1)


@pytest.mark.parametrize("others", [{}, {"teammates": "random", "attack": "random"}])
def test_mat_scores_in_parallel_what_it_chose_in_turn(others):
    mat, batch = played(algo="mat", map="2s3z", **others)
    codes, actions = mat.agent.encode(batch).now, batch.actions * batch.alive
    for outputs in mat.agent.score(codes, batch.avail, actions), mat.agent.unroll(batch).now:
        chances = of_actions(log_policy(outputs, batch.avail), actions)
        torch.testing.assert_close(chances, batch.recorded["log_probability"], atol=1e-4, rtol=1e-4)
    changed = mat.agent.score(codes, batch.avail, actions.index_fill(1, torch.tensor([2]), 3))
    assert (changed != mat.agent.score(codes, batch.avail, actions)).any(2).any(0).tolist() == [False] * 3 + [True] * 2


def test_each_of_happos_agents_learns_from_the_ratios_of_those_before_it(monkeypatch):
    happo, batch = played(algo="happo", epochs=2, learning_rate=0.01)
    before, update_seat, calls = copy.deepcopy(happo.agent), happo.update_seat, []

    def watched(batch, seat, advantage, counted):
        calls.append((seat, advantage))
        ratio = update_seat(batch, seat, advantage, counted)
        moved = [not torch.equal(*(team.network_of(n).fc1.weight for team in (before, happo.agent))) for n in range(3)]
        assert moved == [n in dict(calls) for n in range(3)]
        return ratio

    advantage = copy.deepcopy(happo).assess(batch).advantage
    monkeypatch.setattr(happo, "update_seat", watched)
    happo.learn(batch, 0)
    new, old = (
        of_actions(log_policy(team.unroll(batch).now, batch.avail), batch.actions) for team in (happo.agent, before)
    )
    factor = torch.ones(len(batch))
    for seat, given in calls:
        torch.testing.assert_close(given, factor * advantage[:, seat], atol=1e-4, rtol=1e-4)
        factor = factor * (new - old).exp()[:, seat]
    assert sorted(dict(calls)) == [0, 1, 2] and (factor - 1).abs().max() > 0.01


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--agent", "transformer"], "Emix learns values"), (["--algo", "mat", "--agent", "gru"], "chooses in turn")],
)
def test_a_method_and_an_agent_that_do_not_fit_are_refused(refused, flags, cause):
    assert cause in refused("train", "--map", "3m", *flags)
