"""All of the GPU's path that a CPU can run: padded batches, and graphs with a tape in CUDA's place."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from emix_cli import Qmix, Vdn
from emix_cli.experience.batch import Batch
from emix_cli.experience.padding import PaddedBatch, padded_moments
from emix_cli.methods.graphs import Graphs
from emix_cli.training.trainer import Trainer
from tests.methods.plugins import Busy, Unseeded
from tests.methods.tape import capture_on_tape
from tests.support import CPU, EXAMPLES, Q_METHODS, QUICK, SHAPES, learner_of, random_episode, unsettle, without_kernels

LONGER = replace(SHAPES, episode_limit=22)
CASES = [
    *((algo, {}) for algo in Q_METHODS),
    *((algo, {"preset": "paper"}) for algo in ("emix", "iql")),
    ("emix", {"sigma": "history", "optimiser": "adam"}),
    ("qmix", {"share_parameters": False, "previous_action": False, "standardise_rewards": True}),
    ("attention_mixer:AttentionQmix", {}),
    ("intrinsic_reward:CuriousQmix", {}),
    ("lstm_agent:LstmQmix", {}),
]


@pytest.fixture(autouse=True)
def plain_torch(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    with without_kernels(), torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        yield


def batch_for(learner, number):
    """Of one shape when padded, and from the fifth on of another."""
    random = np.random.default_rng(number)
    episodes = [random_episode(random, LONGER, steps) for steps in (3 + number, 1, 13 if number < 4 else 22)]
    return Batch(episodes, learner.replay(learner.settings).skip_dead_agents, CPU)


def pair(algo, **settings):
    eager, graphed = (unsettle(learner_of(algo, LONGER, target_every=3, steps=8, **settings)) for _ in range(2))
    graphs = Graphs(graphed, capture_on_tape)
    graphed.graphed_step = graphs.update
    return eager, graphed, graphs


@pytest.mark.parametrize(("algo", "settings"), CASES)
def test_a_padded_batch_gives_the_plain_loss_and_gradient(algo, settings):
    results = []
    for pad in PaddedBatch, lambda batch: batch:
        learner = unsettle(learner_of(algo, LONGER, **settings))
        learner.gradient_step(pad(batch_for(learner, 0)))
        results.append((learner.take_metrics(), [weight.grad for weight in learner.optimiser.parameters]))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("algo", "settings"), CASES)
def test_replayed_updates_read_nothing_back_and_keep_up_with_eager_ones(algo, settings):
    eager, graphed, graphs = pair(algo, **settings)
    for number in range(8):
        figures = [learner.learn(batch_for(learner, number), number) for learner in (eager, graphed)]
        torch.testing.assert_close(*figures, rtol=2e-3, atol=1e-4)
    # The first update shows which numbers move. Then each of the two shapes is captured once, and checked once.
    assert (graphs.failure, graphs.replays) == (None, 3)
    ours, theirs = (torch.cat([w.flatten() for w in each.state_dict().values()]) for each in (graphed, eager))
    assert torch.dist(ours, theirs) < 1e-3 * theirs.norm()


def test_shapes_are_few_and_padding_is_under_half():
    sizes = [padded_moments(moments) for moments in range(1, 402)]
    assert sorted(set(sizes)) == [16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512]
    assert all(moments <= size < max(1.5 * moments, 17) for moments, size in enumerate(sizes, 1))


class PlainMean(Vdn):
    def loss(self, batch):
        return super().loss(batch) + self.agent.unroll(batch).now.square().mean()


class ReadsBack(Vdn):
    def loss(self, batch):
        return super().loss(batch) / (1 + batch.reward.abs().max().item())


class Annealed(Qmix):
    def loss(self, batch):
        return self.td_loss(batch, batch.reward + 1 / (1 + self.step))


@pytest.mark.parametrize(
    ("method", "reason"),
    [(PlainMean, "batch.mean()"), (ReadsBack, "reads a value back"), (Annealed, "number that changes")],
)
def test_a_loss_that_a_graph_cant_hold_trains_as_if_there_were_no_graphs(method, reason):
    eager, graphed, graphs = pair(method)
    for number in 0, 1, 2, 3, 0:
        figures = [learner.learn(batch_for(learner, number), number) for learner in (eager, graphed)]
        torch.testing.assert_close(*figures, rtol=0, atol=0)
    assert reason in graphs.failure and graphs.replays == 0
    torch.testing.assert_close(graphed.state_dict(), eager.state_dict(), rtol=0, atol=0)


def test_a_draw_on_the_host_is_never_frozen_into_a_graph(monkeypatch):
    monkeypatch.setattr("random.random", iter(np.linspace(0, 1, 20).tolist()).__next__)
    _, graphed, graphs = pair(Unseeded)
    for _ in range(5):
        graphed.learn(batch_for(graphed, 0), 0)
    assert graphs.failure and graphs.replays == 0


def test_a_method_with_an_optimiser_of_its_own_is_left_as_eager_updates_leave_it():
    eager, graphed, graphs = pair(Busy)
    for learner in eager, graphed:
        torch.manual_seed(0)
        for number in range(4):
            batch = batch_for(learner, number)
            batch.recorded = {"was_greedy": torch.ones(1)}
            learner.learn(batch, number)
    assert "optimiser of its own" in graphs.failure
    torch.testing.assert_close(graphed.state_dict(), eager.state_dict(), rtol=0, atol=0)


def test_training_says_once_that_it_has_no_graph(emix, monkeypatch):
    start = Trainer.__init__

    def start_with_tape(trainer, *arguments):
        start(trainer, *arguments)
        trainer.graphs = Graphs(trainer.learner, capture_on_tape)
        trainer.learner.graphed_step = trainer.graphs.update

    monkeypatch.setattr(Trainer, "__init__", start_with_tape)
    result = emix("train", "--map", "3m", "--algo", f"{__name__}:ReadsBack", *QUICK)
    assert (result.status, result.err.count("trains without a CUDA graph")) == (0, 1)


SWITCHES = {"bonus": 0.0}


def on_a_submodule(method, is_on):
    method.mixer.bonus = float(is_on)


def in_a_dict(method, is_on):
    method.stages = {"bonus": [np.float64(is_on)]}


def in_a_new_buffer(method, is_on):
    if is_on and not method.buffer:
        method.buffer = torch.ones(())


def on_the_class(method, is_on):
    Staged.shared = float(is_on)


def in_a_global(method, is_on):
    SWITCHES["bonus"] = float(is_on)


def by_freezing(method, is_on):
    method.agent.fc1.requires_grad_(not is_on)


def by_a_hook(method, is_on):
    if is_on and not method.mixer._forward_hooks:
        method.mixer.register_forward_hook(lambda _, __, value: value + 1)


class Staged(Vdn):
    """Something changes its loss from step 6 on, long after its graph has passed a check."""

    switch, shared = None, 0.0

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.mixer.bonus, self.stages = 0.0, {"bonus": [np.float64(0)]}
        self.register_buffer("buffer", torch.zeros(()))

    def update(self, batch):
        type(self).switch(self, self.step >= 6)
        super().update(batch)

    def loss(self, batch):
        bonus = self.mixer.bonus + self.stages["bonus"][0] + self.shared + SWITCHES["bonus"]
        return self.td_loss(batch, batch.reward + bonus + self.buffer)


@pytest.mark.parametrize(
    "switch", [on_a_submodule, in_a_dict, in_a_new_buffer, on_the_class, in_a_global, by_freezing, by_a_hook]
)
def test_a_graph_never_changes_a_result(monkeypatch, switch):
    monkeypatch.setattr(Staged, "switch", staticmethod(switch))
    monkeypatch.setattr(Staged, "shared", 0.0)
    monkeypatch.setitem(SWITCHES, "bonus", 0.0)
    eager, graphed, graphs = pair(Staged)
    for step in range(9):
        figures = [learner.learn(batch_for(learner, 0), step) for learner in (eager, graphed)]
        torch.testing.assert_close(*figures, rtol=2e-3, atol=1e-4)
    assert graphs.replays
