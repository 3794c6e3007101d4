"""A finished run in a few kilobytes: all that a report needs of it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from emix_cli.base.errors import DamagedFile, UsageError
from emix_cli.base.validation import Settings
from emix_cli.storage.checksums import read_json, write_sealed
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import stored_spec
from emix_cli.storage.migrations import FORMAT_VERSION
from emix_cli.storage.migrations.records import upgraded_spec, with_old_breaks

# What every evaluation records. Any other key in metrics.jsonl is a figure of the method's.
TEST_KEYS = (
    *("step", "seconds", "win_rate", "mean_return", "mean_length", "observed_surprise"),
    *("episodes", "lost_episodes", "updates", "train_return", "train_length"),
)
# With a battle's name, this is the key of its win rate in a set.
OF_A_MAP = "win_rate/"
SPLITS = "by_opponent", "by_map", "unseen"

Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0)]


class Score(Settings):
    episodes: Annotated[int, Field(ge=1)]
    win_rate: Share | None
    mean_return: float
    mean_length: Amount
    observed_surprise: Amount | None
    surprise_per_episode: Amount | None = None
    surprise_per_step: Amount | None = None
    by_opponent: dict[str, Share] = {}  # the win rate against each member of a pool
    by_map: dict[str, Share] = {}  # in each battle of a set
    unseen: dict[str, Share] = {}  # in each battle of `test_map` that the run didn't train on
    return_deviation: Amount | None = None  # over the episodes; kept for cross-play on a task without wins

    @property
    def metric(self) -> str:
        """The figure that a task is judged by."""
        return "mean_return" if self.win_rate is None else "win_rate"

    @model_serializer(mode="wrap")
    def _without_what_is_rare(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {
            key: value
            for key, value in dump(self).items()
            if value != {} and (key, value) != ("return_deviation", None)
        }


class Curve(Settings):
    """The evaluations during training, with the method's figures under their own names."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, list[float | None]]

    step: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)]
    win_rate: list[Share | None]
    mean_return: list[float]

    @model_validator(mode="after")
    def _is_one_series(self) -> Self:
        if {len(column) for _, column in self} != {len(self.step)} or self.step != sorted(set(self.step)):
            raise ValueError("its columns must be equally long, and its steps must rise")
        return self

    @property
    def figures(self) -> list[str]:
        """Those that the method logged."""
        logged = ((key, column) for key, column in self if key not in TEST_KEYS and not key.startswith(OF_A_MAP))
        return [key for key, column in logged if any(value is not None for value in column)]

    def known(self, key: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The steps at which a figure was logged, and its values there."""
        values = np.array(dict(self).get(key, [None] * len(self.step)), float)
        if key == "win_rate":
            # An environment may mention `battle_won` only when it is true, so a missing win rate is 0.
            values = np.nan_to_num(values)
        return np.array(self.step, float)[~np.isnan(values)], values[~np.isnan(values)]

    def over_training(self, final: Score) -> float | None:
        """The area under the learning curve, over its length. A curve of one point has only the `final` score.

        None where the curve begins after step 0, since the steps before it count too and were never scored.
        """
        if self.step[0]:
            return None
        steps, values = self.known(final.metric)
        return float(np.trapezoid(values, steps) / steps[-1] if steps[-1] else getattr(final, final.metric))


class Summary(Settings):
    format_version: int
    spec: dict[str, Any]
    backend_version: str
    processor: str | None = None
    seconds: Amount
    last: Score
    best: Score | None
    curve: Curve

    def save(self, path: Path) -> None:
        write_sealed(path, [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in self.model_dump().items()])


def _is_extended(folder: RunFolder, summary: Summary) -> bool:
    """The snapshot has the last word, but it is slow to read, and so is asked only in doubt."""
    for read in RunFolder.read_spec, stored_spec:
        with suppress(UsageError):
            if all(read(folder).get(key) == summary.spec.get(key) for key in ("steps", "updates")):
                return False
            if read is stored_spec:
                return True
    return False


def stored_summary(folder: RunFolder) -> Summary | None:
    """None where there is none, or where the run has been extended since."""
    if not folder.summary.exists():
        return None
    try:
        content = read_json(folder.summary)
        version = content.get("format_version") if isinstance(content, dict) else None
        if not (isinstance(version, int) and version > FORMAT_VERSION):
            summary = Summary.checked(content, f"{folder.summary} is damaged")
            summary = summary.model_copy(update={"spec": with_old_breaks(upgraded_spec(summary.spec), folder.path)})
            return None if folder.spec.exists() and _is_extended(folder, summary) else summary
    except UsageError as error:
        raise DamagedFile(f"{error}. Running its sweep again replaces it") from None
    raise UsageError(f"{folder.summary} has the newer format {version}; upgrade emix")
