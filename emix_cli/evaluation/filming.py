"""Playing episodes for the camera."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.base.status import doing
from emix_cli.envs.base import Timestep
from emix_cli.envs.task import Task
from emix_cli.evaluation.battle_sets import by_battle, open_scorer
from emix_cli.evaluation.player import Player, as_played_by, envs_for, open_player, player_of
from emix_cli.evaluation.scores import LossWatch
from emix_cli.evaluation.surprise import SurpriseMeter
from emix_cli.experience.armies import armies_in
from emix_cli.experience.devices import CPU
from emix_cli.experience.global_streams import seeded
from emix_cli.experience.seeds import evaluation_seeds
from emix_cli.play.noise import NO_NOISE, Noise
from emix_cli.play.rounds import Rounds
from emix_cli.render.recordings import Recording, Shot, Survey, ending_of
from emix_cli.render.surprise import SurpriseTrace
from emix_cli.storage.checkpoint import Checkpoint

Kept = TypeVar("Kept")

# How many episodes are searched for losses, in the simulator and elsewhere.
MOST_SEARCHED, MOST_SEARCHED_ELSEWHERE = 1024, 64
LONGEST_NAME = 16


class Selection(NamedTuple):
    """Which of an evaluation's episodes are shown."""

    numbers: Sequence[int]
    seed: int = 0
    noise: Noise = NO_NOISE


def first_losses(checkpoint: Checkpoint, task: Task, wanted: Selection) -> Selection:
    """Up to as many episodes as are `wanted`, from the first of those on, that the policy doesn't win."""
    first, losses = wanted.numbers[0], list[int]()
    end = first + (MOST_SEARCHED if task.backend == "sim" else MOST_SEARCHED_ELSEWHERE)
    with open_scorer(checkpoint, task, task.evaluation_envs, CPU) as player:
        for start in range(first, end, task.evaluation_envs):
            numbers = range(start, start + task.evaluation_envs)
            evaluation = player.evaluate(numbers, wanted.seed, wanted.noise)
            if not evaluation.has_wins:
                raise UsageError(f"{task.name} has no wins or losses; choose an episode by its number")
            losses += [number for number, outcome in zip(numbers, evaluation.episodes, strict=True) if not outcome.won]
            if len(losses) >= len(wanted.numbers):
                break
    if not losses:
        raise EmixError(f"the policy wins all of episodes {first:,} to {end - 1:,}, so there is no loss to show")
    return wanted._replace(numbers=losses[: len(wanted.numbers)])


def told_apart(checkpoints: Sequence[Checkpoint]) -> list[str]:
    """Two of one method are named by the first part of their paths that differs, less the words that they share."""
    titles = [checkpoint.method_title for checkpoint in checkpoints]
    if len(set(titles)) == len(titles):
        return titles
    pairs = zip(*((checkpoint.path or Path()).resolve().parts for checkpoint in checkpoints), strict=False)
    names = next((pair for pair in pairs if pair[0] != pair[1]), ("left", "right"))
    if max(map(len, names)) > LONGEST_NAME:
        words = [re.split("[-_, ]", name) for name in names]
        own = ["-".join(word for word in each if not all(word in other for other in words)) for each in words]
        names = tuple(own) if all(own) else names
    return [f"{title} ({name})" for title, name in zip(titles, names, strict=True)]


def _recording(player: Player, seed: int, noise: Noise, meter: SurpriseMeter | None) -> Recording | None:
    shots: list[Shot] = []
    task, truncated = player.task, False

    def keep(timestep: Timestep, envs: NDArray[np.intp], actions: NDArray[np.int64]) -> None:
        nonlocal truncated
        step, total = (shots[-1].step + 1, shots[-1].total_reward) if shots else (0, 0.0)
        shots.extend(Shot(scene, step, total + timestep.reward[0]) for scene in player.env.scenes(0))
        truncated = bool(timestep.truncated[0])

    rounds = Rounds(player.env, keeps_episodes=True, time_limit_is_terminal=task.time_limit_is_terminal)
    [played] = rounds.play(player.watched(noise), [seed], keep)
    if not (played and played.episode):
        return None
    episode, outcome = played.episode, played.outcome
    ending = ending_of(outcome.won, truncated, task.has_wins)
    recording = Recording(task.title_for(seed), "", task.backend, ending, shots, player.checkpoint.label)
    if not meter:
        return recording
    surprise = SurpriseTrace(meter(episode), player.estimates.surprise(episode))
    return recording._replace(surprise=surprise, study=player.study(episode, armies_in(episode, task, seed)))


def _film(player: Player, name: str, shown: Selection, meter: SurpriseMeter | None) -> Iterator[Recording]:
    watch = LossWatch()
    for number, seed in zip(shown.numbers, evaluation_seeds(shown.seed, shown.numbers), strict=True):
        while (recording := _recording(player, seed, shown.noise, meter)) is None:
            watch.note_round(0)
        watch.note_round(1)
        yield recording._replace(method=name, number=number)


def _meter(checkpoint: Checkpoint, task: Task, shown: Selection) -> SurpriseMeter:
    with open_player(checkpoint, task, envs_for(task, 1, True), CPU) as player:
        return player.surprise_meter(shown.seed, shown.noise)


def _film_a_task(
    checkpoints: Sequence[Checkpoint], task: Task, shown: Selection, is_studied: bool
) -> Iterator[Iterator[Recording]]:
    meters = [_meter(checkpoint, task, shown) if is_studied else None for checkpoint in checkpoints]
    with (
        closing(as_played_by(checkpoints, task, is_studied).open(1, True, 1)) as env,
        doing("Filming", episodes=len(shown.numbers) * len(checkpoints)),
        seeded(shown.seed % 2**63),
    ):
        for checkpoint, name, meter in zip(checkpoints, told_apart(checkpoints), meters, strict=True):
            yield _film(player_of(checkpoint, task, env, CPU), name, shown, meter)


def film_each(
    checkpoints: Sequence[Checkpoint],
    task: Task,
    shown: Selection,
    is_studied: bool,
    keep: Callable[[Recording], Kept],
) -> list[list[Kept]]:
    """What `keep` makes of each policy's recordings of the same episodes. If it `is_studied`, they have surprise."""
    kept = [dict[int, Kept]() for _ in checkpoints]
    for part, numbers in by_battle(checkpoints, task, shown.numbers, shown.seed):
        films = _film_a_task(checkpoints, part, shown._replace(numbers=numbers), is_studied)
        for recordings, own in zip(films, kept, strict=True):
            own |= {recording.number: keep(recording) for recording in recordings}
    return [[own[number] for number in shown.numbers] for own in kept]


def survey(checkpoint: Checkpoint, name: str, task: Task, shown: Selection) -> Survey:
    if not (battle := task.battle):
        raise UsageError(f"heat maps are of one battle, and {task.name} doesn't tell where its agents are")
    with open_player(checkpoint, task, envs_for(task, len(shown.numbers), True), CPU, traced=True) as player:
        trace = player.evaluate(*shown, trace=True).trace
    assert trace
    return Survey(task.title, name, task.backend, battle.grid, len(shown.numbers), trace, checkpoint.label)
