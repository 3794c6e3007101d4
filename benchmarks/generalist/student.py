"""Teaching one general agent. It plays more and more of the episodes itself, while a teacher labels its moves."""

import multiprocessing
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from benchmarks.generalist.curriculum import CURRICULUM
from emix_cli import Batch, Optimiser, Policy, Way, make_spec
from emix_cli.experience.devices import CPU
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.kernels.calling import flushing_denormals
from emix_cli.networks.fused_agent import FusedGeneralAgent
from emix_cli.play.rounds import Rounds
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.other_armies import agent_for
from emix_cli.training.imitation import UNAVAILABLE, _choosing, _temperature

HIDDEN_SIZE, WORKERS = 160, 2
# Agents that start alike part ways by tiny differences in value, which soft labels hide.
SHARPER = 10
# An update visits this many battles, and a visit plays about this many agents' episodes.
BATTLES, SEATS, MOST_EPISODES = 3, 24, 5


class Phase(NamedTuple):
    updates: int
    rate: float  # it falls to 0
    teachers_share: float  # the teachers play less and less of this first share of the updates
    stressed: dict[str, float]  # battles whose weights are multiplied, and whose labels are sharper


# The second phase makes up for the two battles that the first leaves furthest behind their defaults.
PHASES = Phase(54_000, 2e-3, 0.15, {}), Phase(2400, 3e-4, 0.01, {"so_many_baneling": 10, "27m_vs_30m": 7})


class Sampler(Policy):
    def for_compiled_code(self):
        return Way(samples=True), self.random


class Lesson:
    """One battle and its teacher. The student's layers are the `network`'s own."""

    def __init__(self, name, teacher, network, stream):
        task = make_spec(map=name).task
        shapes, self.stream, self.played = task.shapes(), stream, 0
        self.size = min(max(round(SEATS / shapes.n_agents), 1), MOST_EPISODES)
        self.rounds = Rounds(task.open(self.size), keeps_episodes=True)
        self.student, self.teacher = FusedGeneralAgent(shapes, HIDDEN_SIZE), agent_for(teacher, task, shapes, CPU)
        self.student._modules = network._modules
        self.players = {
            "teacher": Policy(self.teacher),
            "greedy": Policy(self.student),
            "sampler": Sampler(self.student),
        }
        self.players["sampler"].random = np.random.default_rng(stream)
        self.temperature = _temperature(torch.cat([_choosing(self.teacher, self.play("teacher")) for _ in range(4)]))

    def play(self, player):
        seeds = episode_seeds(self.stream, Purpose.TRAINING, self.played, self.size)
        self.played += self.size
        return Batch([each.episode for each in self.rounds.play(self.players[player], seeds)], True, CPU)

    def loss(self, player, sharpness):
        batch = self.play(player)
        with torch.no_grad():
            labels = torch.where(batch.rows.avail, self.teacher.unroll(batch).per_row / self.temperature, UNAVAILABLE)
        logits = torch.where(batch.rows.avail, self.student.unroll(batch).per_row, UNAVAILABLE)
        return functional.cross_entropy(logits, (sharpness * labels).softmax(1))


def _work(stream, phase, teachers, network):
    torch.set_num_threads(1)
    loaded = {name: load_checkpoint(teachers / name) for name, _ in CURRICULUM.values()}
    lessons = [Lesson(name, loaded[teacher], network, stream) for name, (teacher, _) in CURRICULUM.items()]
    weights = np.array([weight * phase.stressed.get(name, 1) for name, (_, weight) in CURRICULUM.items()])
    sharpness = [SHARPER if name in phase.stressed else 1 for name in CURRICULUM]
    optimiser = Optimiser(network.parameters(), SimpleNamespace(optimiser="muon", grad_clip=5), 0)
    updates, random = phase.updates // WORKERS, np.random.default_rng(stream)
    with flushing_denormals():
        for done in range(updates):
            picked = random.choice(len(lessons), BATTLES, replace=False, p=weights / weights.sum())
            by_the_teacher = random.random() > done / updates / phase.teachers_share
            players = ["teacher"] * BATTLES if by_the_teacher else random.choice(["greedy", "sampler"], BATTLES)
            losses = [
                lessons[number].loss(player, sharpness[number]) for number, player in zip(picked, players, strict=True)
            ]
            optimiser.gradient_step(torch.stack(losses).mean(), phase.rate * min(1 - done / updates, (done + 1) / 50))


def new_network():
    torch.manual_seed(0)
    return FusedGeneralAgent(make_spec(map="3m").task.shapes(), HIDDEN_SIZE).share_memory()


def teach(network, number, teachers):
    """One phase. The workers move the same weights without waiting for each other, so two builds differ a little."""
    fork, streams = multiprocessing.get_context("fork"), range(1000 * (number + 1), 1000 * (number + 1) + WORKERS)
    workers = [fork.Process(target=_work, args=(stream, PHASES[number], teachers, network)) for stream in streams]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise SystemExit("a worker failed")
