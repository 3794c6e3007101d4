"""Runs that start from trained weights keep the policy."""

import copy
from pathlib import Path

import pytest
import torch

import emix_cli
from emix_cli import Batch
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.history import read_tests
from emix_cli.training.imitation import imitate
from tests.support import CPU, TINY, learner_of, random_episodes, spec_of, stop_halfway, train


def test_a_run_from_trained_weights_starts_gently_unless_told_otherwise(tiny_run):
    keys, start = ("epsilon_start", "agent_rate_share", "agent_hold_steps"), str(tiny_run.latest)
    for spec, expected in [
        (spec_of(), (1, 1, 0)),
        (spec_of(init=start), (0.03, 0.2, 20_000)),
        (emix_cli.make_spec(tiny_run.spec, init=start), (0.03, 0.2, 133)),
        (spec_of(init=start, epsilon_start=1, agent_rate_share=1), (1, 1, 20_000)),
    ]:
        assert tuple(spec.flat()[key] for key in keys) == expected
    assert spec.origin.varied == ("init", "agent_rate_share", "epsilon_start")
    folder = train(spec_of(init=start, **TINY), Path("run"))
    assert emix_cli.make_spec(folder.spec).learner == spec_of(init=start, **TINY).learner


class WithTorchsOptimiser(emix_cli.Qmix):
    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.adam = torch.optim.Adam([*self.agent.parameters(), *self.mixer.parameters()], 1e-2)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.adam, lambda _: 1)

    def update(self, batch):
        self.loss(batch).backward()
        self.adam.step()
        self.schedule.step()


@pytest.mark.parametrize(("step", "share"), [(99, 0), (100, 0.25)])
@pytest.mark.parametrize(
    "method", [{"optimiser": name} for name in ("muon", "adam", "rmsprop")] + [{"algo": WithTorchsOptimiser}], ids=str
)
def test_the_agent_has_a_learning_rate_of_its_own(step, share, method):
    moves = []
    for settings in {}, {"agent_hold_steps": 100, "agent_rate_share": 0.25}:
        learner = learner_of(**{"algo": "qmix", "target_every": 1} | method | settings)
        before = copy.deepcopy(learner.state_dict())
        learner.learn(Batch(random_episodes(), True, CPU), step)
        moves.append({name: weight - before[name] for name, weight in learner.state_dict().items()})
    expected = {name: move * (share if "agent." in name else 1) for name, move in moves[0].items()}
    torch.testing.assert_close(moves[1], expected, atol=1e-7, rtol=1e-3)


@pytest.mark.parametrize(
    ("algo", "steps"),
    [("emix", 0), ("qmix", 0), *((algo, 20_000) for algo in ("vdn", "iql", "qplex", "mappo", "coma"))],
)
def test_only_a_method_that_reads_the_outputs_otherwise_imitates(tiny_run, algo, steps):
    assert emix_cli.make_spec(map="3m", init=tiny_run.latest, algo=algo).learner.imitation_steps == steps


class Squashed(emix_cli.MlpAgent):
    def forward(self, inputs, memory):
        return 20 * (super().forward(inputs, memory) / 20).tanh() + inputs[:, :1]


@pytest.mark.parametrize(
    ("settings", "least_alike"),
    [({}, 1), ({"share_parameters": False}, 1), ({"agent": Squashed}, 0.9)],
    ids=["shared", "separate", "not linear"],
)
def test_values_become_logits_that_are_sure_of_the_same_choices(settings, least_alike):
    learner = learner_of("mappo", init="start.pt", imitation_steps=8000, **settings)
    batch = Batch(random_episodes(), True, CPU)

    def policy():
        outputs = learner.agent.unroll(batch).now.detach()
        return outputs.masked_fill(~batch.avail, -torch.inf).softmax(2)[batch.alive & (batch.avail.sum(2) > 1)]

    before = policy()
    imitate([(learner, lambda: batch)])
    assert (policy().argmax(1) == before.argmax(1)).float().mean() >= least_alike
    assert before.amax(1).mean() < 0.5 and 0.85 < policy().amax(1).mean() < 0.95


@pytest.mark.parametrize("algo", ["vdn", "mappo"])
def test_a_run_that_imitates_counts_those_steps_and_resumes_exactly(tiny_run, algo):
    spec = emix_cli.make_spec(map="3m", algo=algo, init=tiny_run.latest, **TINY | {"steps": 1500})
    whole, resumed = train(spec, "whole"), emix_cli.resume(stop_halfway(spec, "cut"))
    assert load_checkpoint(resumed).digest == load_checkpoint(whole.path).digest
    assert read_tests(whole)[1]["step"] >= spec.learner.imitation_steps == 500


@pytest.mark.slow
def test_a_policy_survives_the_move_from_qmix_to_vdn_and_to_mappo():
    start = train(spec_of(algo="qmix", steps=90_000, epsilon_steps=20_000), "qmix")
    for algo in "vdn", "mappo":
        settings = {"steps": 45_000, "test_every": 7500, "test_episodes": 512}
        tests = read_tests(train(emix_cli.make_spec(map="3m", algo=algo, init=start.path, **settings), algo))
        assert tests[0]["win_rate"] > 0.5 and min(test["win_rate"] for test in tests) > tests[0]["win_rate"] - 0.1
