"""All of a method's state survives a stop, and a checkpoint plays as it trained."""

import collections
import dataclasses
import enum
import os
import pickle
import random
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import emix_cli
from emix_cli import Vdn
from emix_cli.evaluation.scores import evaluate_policy
from emix_cli.play.policy import Policy
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.training.trainer import Trainer
from tests.support import CPU, TINY, learner_of, spec_of, stop_halfway

TALLY = {"updates": 0}


class Phase(enum.Enum):
    EARLY, LATE = 1, 2


@dataclasses.dataclass
class Moments:
    mean: np.ndarray
    count: int = 0


class Hoarder(Vdn):
    """Every kind of thing that it keeps reaches its loss."""

    on_the_class = []

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.visits, self.recent = collections.defaultdict(lambda: 1), collections.deque(maxlen=3)
        self.scale, self.table, self.phase, self.later = np.float64(1), np.zeros(2), Phase.EARLY, None
        self.seen, self.moments = set(), Moments(np.zeros(1))
        self.streams = np.random.default_rng(0), np.random.RandomState(0), random.Random(0), torch.Generator()
        self.log_price, self.loose = torch.zeros((), requires_grad=True), [nn.Linear(1, 1)]
        self.optimisers = [torch.optim.SGD([self.log_price, *self.loose[0].parameters()], 0.1, momentum=0.9)]
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimisers[0], lambda updates: 0.9**updates)
        self.register_buffer("unlisted", torch.zeros(()), persistent=False)
        self.mixer.bonus, self.calls = 0.0, (calls := [])
        self.mixer.register_forward_hook(lambda *_: calls.append(1))

    def loss(self, batch):
        self.visits[len(batch) % 2, "key"] += 1
        self.recent.append(batch.reward.sum())
        self.seen.add(len(batch))
        self.scale, self.table, self.phase = self.scale * 0.99, self.table + 1, Phase.LATE
        self.later = Moments(np.ones(1), self.later.count + 1 if self.later else 0)
        self.moments.mean += 1
        self.unlisted += 1
        self.mixer.bonus += 1
        self.on_the_class.append(1)
        TALLY["updates"] += 1
        self.optimisers[0].zero_grad()
        ((self.log_price - 1).square() + self.loose[0](torch.ones(1)).square().sum()).backward()
        self.optimisers[0].step()
        self.schedule.step()
        draws = [stream.random() for stream in (*self.streams[:3], random, np.random)]
        parts = [
            *(sum(self.visits.values()), sum(self.recent), len(self.seen), self.scale, self.table[0], self.later.count),
            *(self.moments.mean[0], self.unlisted, self.mixer.bonus, len(self.calls), len(self.on_the_class), *draws),
            *(
                TALLY["updates"],
                self.log_price.item(),
                self.loose[0].bias.item(),
                torch.rand((), generator=self.streams[3]),
            ),
        ]
        self.log(**{f"part_{number}": float(part) for number, part in enumerate(parts)})
        return self.td_loss(batch, batch.reward + 0.01 * sum(map(float, parts)))


def as_in_a_new_process():
    Hoarder.on_the_class = []
    TALLY["updates"] = 0


def test_every_kind_of_state_resumes_exactly():
    spec = spec_of(algo=Hoarder, **TINY, updates_per_episode=0.5)
    as_in_a_new_process()
    whole = emix_cli.train(spec, "whole")
    as_in_a_new_process()
    stop_halfway(spec, "halves")
    as_in_a_new_process()
    halves = emix_cli.resume("halves", algo=Hoarder)
    torch.testing.assert_close(load_checkpoint(halves).networks, load_checkpoint(whole).networks, rtol=0, atol=0)


class Keeps(Vdn):
    make = None

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.mixer.things = {"one": type(self).make()}


@pytest.mark.parametrize("make", [threading.Lock, lambda: (n for n in range(3)), lambda: np.array([None])])
def test_what_cannot_be_saved_is_refused_before_any_training(monkeypatch, make):
    monkeypatch.setattr(Keeps, "make", staticmethod(make))
    with pytest.raises(emix_cli.EmixError, match=r"keeps something in mixer\.things that can't be saved"):
        emix_cli.train(spec_of(algo=Keeps, **TINY), "run")
    assert not Path("run").exists()


class Lazy(Vdn):
    def loss(self, batch):
        self.head = getattr(self, "head", None) or nn.Linear(1, 1)
        return super().loss(batch)


def test_a_network_that_is_made_late_is_refused():
    with pytest.raises(emix_cli.EmixError, match=r"makes head\.bias after __init__"):
        emix_cli.train(spec_of(algo=Lazy, **TINY), "run")


class Named(pickle.Pickler):
    def persistent_id(self, value):
        return ("named", os.mkdir.__module__, "mkdir", 0) if value is os.mkdir else None


@pytest.mark.parametrize("pickler", [pickle.Pickler, Named])
@pytest.mark.parametrize("algo", ["qmix", Lazy])
def test_a_strangers_snapshot_runs_nothing(pickler, algo):
    from tests.support import Hostile

    learner = learner_of(algo)
    with Path("state").open("wb") as file:
        pickler(file).dump({"step": Hostile()})
    saved = learner.training_state()
    saved["kept"]["values"] = torch.tensor(list(Path("state").read_bytes()), dtype=torch.uint8)
    with pytest.raises(ValueError, match=r"it names|unknown named"):
        learner.load_training_state(saved)
    assert not Path("code_was_run").exists()


class Hooked(Vdn):
    def make_agent(self):
        agent = super().make_agent()
        agent.register_forward_hook(lambda _, __, outputs: -outputs)
        return agent


class ReadsTheMethod(Vdn):
    """Its agent's hook reads a weight and a number that both move in training."""

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.shift, self.lean = nn.Parameter(torch.zeros(shapes.n_actions)), np.zeros(shapes.n_actions, np.float32)
        self.agent.fc2.register_forward_hook(lambda _, __, out: out + 50 * self.shift + torch.from_numpy(self.lean))

    def loss(self, batch):
        self.lean = self.lean + np.arange(len(self.lean), dtype=np.float32)
        return super().loss(batch)


class Blinded(Vdn):
    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.agent.sees_id = False


class Patched(Vdn):
    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.agent.fc2.forward = lambda x: -nn.Linear.forward(self.agent.fc2, x)


@pytest.mark.parametrize("method", [Hooked, ReadsTheMethod, Blinded, Patched])
def test_a_checkpoint_plays_as_it_trained_or_is_refused(method):
    spec = spec_of(algo=method, **TINY)
    trainer = Trainer(spec, spec.task.open(4), CPU)
    while trainer.updates < 3:
        trainer.play_and_learn()
    trainer.checkpoint().save(Path("ckpt.pt"))
    with pytest.raises(emix_cli.EmixError, match="if you trust it"):
        emix_cli.load_policy("ckpt.pt")
    policies = Policy(trainer.learner.agent), emix_cli.load_policy("ckpt.pt", trust=True)
    inputs, hidden = torch.rand(5, trainer.env.shapes.input_size), torch.zeros(5, 64)
    torch.testing.assert_close(*(policy.agent.step(inputs, hidden)[0].detach() for policy in policies))
    trained, loaded = (evaluate_policy(trainer.env, policy, range(4), True) for policy in policies)
    assert trained == loaded


class CountsTurns(Vdn):
    turns = 0

    def explore(self, turn):
        self.turns += 1
        if self.turns == 90 and not Path("was_stopped").exists():
            Path("was_stopped").touch()
            raise KeyboardInterrupt
        return turn.epsilon_greedy(self.turns % 2)


def test_a_stop_in_the_middle_of_acting_leaves_no_trace():
    spec = spec_of(algo=CountsTurns, **TINY)
    with pytest.raises(KeyboardInterrupt):
        emix_cli.train(spec, "stopped")
    resumed, whole = emix_cli.resume("stopped", trust=True), emix_cli.train(spec, "whole")
    torch.testing.assert_close(load_checkpoint(resumed).networks, load_checkpoint(whole).networks, rtol=0, atol=0)
