"""All of the GPU's path that a CPU can run: padded batches, and graphs with a tape in CUDA's place."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from emix_cli import EmixError, Qmix, Vdn, check_method
from emix_cli.checks.capture import capture_on_tape
from emix_cli.experience.batch import Batch
from emix_cli.experience.padding import PaddedBatch, padded_moments
from emix_cli.learner.declarations import is_capturable
from emix_cli.learner.graphs import Graphs
from emix_cli.learner.registry import BUILT_IN, load_method
from emix_cli.networks.operations import plain_torch
from emix_cli.training.trainer import Trainer
from tests.support import CPU, EXAMPLES, Q_METHODS, QUICK, SHAPES, learner_of, random_episode, unsettle

LONGER = replace(SHAPES, episode_limit=22)
CASES = [
    *((algo, {}) for algo in Q_METHODS),
    *((algo, {"preset": "paper"}) for algo in ("emix", "iql")),
    *((algo, {}) for algo in ("cql", "icq")),
    ("emix", {"sigma": "history", "optimiser": "adam"}),
    ("qmix", {"share_parameters": False, "previous_action": False, "standardise_rewards": True}),
    ("attention_mixer:AttentionQmix", {}),
    ("intrinsic_reward:CuriousQmix", {}),
    ("lstm_agent:LstmQmix", {}),
]


@pytest.fixture(autouse=True)
def no_kernels(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    with plain_torch():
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
    # Each of the two shapes is captured once, and checked once.
    assert (graphs.failure, graphs.replays) == (None, 4)
    ours, theirs = (torch.cat([w.flatten() for w in each.state_dict().values()]) for each in (graphed, eager))
    assert torch.dist(ours, theirs) < 1e-3 * theirs.norm()


def test_shapes_are_few_and_padding_is_under_half():
    sizes = [padded_moments(moments) for moments in range(1, 402)]
    assert sorted(set(sizes)) == [16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512]
    assert all(moments <= size < max(1.5 * moments, 17) for moments, size in enumerate(sizes, 1))


class PlainMean(Vdn):
    capturable = True

    def loss(self, batch):
        return super().loss(batch) + self.agent.unroll(batch).now.square().mean()


class ReadsBack(Vdn):
    capturable = True

    def loss(self, batch):
        return super().loss(batch) / (1 + batch.reward.abs().max().item())


class Annealed(Qmix):
    capturable = True

    def loss(self, batch):
        return self.td_loss(batch, batch.reward + 1 / (1 + self.step))


@pytest.mark.parametrize(
    ("method", "reason"),
    [(PlainMean, ".mean()"), (ReadsBack, "reads a value back"), (Annealed, "Python schedule")],
)
def test_a_loss_that_a_graph_cant_hold_trains_as_if_there_were_no_graphs(method, reason):
    eager, graphed, graphs = pair(method)
    for number in 0, 1, 2, 3, 0:
        figures = [learner.learn(batch_for(learner, number), number) for learner in (eager, graphed)]
        torch.testing.assert_close(*figures, rtol=0, atol=0)
    assert reason in graphs.failure and graphs.replays == 0
    torch.testing.assert_close(graphed.state_dict(), eager.state_dict(), rtol=0, atol=0)


class Counts(Vdn):
    capturable, calls = True, 0

    def loss(self, batch):
        self.calls += 1
        return super().loss(batch)


class DrawsOnTheHost(Vdn):
    capturable = True

    def loss(self, batch):
        return super().loss(batch) * (1 + 1e-6 * random.random())


class AnnealedInABuffer(Qmix):
    capturable = True

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.register_buffer("bonus", torch.zeros(()))

    def update(self, batch):
        self.bonus.fill_(1 / (1 + self.step))
        super().update(batch)

    def loss(self, batch):
        return self.td_loss(batch, batch.reward + self.bonus)


@pytest.mark.parametrize(
    ("method", "fault"),
    [(PlainMean, "differs"), (ReadsBack, "back"), (Annealed, "differs"), (Counts, "calls"), (DrawsOnTheHost, "random")],
)
def test_the_check_finds_a_false_claim(method, fault):
    with pytest.raises(EmixError, match=f"check. Its update can be captured: .*{fault}"):
        check_method(method, steps=400)


def test_a_schedule_in_a_buffer_passes_the_check_and_keeps_its_graph():
    check_method(AnnealedInABuffer, steps=400)
    eager, graphed, graphs = pair(AnnealedInABuffer)
    for step in range(4):
        figures = [learner.learn(batch_for(learner, 0), step) for learner in (eager, graphed)]
        torch.testing.assert_close(*figures, rtol=2e-3, atol=1e-4)
    assert (graphs.failure, graphs.replays) == (None, 2)


def test_a_claim_is_not_inherited_and_covers_no_strangers_agent():
    assert [algo for algo in BUILT_IN if not is_capturable(load_method(algo), {})] == ["coma", "happo"]
    assert not is_capturable(type("Child", (Qmix,), {}), {"algo"}) and not is_capturable(Qmix, {"agent"})
    assert is_capturable(AnnealedInABuffer, {"algo", "agent"})


def test_training_says_once_that_it_has_no_graph(emix, monkeypatch):
    start = Trainer.__init__

    def start_with_tape(trainer, *arguments):
        start(trainer, *arguments)
        trainer.updater.graphs = Graphs(trainer.learner, capture_on_tape)
        trainer.learner.graphed_step = trainer.updater.graphs.update

    monkeypatch.setattr(Trainer, "__init__", start_with_tape)
    result = emix("train", "--map", "3m", "--algo", f"{__name__}:ReadsBack", *QUICK)
    assert (result.status, result.err.count("trains without a CUDA graph")) == (0, 1)
