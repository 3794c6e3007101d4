"""Reading a folder of runs into tables of tasks by methods, in which only like runs share a cell."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emix_cli.algorithms.settings import METHODS
from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.errors import EmixError, UsageError
from emix_cli.render.style import BACKEND_TITLES
from emix_cli.run.folder import RunFolder
from emix_cli.run.spec import RunSpec
from emix_cli.study import summary as summaries
from emix_cli.study.statistics import Values
from emix_cli.study.summary import Score, Summary
from emix_cli.study.variation import as_assignments, departures, learning_settings, task_options


class Result(NamedTuple):
    name: str
    spec: RunSpec
    summary: Summary
    score: Score  # of the checkpoint that the report is about

    @property
    def metric(self) -> str:
        return "mean_return" if self.score.win_rate is None else "win_rate"

    def curve(self, key: str) -> tuple[Values, Values]:
        steps, values = (np.array(getattr(self.summary.curve, name), float) for name in ("step", key))
        return steps[~np.isnan(values)], values[~np.isnan(values)]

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


@dataclass
class Cell:
    """One task, method and set of settings: its runs differ only by their seeds."""

    results: list[Result] = field(default_factory=list)

    @property
    def spec(self) -> RunSpec:
        return self.results[0].spec

    @property
    def scores(self) -> Values:
        return np.array([getattr(result.score, result.metric) for result in self.results])

    def is_comparable_with(self, other: "Cell") -> bool:
        """Neither has changed a setting that both use, unless both have, alike."""
        ours, theirs = learning_settings(self.spec), learning_settings(other.spec)
        changed = departures(self.spec) | departures(other.spec)
        return all(ours[key] == theirs[key] for key in changed if key in ours and key in theirs)


class Kind(NamedTuple):
    """What two results must have in common to stand in one table."""

    backend: str
    version: str
    preset: str
    metric: str

    @property
    def source(self) -> str:
        return f"{BACKEND_TITLES[self.backend]} {self.version}, {self.preset} preset"

    @property
    def measure(self) -> str:
        return "Win rate (%)" if self.metric == "win_rate" else "Return"

    @property
    def scale(self) -> int:
        return 100 if self.metric == "win_rate" else 1


@dataclass
class Board:
    kind: Kind
    cells: dict[tuple[str, str], Cell]  # by task and method, as they are shown
    common: list[str]  # departures from the preset that every run shares

    @property
    def tasks(self) -> list[str]:
        return sorted({task for task, _ in self.cells})

    @property
    def methods(self) -> list[str]:
        ranks = {method: list(METHODS).index(cell.spec.algo) for (_, method), cell in self.cells.items()}
        return sorted(ranks, key=lambda method: (ranks[method], method))

    def column(self, method: str) -> dict[str, Cell]:
        return {task: self.cells[task, method] for task in self.tasks if (task, method) in self.cells}

    def methods_of(self, algo: str) -> list[str]:
        return [method for method in self.methods if next(iter(self.column(method).values())).spec.algo == algo]


def _labelled(name: str, settings: dict[str, Any]) -> str:
    return f"{name} ({', '.join(as_assignments(settings))})" if settings else name


def _board(kind: Kind, results: list[Result], left_out: list[LeftOut]) -> Board:
    values: dict[str, set[str]] = defaultdict(set)
    scenarios: dict[str, list[Any]] = defaultdict(list)
    for result in results:
        for key, value in learning_settings(result.spec).items():
            values[key].add(json.dumps(value))
        if result.spec.scenario not in scenarios[result.spec.task.name]:
            scenarios[result.spec.task.name].append(result.spec.scenario)
    cells: dict[tuple[str, str], Cell] = defaultdict(Cell)
    common: dict[str, Any] = {}
    for result in sorted(results, key=lambda result: result.spec.seed):
        spec, changed = result.spec, departures(result.spec)
        common |= {key: value for key, value in changed.items() if len(values[key]) == 1}
        namesakes = scenarios[spec.task.name]
        variant = {"scenario": namesakes.index(spec.scenario) + 1} if len(namesakes) > 1 else {}
        task = _labelled(spec.task.name, variant | task_options(spec))
        cell = cells[task, _labelled(spec.method_title, {key: changed[key] for key in changed if key not in common})]
        if cell.results and cell.results[-1].spec.seed == spec.seed:
            left_out.append(LeftOut(result.name, f"the same settings and seed as {cell.results[-1].name}"))
        else:
            cell.results.append(result)
    return Board(kind, dict(cells), as_assignments(common))


def _summary_of(folder: RunFolder, episodes: int | None) -> Summary:
    """A run from `emix train` is scored now, where that takes moments and imports nothing that it names."""
    if summary := summaries.stored_summary(folder):
        return summary
    spec, tests = summaries.read_spec(folder), summaries.read_tests(folder)
    if (step := tests[-1]["step"] if tests else 0) < spec.learner.steps:
        cause = f"; it failed: {folder.failure.read_text('utf-8', 'replace')}" if folder.failure.exists() else ""
        raise EmixError(f"unfinished, at step {step:,} of {spec.learner.steps:,}{cause}")
    is_playable = spec.task.backend == "sim" and summaries.trained_on(folder) == SIMULATOR_VERSION
    is_playable = is_playable and folder.latest.exists() and folder.best.exists()
    return summaries.summarise(folder, spec, (episodes or summaries.default_episodes(spec)) if is_playable else None)


def read_results(root: Path, best: bool, episodes: int | None) -> tuple[list[Board], list[LeftOut]]:
    """Every run at or below `root`. With `best`, scores are of each run's best.pt, not of its last checkpoint."""
    if not root.is_dir():
        raise UsageError(f"there is no folder {root}")
    names = RunFolder(root).spec.name, RunFolder(root).summary.name
    paths = sorted({file.parent for name in names for file in root.rglob(name)})
    if not paths:
        raise UsageError(f"there are no runs in {root}")
    by_kind: dict[Kind, list[Result]] = defaultdict(list)
    left_out = []
    for path in paths:
        name = path.relative_to(root).as_posix() if path != root else root.resolve().name
        try:
            summary = _summary_of(RunFolder(path), episodes)
            if (score := summary.best if best else summary.last) is None:
                raise EmixError("its best.pt has no score on fresh episodes")
            result = Result(name, RunSpec.from_flat(summary.spec), summary, score)
        except (EmixError, OSError) as error:
            left_out.append(LeftOut(name, str(error)))
        else:
            by_kind[Kind(result.spec.task.backend, summary.backend_version, result.spec.preset, result.metric)].append(
                result
            )
    if not by_kind:
        raise UsageError(f"no run in {root} can be reported; {left_out[0].name}: {left_out[0].reason}")
    kinds = sorted(by_kind, key=lambda kind: (*kind[:3], kind.metric != "win_rate"))
    return [_board(kind, by_kind[kind], left_out) for kind in kinds], left_out
