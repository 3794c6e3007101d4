"""Playing a set of battles one at a time, each at its own size."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch

from emix_cli.envs.battle.several import SeveralBattles
from emix_cli.envs.task import Task
from emix_cli.evaluation.player import Player, open_player
from emix_cli.evaluation.scores import Evaluation, joined_evaluations
from emix_cli.evaluation.traces import Trace
from emix_cli.experience.seeds import evaluation_seeds
from emix_cli.play.noise import NO_NOISE, Noise
from emix_cli.storage.checkpoint import Checkpoint

USUAL_EPISODES = 32


def usual_episodes(task: Task) -> int:
    return USUAL_EPISODES * (len(task.battles) if isinstance(task, SeveralBattles) else 1)


def by_battle(
    checkpoints: Sequence[Checkpoint], task: Task, numbers: Sequence[int], seed: int
) -> list[tuple[Task, list[int]]]:
    """The tasks to open, each with its episodes. Only an agent for one size of army needs a set to be filled up."""
    if not isinstance(task, SeveralBattles) or not all(
        checkpoint.agent(torch.device("cpu")).fits_any_army for checkpoint in checkpoints
    ):
        return [(task, list(numbers))]
    shares = [list[int]() for _ in task.battles]
    for number, episode_seed in zip(numbers, evaluation_seeds(seed, numbers), strict=True):
        shares[episode_seed % len(shares)].append(number)
    return [(part, own) for part, own in zip(task.parts, shares, strict=True) if own]


def _in_order(traces: dict[str, Trace | None]) -> Trace | None:
    """A column that one battle lacks, such as the team's value, is blank there."""
    if not (own := {name: trace for name, trace in traces.items() if trace}):
        return None
    own = {name: trace | {"map": np.full(len(trace["step"]), name, object)} for name, trace in own.items()}
    keys = dict.fromkeys(key for trace in own.values() for key in trace)
    whole = {
        key: np.concatenate([trace.get(key, np.full(len(trace["step"]), np.nan)) for trace in own.values()])
        for key in keys
    }
    order = np.argsort(whole["episode"], kind="stable")
    return {key: column[order] for key, column in whole.items()}


@dataclass(frozen=True)
class SetPlayer:
    checkpoint: Checkpoint
    task: Task
    size: int
    device: torch.device

    def evaluate(
        self, numbers: Sequence[int], seed: int, noise: Noise = NO_NOISE, surprise: bool = False, trace: bool = False
    ) -> Evaluation:
        parts, played = {}, list[int]()
        for task, own in by_battle([self.checkpoint], self.task, numbers, seed):
            size = self.size if surprise or trace else min(self.size, len(own))
            with open_player(self.checkpoint, task, size, self.device, traced=trace) as player:
                parts[task.name] = player.evaluate(own, seed, noise, surprise, trace)
            if task is self.task:
                return parts[task.name]
            played += own
        place = {number: place for place, number in enumerate(played)}
        return replace(
            joined_evaluations(parts, [place[number] for number in numbers]),
            trace=_in_order({name: part.trace for name, part in parts.items()}),
            enemy_trace=_in_order({name: part.enemy_trace for name, part in parts.items()}),
        )


@contextmanager
def open_scorer(
    checkpoint: Checkpoint, task: Task, size: int, device: torch.device, traced: bool = False
) -> Iterator[Player | SetPlayer]:
    """As `open_player`, for any task."""
    if isinstance(task, SeveralBattles):
        checkpoint.refuse_untrusted_agent()
        yield SetPlayer(checkpoint, task, size, device)
        return
    with open_player(checkpoint, task, size, device, traced=traced) as player:
        yield player
