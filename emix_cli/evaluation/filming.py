"""Playing episodes for the camera."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np
import torch
from numpy.typing import NDArray

from emix_cli.envs.base import Timestep
from emix_cli.envs.task import Task
from emix_cli.errors import UsageError
from emix_cli.evaluation.play import Player, as_played_by, envs_for, open_player, player_of
from emix_cli.evaluation.scores import LossWatch
from emix_cli.evaluation.surprise import SurpriseMeter
from emix_cli.experience.episode import Episode
from emix_cli.experience.global_streams import seeded
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.play.rounds import Rounds
from emix_cli.render.surprise import SurpriseTrace
from emix_cli.render.takes import Shot, Survey, Take
from emix_cli.status import doing
from emix_cli.storage.checkpoint import Checkpoint

CPU = torch.device("cpu")


def _take(player: Player, seed: int) -> tuple[Take, Episode] | None:
    shots: list[Shot] = []
    task, truncated = player.task, False

    def keep(timestep: Timestep, envs: NDArray[np.intp], actions: NDArray[np.int64]) -> None:
        nonlocal truncated
        step, total = (shots[-1].step + 1, shots[-1].total_reward) if shots else (0, 0.0)
        shots.extend(Shot(scene, step, total + timestep.reward[0]) for scene in player.env.scenes(0))
        truncated = bool(timestep.truncated[0])

    rounds = Rounds(player.env, keeps_episodes=True, time_limit_is_terminal=task.time_limit_is_terminal)
    [played] = rounds.play(player.policy, [seed], keep)
    if not (played and played.episode):
        return None
    episode, outcome = played.episode, played.outcome
    ending = "Victory" if outcome.won else "Time limit" if truncated else "Defeat" if task.has_wins else "Done"
    return Take(
        task.title_for(seed), player.checkpoint.method_title, task.backend, ending, shots, player.checkpoint.label
    ), episode


def _film(player: Player, episodes: int, seed: int, meter: SurpriseMeter | None) -> Iterator[Take]:
    """The episodes that `evaluate` plays first for this seed."""
    watch, own = LossWatch(), player.own_surprise() if meter else None
    for episode_seed in episode_seeds(seed, Purpose.EVALUATION, 0, episodes):
        while (filmed := _take(player, episode_seed)) is None:
            watch.note_round(0)
        watch.note_round(1)
        take, episode = filmed
        yield take._replace(surprise=SurpriseTrace(meter(episode), own(episode) if own else None)) if meter else take


def _meter(checkpoint: Checkpoint, task: Task, seed: int) -> SurpriseMeter:
    with open_player(checkpoint, task, envs_for(task, 1, True), CPU) as player:
        return player.surprise_meter(seed)


def film_each(
    checkpoints: Sequence[Checkpoint], task: Task, episodes: int, seed: int, surprise: bool
) -> list[list[Take]]:
    """Each policy's takes, from the same seeds."""
    meters = [_meter(checkpoint, task, seed) if surprise else None for checkpoint in checkpoints]
    with (
        closing(as_played_by(checkpoints, task).open(1, True, 1)) as env,
        doing("Filming", episodes=episodes * len(checkpoints)),
        seeded(seed % 2**63),
    ):
        players = (player_of(checkpoint, task, env, CPU) for checkpoint in checkpoints)
        return [list(_film(player, episodes, seed, meter)) for player, meter in zip(players, meters, strict=True)]


def survey(checkpoint: Checkpoint, task: Task, episodes: int, seed: int) -> Survey:
    if not (battle := task.battle):
        raise UsageError(f"heat maps are of one battle, and {task.name} doesn't tell where its agents are")
    with open_player(checkpoint, task, envs_for(task, episodes, True), CPU) as player:
        trace = player.evaluate(episodes, seed, trace=True).trace
    assert trace
    return Survey(task.title, checkpoint.method_title, task.backend, battle.grid, episodes, trace, checkpoint.label)
