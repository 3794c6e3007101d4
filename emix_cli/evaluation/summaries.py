"""Scoring a finished run, for its summary."""

from pathlib import Path
from typing import Any

from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import Row, RunFolder
from emix_cli.storage.summary import FORMAT_VERSION, TEST_KEYS, Curve, Score, Summary, read_tests, trained_on

DIGITS = 5
# Far from the seeds that people try by hand with `emix evaluate`.
SCORING_SEED = 1_000_000


def _rounded(value: Any) -> Any:
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value


def _score_of(figures: Row, episodes: int) -> Row:
    return {key: _rounded(figures.get(key)) for key in Score.model_fields} | {"episodes": episodes}


def _played_score(path: Path, spec: RunSpec, episodes: int, algos: list[str]) -> Row:
    import torch

    from emix_cli.evaluation.play import open_player
    from emix_cli.storage.checkpoint import load_checkpoint

    task, checkpoint = spec.task, load_checkpoint(path).trusting(algos)
    with open_player(checkpoint, task, min(episodes, task.evaluation_envs), torch.device("cpu")) as player:
        return _score_of(player.evaluate(episodes, SCORING_SEED + spec.seed).summary(), episodes)


def summarise(folder: RunFolder, spec: RunSpec, episodes: int | None, algos: list[str]) -> Summary:
    """Score both checkpoints on fresh `episodes`. With None, take the run's last test for its last checkpoint.

    `algos` are the methods that may be imported.
    """
    tests = read_tests(folder)
    keys = dict.fromkeys([*Curve.model_fields, *(key for test in tests for key in test if key not in TEST_KEYS)])
    content = {
        "format_version": FORMAT_VERSION,
        "spec": spec.flat(),
        "backend_version": trained_on(folder),
        "seconds": tests[-1].get("seconds"),
        "last": _played_score(folder.latest, spec, episodes, algos)
        if episodes
        else _score_of(tests[-1], spec.test_episodes),
        "best": _played_score(folder.best, spec, episodes, algos) if episodes else None,
        "curve": {key: [_rounded(test.get(key)) for test in tests] for key in keys},
    }
    return Summary.checked(content, folder.metrics)


def default_episodes(spec: RunSpec) -> int:
    """The game and PettingZoo are hundreds of times slower than the built-in tasks."""
    return 1000 if spec.backend == "sim" else 128
