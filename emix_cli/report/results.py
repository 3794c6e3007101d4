"""Reading a folder of runs. A summary is plain data here: no method is imported, and no preset is read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field

from emix_cli.envs.tasks import rules_version
from emix_cli.errors import EmixError, UsageError, command, known_name
from emix_cli.evaluation.summaries import default_episodes, summarise
from emix_cli.report.statistics import Values
from emix_cli.settings import Settings
from emix_cli.spec.origin import Origin
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import RunSpec
from emix_cli.status import count, doing, note
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import read_history, stored_spec
from emix_cli.storage.summary import Score, Summary, stored_summary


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
    backend: Literal["sim", "sc2", "pettingzoo", "gymnasium"]
    algo: str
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


def _can_be_played(folder: RunFolder, spec: RunSpec, trained_on: str) -> bool:
    """In moments, and without importing anything that it names."""
    if not (spec.backend == "sim" and trained_on == rules_version(spec.task) and folder.latest.exists()):
        return False
    from emix_cli.storage.checkpoint import load_checkpoint

    return not load_checkpoint(folder.latest).own_agent


def _summary_now(folder: RunFolder, episodes: int | None) -> Summary:
    """Of a run from `emix train`."""
    history = read_history(folder)
    spec, resume = RunSpec.from_flat(history.spec), command("train", "--resume", folder.path)
    if (step := history.tests[-1]["step"] if history.tests else 0) < spec.learner.steps:
        cause = f"; it failed: {folder.failure.read_text('utf-8', 'replace')}" if folder.failure.exists() else ""
        raise EmixError(f"unfinished, at step {step:,} of {spec.learner.steps:,}{cause}")
    if not history.starts:
        raise EmixError(f"it has no {folder.starts.name}, which names the version that it was trained on")
    if folder.snapshot.exists() and not folder.latest.exists():
        raise EmixError(f"it has no {folder.latest.name}; {resume} restores it")
    can_play = _can_be_played(folder, spec, history.trained_on)
    return summarise(folder, spec, (episodes or default_episodes(spec.backend)) if can_play else None, [], True)


def _on_episodes(folder: RunFolder, summary: Summary, episodes: int | None) -> Summary:
    """A sweep's run is scored again if it was scored on another number."""
    if episodes in (None, summary.last.episodes):
        return summary
    if folder.holds_a_run and _can_be_played(folder, RunSpec.from_flat(summary.spec), summary.backend_version):
        return _summary_now(folder, episodes)
    note(f"some runs can't be played here, and keep their scores; their sweep with --episodes {episodes} plays them.")
    return summary


class Filter:
    """Keeps the runs of some methods and tasks. An empty list keeps all."""

    def __init__(self, methods: Sequence[str] = (), tasks: Sequence[str] = ()) -> None:
        self.wanted = {"method": methods, "task": tasks}
        self.seen: dict[str, dict[str, None]] = {"method": {}, "task": {}}

    def keeps(self, spec: StoredSpec) -> bool:
        names = {"method": (spec.algo, spec.origin.title), "task": (spec.task_name,)}
        for what in names:
            self.seen[what] |= dict.fromkeys(names[what])
        return all(
            not wanted or {name.lower() for name in wanted} & {name.lower() for name in names[what]}
            for what, wanted in self.wanted.items()
        )

    def refuse_unseen(self) -> None:
        for what, wanted in self.wanted.items():
            for name in wanted if self.seen[what] else ():
                known_name(what, name, self.seen[what])


def read_results(
    root: Path, best: bool, episodes: int | None, chosen: Filter | None = None
) -> tuple[list[Result], list[LeftOut]]:
    """Every run at or below `root`. With `best`, scores are of each run's best.pt, not of its last checkpoint."""
    if not root.is_dir():
        raise UsageError(f"there is no folder {root}")
    names = RunFolder(root).spec.name, RunFolder(root).summary.name, RunFolder(root).snapshot.name
    paths = sorted({file.parent for name in names for file in root.rglob(name)})
    if not paths:
        raise UsageError(f"there are no runs in {root}")
    results, left_out, chosen = [], [], chosen or Filter()
    with doing("Reading", runs=len(paths)):
        for path in paths:
            name, folder = path.relative_to(root).as_posix() if path != root else root.resolve().name, RunFolder(path)
            try:
                summary = stored_summary(folder)
                spec = StoredSpec.checked(summary.spec if summary else stored_spec(folder), path)
                if chosen.keeps(spec):
                    summary = _on_episodes(folder, summary, episodes) if summary else _summary_now(folder, episodes)
                    if (score := summary.best if best else summary.last) is None:
                        raise EmixError("its best.pt has no score on fresh episodes")
                    results.append(Result(name, spec, summary, score, path))
            except (EmixError, OSError) as error:
                left_out.append(LeftOut(name, str(error)))
            count(runs=1)
    chosen.refuse_unseen()
    if not results:
        why = f"{left_out[0].name}: {left_out[0].reason}" if left_out else "none is of those methods on those tasks"
        raise UsageError(f"no run in {root} can be reported; {why}")
    return results, left_out
