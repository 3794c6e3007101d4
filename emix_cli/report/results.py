"""One run as a report sees it. Its summary is plain data here: no method is imported, and no preset is read."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from emix_cli.base.validation import Settings
from emix_cli.networks.agent_names import OWN_AGENT
from emix_cli.report.conditions import Conditions
from emix_cli.spec.origin import Origin
from emix_cli.spec.presets import Layer
from emix_cli.storage.summary import Score, Summary

FOR_TUNING = "settings were chosen by the scores of tuning runs, so only fresh seeds give a fair result"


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
    teammates: list[str] = []
    attack: str | None = None
    backend: Literal["sim", "sc2", "pettingzoo", "gymnasium"]
    algo: str
    agent: str = "gru"
    preset: str
    seed: int
    steps: Annotated[int, Field(ge=0)]
    updates: Annotated[int, Field(ge=1)] | None = None
    warm_up_map: str | None = None
    warm_up_map_steps: int = 0
    init: str | None = None
    origin: Origin
    is_agent_in_doubt: bool = False  # its method may have replaced the agent that is named

    @property
    def conditions(self) -> Conditions:
        agent = f"{self.agent} or {OWN_AGENT}" if self.is_agent_in_doubt else self.agent
        return Conditions(agent, self.steps, self.warm_up_map, self.warm_up_map_steps, self.init, self.updates)

    @property
    def budget(self) -> int:
        return (self.updates or 0) + self.steps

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
        return self.score.metric

    def last_logged(self, key: str) -> float | None:
        values = self.summary.curve.known(key)[1]
        return float(values[-1]) if len(values) else None

    @property
    def over_training(self) -> float | None:
        return self.summary.curve.over_training(self.score)


class LeftOut(NamedTuple):
    name: str
    reason: str


def in_brief(left_out: list[LeftOut]) -> list[LeftOut]:
    """A search has hundreds of runs, so they share one entry."""
    others = [each for each in left_out if each.reason != FOR_TUNING]
    n_tuning = len(left_out) - len(others)
    return [*others, LeftOut(f"{n_tuning:,} tuning run{'s' * (n_tuning > 1)}", FOR_TUNING)] if n_tuning else others
