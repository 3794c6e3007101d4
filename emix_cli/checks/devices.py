"""Training briefly on each device, to see that they agree and how fast they are."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import torch

from emix_cli.base.errors import named_cause
from emix_cli.base.status import doing
from emix_cli.spec.layers import resolve_spec
from emix_cli.spec.presets import Layer
from emix_cli.training.gpus import usable_gpus, why_no_mps
from emix_cli.training.hardware import use_threads
from emix_cli.training.trainer import Trainer

MAP = "5m_vs_6m"
# Rounding grows from update to update, so only the first ones can be compared. A graph is replayed from the third.
COMPARED_UPDATES, TOLERANCE = 12, 0.01
WARM_UPDATES, SECONDS = 40, 5.0
# Play is random, or else only the first batch is compared, so that every device learns from the same episodes.
WORKLOADS: dict[tuple[str, str], Layer] = {
    ("emix", "gru"): {"epsilon_end": 1},
    ("emix", "set"): {"epsilon_end": 1},
    ("mappo", "gru"): {},
}


class Setup(NamedTuple):
    device: str
    threads: int
    cuda_graphs: bool = False


class Trial(NamedTuple):
    algo: str
    agent: str
    setup: Setup
    steps_per_second: float
    speed_up: float  # over one thread of the CPU
    difference: float  # the largest between its losses and those of one thread, as a share of them
    notice: str | None

    @property
    def agrees(self) -> bool:
        return self.difference <= TOLERANCE


def usable_setups(most_threads: int | None = None) -> list[Setup]:
    """One thread of the CPU comes first."""
    threads = use_threads(most_threads)
    setups = [Setup("cpu", count) for count in sorted({1, threads})]
    for number in usable_gpus():
        setups += [Setup(f"cuda:{number}", threads, graphs) for graphs in (False, True)]
    return setups + ([Setup("mps", threads)] if not why_no_mps() else [])


def _train(algo: str, agent: str, setup: Setup) -> tuple[list[float], float, str | None]:
    """The first losses, the steps a second, and any notice."""
    use_threads(setup.threads)
    common = {"map": MAP, "algo": algo, "agent": agent, "steps": 10**9, "cuda_graphs": setup.cuda_graphs}
    spec = resolve_spec(None, common | WORKLOADS[algo, agent])
    warm, compared = (2, 1) if spec.method.on_policy else (WARM_UPDATES, COMPARED_UPDATES)
    trainer = Trainer(spec.parts[0], spec.parts[0].task.open(spec.envs), torch.device(setup.device))
    while trainer.updates < warm:
        trainer.play_and_learn()
    losses, first_step, started = list(trainer.updater.recent["loss"])[:compared], trainer.step, time.perf_counter()
    while (seconds := time.perf_counter() - started) < SECONDS or trainer.step == first_step:
        trainer.play_and_learn()
    return losses, (trainer.step - first_step) / seconds, trainer.updater.notice


def try_devices(setups: list[Setup]) -> Iterator[Trial]:
    for algo, agent in WORKLOADS:
        yield from _compare(algo, agent, setups)


def _compare(algo: str, agent: str, setups: list[Setup]) -> Iterator[Trial]:
    reference: tuple[list[float], float] | None = None
    for setup in setups:
        try:
            with doing(f"Training on {setup.device}"):
                losses, rate, notice = _train(algo, agent, setup)
        except Exception as error:
            if reference is None:
                raise
            yield Trial(algo, agent, setup, 0, 0, math.inf, named_cause(error))
            continue
        true_losses, base_rate = reference = reference or (losses, rate)
        difference = max(abs(loss / true - 1) for loss, true in zip(losses, true_losses, strict=True))
        yield Trial(algo, agent, setup, rate, rate / base_rate, difference, notice)
