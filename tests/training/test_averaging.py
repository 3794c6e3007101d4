import pytest
import torch

import emix_cli
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.training.trainer import Trainer
from tests.support import CPU, EXAMPLES, TINY, spec_of


def test_the_average_is_scored_and_saved_and_changes_no_training():
    specs = [spec_of(**TINY, agent_averaging=share, updates_per_episode=1) for share in (0.5, 0)]
    averaged, plain = (Trainer(spec, spec.task.open(4), CPU) for spec in specs)
    expected = plain.learner.agent.fc1.weight.detach().clone()
    for _ in range(6):
        before = plain.step
        for trainer in averaged, plain:
            trainer.play_and_learn()
            trainer.test()
        expected.lerp_(plain.learner.agent.fc1.weight.detach(), min((1 - before / plain.step) / 0.5, 1))
    torch.testing.assert_close(averaged.checkpoint().networks["agent.fc1.weight"], expected)
    assert not torch.equal(expected, plain.learner.agent.fc1.weight)
    torch.testing.assert_close(averaged.learner.state_dict(), plain.learner.state_dict(), rtol=0, atol=0)
    plain.start_from(averaged.checkpoint())
    assert plain.test() == averaged.test()


@pytest.mark.parametrize("algo", ["mappo", "lstm_agent:LstmQmix"])
def test_an_averaged_run_resumes_exactly_and_its_checkpoint_plays_alike(algo, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    emix_cli.check_method(algo, agent_averaging=0.3, steps=600, hidden_size=16)


def test_the_average_starts_from_the_weights_of_init(tiny_run):
    spec = emix_cli.make_spec(map="3m", **TINY | {"init": tiny_run.latest, "agent_averaging": 1, "agent_rate_share": 0})
    with pytest.warns(UserWarning, match="the agent learnt nothing"):
        ours = load_checkpoint(emix_cli.train(spec, "run"))
    torch.testing.assert_close(ours.agent_weights, load_checkpoint(tiny_run.latest).agent_weights)
