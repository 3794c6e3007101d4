"""Scoring a finished run, for its summary."""

from typing import TYPE_CHECKING, Any, Literal

from emix_cli.envs.task import Task
from emix_cli.play.noise import NO_NOISE, Noise
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import Row, RunFolder
from emix_cli.storage.history import read_history
from emix_cli.storage.kept_scores import Trial, kept_or_played
from emix_cli.storage.made_from import scored_others
from emix_cli.storage.migrations import FORMAT_VERSION
from emix_cli.storage.migrations.records import with_old_breaks
from emix_cli.storage.summary import TEST_KEYS, Curve, Score, Summary

if TYPE_CHECKING:
    from emix_cli.storage.checkpoint import Checkpoint

DIGITS = 5
# Far from the seeds that people try by hand with `emix evaluate`.
SCORING_SEED = 1_000_000


def _rounded(value: Any) -> Any:
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value


def _score_of(figures: Row, episodes: int) -> Row:
    return {
        key: _rounded(figures.get(key)) for key in Score.model_fields if key not in ("by_opponent", "return_deviation")
    } | {"episodes": episodes}


def played_score(
    checkpoint: "Checkpoint", task: Task, episodes: int, noise: Noise = NO_NOISE, surprise: bool = False
) -> Score:
    import torch

    from emix_cli.evaluation.player import envs_for, open_player

    with open_player(checkpoint, task, envs_for(task, episodes, surprise), torch.device("cpu")) as player:
        evaluation = player.evaluate(range(episodes), SCORING_SEED + checkpoint.spec.seed, noise, surprise)
    by_opponent = {name: _rounded(own.win_rate) for name, own in evaluation.by_opponent.items()}
    deviation = None if evaluation.has_wins or not task.team.teammates else _rounded(evaluation.return_deviation)
    return Score.checked(
        _score_of(evaluation.summary(), episodes) | {"by_opponent": by_opponent, "return_deviation": deviation}
    )


def summarise(
    folder: RunFolder, spec: RunSpec, episodes: int | None, algos: list[str], keeps_scores: bool = False
) -> Summary:
    """Score both checkpoints on fresh `episodes`. With None, take the run's last test for its last checkpoint.

    `algos` are the methods that may be imported.
    """
    history = read_history(folder)
    tests = history.tests

    def score(which: Literal["last", "best"], count: int) -> Score:
        def play() -> Score:
            from emix_cli.storage.checkpoint import load_checkpoint

            checkpoint = load_checkpoint(folder.best if which == "best" else folder.latest).trusting(algos)
            task = spec.model_copy(update=scored_others(checkpoint)).task
            played = played_score(checkpoint, task, count, surprise=True)
            # An environment may mention `battle_won` only when it is true.
            never_won = played.win_rate is None and tests[-1]["win_rate"] is not None
            return played.model_copy(update={"win_rate": 0.0}) if never_won else played

        trial = Trial(checkpoint=which, steps=spec.budget, backend_version=history.trained_on, episodes=count)
        return kept_or_played(folder, trial, play) if keeps_scores else play()

    keys = dict.fromkeys([*Curve.model_fields, *(key for test in tests for key in test if key not in TEST_KEYS)])
    content = {
        "format_version": FORMAT_VERSION,
        "spec": with_old_breaks(spec.flat(), folder.path, history.starts),
        "backend_version": history.trained_on,
        "processor": history.processor,
        "seconds": tests[-1].get("seconds"),
        "last": score("last", episodes) if episodes else _score_of(tests[-1], spec.test_episodes),
        "best": score("best", episodes) if episodes and folder.best.exists() else None,
        "curve": {key: [_rounded(test.get(key)) for test in tests] for key in keys},
    }
    return Summary.checked(content, folder.metrics)


def default_episodes(backend: str) -> int:
    """The game and outside environments are hundreds of times slower than the built-in tasks."""
    return 1000 if backend == "sim" else 128
