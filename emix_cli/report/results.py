"""One run as a report sees it. Its summary is plain data here: no method is imported, and no preset is read."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field

from emix_cli.report.statistics import Values
from emix_cli.spec.origin import Origin
from emix_cli.spec.presets import Layer
from emix_cli.storage.summary import Score, Summary
from emix_cli.validation import Settings


class _NamedScenario(Settings):
    model_config = ConfigDict(extra="allow")

    name: str


class StoredSpec(Settings):
    """The keys that a report reads by name."""

    model_config = ConfigDict(extra="ignore")

    map: str | None = None
    scenario: _NamedScenario | None = None
    env: str | None = None
    env_args: dict[str, Any] = {}
    opponent: str | None = None
    backend: Literal["sim", "sc2", "pettingzoo", "gymnasium"]
    algo: str
    agent: str = "gru"
    preset: str
    seed: int
    steps: Annotated[int, Field(ge=1)]
    origin: Origin

    @property
    def task_name(self) -> str:
        return self.scenario.name if self.scenario else str(self.map or self.env)


class Result(NamedTuple):
    name: str
    spec: StoredSpec
    summary: Summary
    score: Score  # of the checkpoint that the report is about
    path: Path
    is_fresh: bool = True  # false where the score is that of the last evaluation in training

    @property
    def settings(self) -> Layer:
        return self.summary.spec

    @property
    def metric(self) -> str:
        return "mean_return" if self.score.win_rate is None else "win_rate"

    def curve(self, key: str) -> tuple[Values, Values]:
        """Empty for a figure that the run never logged."""
        steps = np.array(self.summary.curve.step, float)
        values = np.array(dict(self.summary.curve).get(key, [None] * len(steps)), float)
        return steps[~np.isnan(values)], values[~np.isnan(values)]

    def last_logged(self, key: str) -> float | None:
        values = self.curve(key)[1]
        return float(values[-1]) if len(values) else None

    @property
    def over_training(self) -> float:
        """The area under the learning curve, over its length."""
        steps, values = self.curve(self.metric)
        return (
            float(np.trapezoid(values, steps) / np.ptp(steps)) if len(steps) > 1 else getattr(self.score, self.metric)
        )


class LeftOut(NamedTuple):
    name: str
    reason: str
