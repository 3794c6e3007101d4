"""Opponents: what training against a pool costs, and whether surprise tells a new opponent from a known one.

python -m benchmarks.opponents speed [MAP ...]
python -m benchmarks.opponents detection OPPONENT CKPT [CKPT ...]
"""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.printing import heading, row
from benchmarks.speed import seconds_per_step, trainer_of
from emix_cli.evaluation.player import open_player, task_for
from emix_cli.evaluation.scores import evaluate_policy
from emix_cli.experience.seeds import evaluation_seeds
from emix_cli.play.noise import NO_NOISE
from emix_cli.report.statistics import chance_to_beat
from emix_cli.report.tables import spread
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.training.hardware import keep_freed_memory, use_threads
from tests.support import CPU

ROUNDS, EPISODES, FIGHTING_STEPS = 20, 256, 10


def speed(*maps):
    """Two runs take turns, a round at a time. Exploration stays full, so that neither learns other episodes."""
    heading("Map", "Steps a second against a pool, over those against the default")
    for name in maps or ("3m", "2s3z", "MMM", "so_many_baneling"):
        sides = [trainer_of(map=name, opponent=each, epsilon_end=1) for each in (None, "nearest+focus+kite+spread")]
        turns = [[seconds_per_step(side, 1) for side in sides] for _ in range(ROUNDS + 2)][2:]
        row(name, f"{median(default / pool for default, pool in turns):.2f}")


def early_surprise(player, meter):
    """Of each episode: a living agent's mean over the first steps in which one of them can attack."""
    found = []

    def measure(_, episode):
        can_attack = episode.by_moment(episode.avail)[:-1, :, 6:].any((1, 2))
        if can_attack.any():
            steps = slice(can_attack.argmax(), can_attack.argmax() + FIGHTING_STEPS)
            found.append(meter(episode)[steps].sum() / episode.alive[:-1][steps].sum())

    evaluate_policy(player.env, player.watched(NO_NOISE), evaluation_seeds(0, range(EPISODES)), True, measure)
    return np.array(found)


def _detected(path, opponent):
    """The model of surprise is fitted against the opponent that the policy was trained on."""
    checkpoint = load_checkpoint(path)
    with open_player(checkpoint, task_for(checkpoint), 128, CPU) as player:
        meter = player.surprise_meter(0)
        known = early_surprise(player, meter)
    with open_player(checkpoint, task_for(checkpoint, {"opponent": opponent}), 128, CPU) as player:
        new = early_surprise(player, meter)
    return checkpoint.spec.task.title, (new.mean() / known.mean(), float(chance_to_beat(new, known)))


def detection(opponent, *paths):
    """Means and deviations over the checkpoints of each task."""
    by_task = defaultdict(list)
    for path in paths:
        task, figures = _detected(Path(path), opponent)
        by_task[task].append(figures)
    heading("Trained on", "Policies", "Surprise, new over known", "Area under the ROC curve")
    for task, figures in by_task.items():
        row(task, len(figures), *(spread(column, ".2f") for column in zip(*figures, strict=True)))


if __name__ == "__main__":
    use_threads(1)
    keep_freed_memory()
    {"speed": speed, "detection": detection}[sys.argv[1]](*sys.argv[2:])
