"""Teaching one general agent. It plays while a teacher labels its moves, and then also learns from its own returns."""

import multiprocessing
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from benchmarks.generalist.critic import GeneralCritic, StateReader
from emix_cli import Batch, Optimiser, Policy, Way, lambda_returns, make_spec
from emix_cli.experience.devices import CPU
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.kernels.calling import flushing_denormals
from emix_cli.networks.fused_agent import FusedGeneralAgent
from emix_cli.play.rounds import Rounds
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.other_armies import agent_for
from emix_cli.training.imitation import UNAVAILABLE, _choosing, _temperature

HIDDEN_SIZE, WORKERS = 128, 2
DISCOUNT, TD_LAMBDA, WIN_BONUS, FULL_RETURN = 0.99, 0.85, 0.5, 20
# A visit to a battle plays about this many agents' episodes.
SEATS, MOST_EPISODES = 32, 8


class Phase(NamedTuple):
    updates: int
    battles: int  # in an update
    rate: float  # it holds for a while, and then falls to 0
    teacher_plays: float  # this first share of the updates
    copying: float  # the weight of the teacher's labels
    reinforcing: float  # the weight of the policy gradient


class Sampler(Policy):
    def for_compiled_code(self):
        return Way(samples=True), self.random


class Lesson:
    """One battle and its teacher. The student's layers are the `network`'s own."""

    def __init__(self, name, teacher, network, stream):
        task = make_spec(map=name).task
        self.shapes, self.stream, self.played = task.shapes(), stream, 0
        self.size = min(max(round(SEATS / self.shapes.n_agents), 1), MOST_EPISODES)
        self.rounds, self.reader = Rounds(task.open(self.size), keeps_episodes=True), StateReader(self.shapes.layout)
        self.student = FusedGeneralAgent(self.shapes, HIDDEN_SIZE)
        self.student._modules = network._modules
        self.sampler, self.teacher = Sampler(self.student), agent_for(teacher, task, self.shapes, CPU)
        self.sampler.random, self.spread = np.random.default_rng(stream), None
        self.temperature = _temperature(torch.cat([_choosing(self.teacher, self.play(True)[0]) for _ in range(3)]))

    def play(self, by_the_teacher):
        seeds = episode_seeds(self.stream, Purpose.TRAINING, self.played, self.size)
        self.played += self.size
        played = self.rounds.play(Policy(self.teacher) if by_the_teacher else self.sampler, seeds)
        return Batch([each.episode for each in played], True, CPU), torch.tensor([each.outcome.won for each in played])

    def advantages(self, batch, won, critic):
        """[step], in units of their recent spread in this battle; and the critic's loss."""
        time = torch.arange(len(batch)) - batch.first.nonzero()[batch.episode, 0]
        value = critic(self.reader, batch.state, time / self.shapes.episode_limit)
        reward = batch.reward / FULL_RETURN + WIN_BONUS * (batch.last & won[batch.episode])
        returns = lambda_returns(reward, value.detach().roll(-1), batch.terminal, batch.last, DISCOUNT, TD_LAMBDA)
        advantage = returns - value.detach()
        square = float(advantage.square().mean())
        self.spread = square if self.spread is None else 0.95 * self.spread + 0.05 * square
        return advantage / (self.spread**0.5 + 0.02), (returns - value).square().mean()

    def losses(self, phase, by_the_teacher, critic):
        batch, won = self.play(by_the_teacher)
        rows = batch.rows
        policy = torch.where(rows.avail, self.student.unroll(batch).per_row, UNAVAILABLE).log_softmax(1)
        with torch.no_grad():
            labels = torch.where(rows.avail, self.teacher.unroll(batch).per_row / self.temperature, UNAVAILABLE)
        loss = phase.copying * functional.cross_entropy(policy, labels.softmax(1))
        advantage, critic_loss = self.advantages(batch, won, critic)
        if phase.reinforcing:
            of_step, _ = batch._rows_now
            chosen = policy.gather(1, rows.actions.unsqueeze(1))[of_step].view(batch.alive.shape)
            loss = loss - phase.reinforcing * (advantage.unsqueeze(1) * chosen)[batch.alive].mean()
        return loss, critic_loss


def _work(stream, phase, curriculum, teachers, network, critic):
    torch.set_num_threads(1)
    loaded = {name: load_checkpoint(teachers / name) for name, _ in curriculum.values()}
    lessons = [Lesson(name, loaded[teacher], network, stream) for name, (teacher, _) in curriculum.items()]
    weights, random = np.array([weight for _, weight in curriculum.values()]), np.random.default_rng(stream)
    of_the_agent, of_the_critic = (
        Optimiser(each.parameters(), SimpleNamespace(optimiser=name, grad_clip=5), 0)
        for each, name in ((network, "muon"), (critic, "adam"))
    )
    updates = phase.updates // WORKERS
    with flushing_denormals():
        for done in range(updates):
            picked = random.choice(len(lessons), phase.battles, replace=False, p=weights / weights.sum())
            by_the_teacher = random.random() > done / updates / max(phase.teacher_plays, 1e-9)
            losses = zip(*(lessons[number].losses(phase, by_the_teacher, critic) for number in picked), strict=True)
            loss, critic_loss = (torch.stack(each).mean() for each in losses)
            share = min(1.5 * (1 - done / updates), (done + 1) / 50, 1)
            of_the_agent.gradient_step(loss, share * phase.rate)
            of_the_critic.gradient_step(critic_loss, 2e-3 * max(share, 0.2))


def new_networks():
    torch.manual_seed(0)
    return FusedGeneralAgent(make_spec(map="3m").task.shapes(), HIDDEN_SIZE), GeneralCritic()


def teach(number, phase, curriculum, teachers, network, critic):
    """The workers move the same weights without waiting for each other, so two builds differ a little."""
    shared = network.share_memory(), critic.share_memory()
    fork = multiprocessing.get_context("fork")
    streams = range(1000 * (number + 1), 1000 * (number + 1) + WORKERS)
    workers = [fork.Process(target=_work, args=(each, phase, curriculum, teachers, *shared)) for each in streams]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise SystemExit("a worker failed")
