"""Playing episodes into an offline dataset."""

import json
from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple

from emix_cli import __version__
from emix_cli.base.redaction import redacted
from emix_cli.base.status import doing
from emix_cli.envs.battle.opponents.names import DEFAULT
from emix_cli.envs.tasks import TaskSettings
from emix_cli.evaluation.player import Player
from emix_cli.evaluation.scores import evaluate_policy
from emix_cli.experience.episode import Episode
from emix_cli.experience.global_streams import seeded
from emix_cli.experience.seeds import dataset_seeds
from emix_cli.play.noise import Noise
from emix_cli.smac.features import state_places
from emix_cli.storage.datasets import Dataset


class Collected(NamedTuple):
    steps: int
    mean_return: float
    win_rate: float | None


def _description(player: Player, first_seed: int, noise: Noise) -> dict[str, str | float]:
    checkpoint, task = player.checkpoint, player.task
    texts = {
        "emix_version": __version__,
        "map": task.name,
        "task": json.dumps(
            task.settings.model_dump(mode="json", include=set(TaskSettings.model_fields), exclude_none=True)
        ),
        "opponent": task.opponent or DEFAULT,
        "backend": task.backend,
        "backend_version": player.env.version,
        "method": checkpoint.method_title,
        "checkpoint": checkpoint.label,
        "checkpoint_digest": checkpoint.digest,
        "policy_spec": json.dumps(checkpoint.spec.flat()),
    }
    numbers = {"checkpoint_step": checkpoint.step, "first_episode_seed": first_seed}
    # An attribute holds only valid UTF-8, which a file's name need not be.
    valid = {key: redacted(text).encode(errors="backslashreplace").decode() for key, text in texts.items()}
    return valid | numbers | noise.model_dump()


def collect(player: Player, file: IO[bytes], episodes: int, seed: int, noise: Noise) -> Collected:
    """A round at a time, so that memory doesn't grow with the `episodes`."""
    env, task, policy = player.env, player.task, player.watched(noise) if noise else player.policy
    all_seeds = dataset_seeds(seed, episodes)
    steps, wins, total, has_wins = 0, 0, 0.0, task.has_wins
    places = state_places(task, env.shapes.state_size)
    dataset = Dataset(file, replace(env.shapes, state_size=len(places)))

    def keep(first: int, place: int, episode: Episode) -> None:
        dataset.write(first + place, episode._replace(state=episode.state[:, places]))

    with dataset.holding(episodes), seeded(seed % 2**63), doing("Collecting", episodes=episodes):
        for first in range(0, episodes, env.size):
            seeds = all_seeds[first : first + env.size]
            played = evaluate_policy(env, policy, seeds, has_wins, partial(keep, first), task.time_limit_is_terminal)
            steps += sum(outcome.length for outcome in played.episodes)
            wins, total, has_wins = wins + played.wins, total + played.mean_return * len(seeds), played.has_wins
        collected = Collected(steps, total / episodes, wins / episodes if has_wins else None)
        scores = {key: value for key, value in collected._asdict().items() if value is not None}
        dataset.attributes.update(_description(player, all_seeds[0], noise) | scores)
    return collected
