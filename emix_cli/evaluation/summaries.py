"""Scoring a finished run, for its summary."""

from typing import TYPE_CHECKING, Any, Literal

from emix_cli.envs.battle.scenario.finding import weights_in
from emix_cli.envs.task import Task
from emix_cli.envs.tasks import map_settings
from emix_cli.play.noise import NO_NOISE, Noise
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import Row, RunFolder
from emix_cli.storage.history import read_history
from emix_cli.storage.kept_scores import Trial, kept_or_played
from emix_cli.storage.made_from import scored_others
from emix_cli.storage.migrations import FORMAT_VERSION
from emix_cli.storage.migrations.records import with_old_breaks
from emix_cli.storage.summary import OF_A_MAP, SPLITS, TEST_KEYS, Curve, Score, Summary

if TYPE_CHECKING:
    from emix_cli.storage.checkpoint import Checkpoint

DIGITS = 5
# Far from the seeds that people try by hand with `emix evaluate`.
SCORING_SEED = 1_000_000


def _rounded(value: Any) -> Any:
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value


def _score_of(figures: Row, episodes: int) -> Row:
    by_map = {key.removeprefix(OF_A_MAP): _rounded(rate) for key, rate in figures.items() if key.startswith(OF_A_MAP)}
    return {
        key: _rounded(figures.get(key)) for key in Score.model_fields if key not in (*SPLITS, "return_deviation")
    } | {"episodes": episodes, "by_map": by_map}


def played_score(
    checkpoint: "Checkpoint", task: Task, episodes: int, noise: Noise = NO_NOISE, surprise: bool = False
) -> Score:
    import torch

    from emix_cli.evaluation.battle_sets import open_scorer
    from emix_cli.evaluation.player import envs_for

    with open_scorer(checkpoint, task, envs_for(task, episodes, surprise), torch.device("cpu")) as player:
        evaluation = player.evaluate(range(episodes), SCORING_SEED + checkpoint.spec.seed, noise, surprise)
    splits = {
        key: {name: _rounded(own.win_rate) for name, own in getattr(evaluation, key).items()}
        for key in ("by_opponent", "by_map")
    }
    deviation = None if evaluation.has_wins or not task.team.teammates else _rounded(evaluation.return_deviation)
    return Score.checked(_score_of(evaluation.summary(), episodes) | splits | {"return_deviation": deviation})


def _unseen_scores(checkpoint: "Checkpoint", spec: RunSpec, episodes: int) -> dict[str, float | None]:
    """On each battle of `test_map` that the run didn't train on, as many episodes as each of its own got."""
    own, each = spec.weights, -(-episodes // len(spec.weights))
    return {
        name: played_score(checkpoint, spec.model_copy(update=map_settings(name)).task, each).win_rate
        for name in (weights_in(spec.test_map) if spec.test_map else ())
        if name not in own
    }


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
            scored = spec.model_copy(update=scored_others(checkpoint))
            played = played_score(checkpoint, scored.task, count, surprise=True)
            played = played.model_copy(update={"unseen": _unseen_scores(checkpoint, scored, count)})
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
