"""A finished run in a few kilobytes: all that a report needs of it."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from emix_cli.errors import UsageError
from emix_cli.files import write_atomically
from emix_cli.run.folder import Row, RunFolder
from emix_cli.run.launch import OPERATIONAL_KEYS
from emix_cli.run.spec import RunSpec
from emix_cli.settings import Settings, read_yaml

FORMAT_VERSION = 1
CURVE_KEYS = "step", "win_rate", "mean_return", "surprise_ratio"
DIGITS = 5
# Far from the seeds that people try by hand with `emix evaluate`.
SCORING_SEED = 1_000_000


class Score(Settings):
    episodes: Annotated[int, Field(ge=1)]
    win_rate: float | None
    mean_return: float
    mean_length: float
    observed_surprise: float | None


class Curve(Settings):
    """The tests during training."""

    step: Annotated[list[int], Field(min_length=1)]
    win_rate: list[float | None]
    mean_return: list[float]
    surprise_ratio: list[float | None]

    @model_validator(mode="after")
    def _is_one_series(self) -> Self:
        if {len(getattr(self, key)) for key in CURVE_KEYS} != {len(self.step)} or self.step != sorted(set(self.step)):
            raise ValueError("its columns must be equally long, and its steps must rise")
        return self


class Summary(Settings):
    format_version: int
    spec: dict[str, Any]
    backend_version: str
    seconds: float
    last: Score
    best: Score | None
    curve: Curve

    def save(self, path: Path) -> None:
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in self.model_dump().items())
        write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def read_json(path: Path, by_line: bool = False) -> Any:
    try:
        content = path.read_bytes()
        return [json.loads(line) for line in content.splitlines() if line.strip()] if by_line else json.loads(content)
    except (ValueError, RecursionError):
        raise UsageError(f"{path} is damaged: it is not JSON") from None


def read_tests(folder: RunFolder) -> list[Row]:
    tests: list[Row] = read_json(folder.metrics, by_line=True) if folder.metrics.exists() else []
    if not all(isinstance(test, dict) and isinstance(test.get("step"), int) for test in tests):
        raise UsageError(f"{folder.metrics} is damaged: a line has no step")
    return tests


def read_spec(folder: RunFolder) -> RunSpec:
    return RunSpec.from_flat(read_yaml(folder.spec))


def decisive_settings(spec: RunSpec) -> dict[str, Any]:
    return {key: value for key, value in spec.flat().items() if key not in OPERATIONAL_KEYS}


def stored_summary(folder: RunFolder) -> Summary | None:
    """None where there is none, or where the run has been extended since."""
    if not folder.summary.exists():
        return None
    content = read_json(folder.summary)
    if (
        isinstance(content, dict)
        and isinstance(version := content.get("format_version"), int)
        and version > FORMAT_VERSION
    ):
        raise UsageError(f"{folder.summary} has the newer format {version}; upgrade emix")
    summary = Summary.checked(content, folder.summary)
    is_outdated = folder.spec.exists() and read_spec(folder).learner.steps != summary.spec.get("steps")
    return None if is_outdated else summary


def _rounded(value: Any) -> Any:
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value


def _score_of(figures: Row, episodes: int) -> Row:
    return {key: _rounded(figures.get(key)) for key in Score.model_fields} | {"episodes": episodes}


def _played_score(path: Path, spec: RunSpec, episodes: int) -> Row:
    from emix_cli.run.checkpoint import load_checkpoint
    from emix_cli.run.play import open_player

    task = spec.task
    with open_player(load_checkpoint(path), task, min(episodes, task.evaluation_envs), "cpu") as player:
        return _score_of(player.evaluate(episodes, SCORING_SEED + spec.seed).summary(), episodes)


def trained_on(folder: RunFolder) -> str:
    """The back end's version; or all of them, for a run that was resumed on another."""
    try:
        return " then ".join(dict.fromkeys(start["backend_version"] for start in read_json(folder.starts)))
    except (TypeError, KeyError):
        raise UsageError(f"{folder.starts} is damaged: it names no version of the back end") from None


def summarise(folder: RunFolder, spec: RunSpec, episodes: int | None) -> Summary:
    """Score both checkpoints on fresh `episodes`. With None, take the run's last test for its last checkpoint."""
    tests = read_tests(folder)
    content = {
        "format_version": FORMAT_VERSION,
        "spec": spec.flat(),
        "backend_version": trained_on(folder),
        "seconds": tests[-1].get("seconds"),
        "last": _played_score(folder.latest, spec, episodes) if episodes else _score_of(tests[-1], spec.test_episodes),
        "best": _played_score(folder.best, spec, episodes) if episodes else None,
        "curve": {key: [_rounded(test.get(key)) for test in tests] for key in CURVE_KEYS},
    }
    return Summary.checked(content, folder.metrics)


def default_episodes(spec: RunSpec) -> int:
    """The game and PettingZoo are hundreds of times slower than the built-in tasks."""
    return 1000 if spec.task.backend == "sim" else 128
