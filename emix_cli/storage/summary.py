"""A finished run in a few kilobytes: all that a report needs of it."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from emix_cli.errors import UsageError
from emix_cli.files import write_atomically
from emix_cli.settings import Settings
from emix_cli.storage.folder import Row, RunFolder
from emix_cli.storage.migrations import upgraded_spec

FORMAT_VERSION = 2
# What every test records. Any other key in metrics.jsonl is a figure of the method's.
TEST_KEYS = (
    *("step", "seconds", "win_rate", "mean_return", "mean_length", "observed_surprise"),
    *("episodes", "lost_episodes", "updates", "train_return", "train_length"),
)


class Score(Settings):
    episodes: Annotated[int, Field(ge=1)]
    win_rate: float | None
    mean_return: float
    mean_length: float
    observed_surprise: float | None


class Curve(Settings):
    """The tests during training, with the method's figures under their own names."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, list[float | None]]

    step: Annotated[list[int], Field(min_length=1)]
    win_rate: list[float | None]
    mean_return: list[float]
    surprise_ratio: list[float | None]  # every summary has this key, as in format 1

    @model_validator(mode="after")
    def _is_one_series(self) -> Self:
        if {len(column) for _, column in self} != {len(self.step)} or self.step != sorted(set(self.step)):
            raise ValueError("its columns must be equally long, and its steps must rise")
        return self

    @property
    def figures(self) -> list[str]:
        """Those that the method logged."""
        return [key for key, column in self if key not in TEST_KEYS and any(value is not None for value in column)]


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
    summary = summary.model_copy(update={"spec": upgraded_spec(summary.spec)})
    is_outdated = folder.spec.exists() and folder.read_spec().get("steps") != summary.spec.get("steps")
    return None if is_outdated else summary


def trained_on(folder: RunFolder) -> str:
    """The back end's version; or all of them, for a run that was resumed on another."""
    try:
        return " then ".join(dict.fromkeys(start["backend_version"] for start in read_json(folder.starts)))
    except (TypeError, KeyError):
        raise UsageError(f"{folder.starts} is damaged: it names no version of the back end") from None
