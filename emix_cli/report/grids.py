"""Tables of tasks by methods, in which only like runs share a cell."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from emix_cli.learner.registry import BUILT_IN
from emix_cli.render.curve import axis_of
from emix_cli.render.style import BACKEND_TITLES, return_format
from emix_cli.report.conditions import described
from emix_cli.report.labels import label
from emix_cli.report.results import LeftOut, Result, StoredSpec
from emix_cli.report.statistics import Values
from emix_cli.spec.origin import as_assignments, learning_settings
from emix_cli.spec.presets import Layer

# They say little about a method, and stay in its metrics and its summary.
OF_EVERY_METHOD = "epsilon", "loss", "grad_norm"
DEFAULT_REFERENCES = "emix", "qmix"
RESUMED = "how it was resumed"


def _shown(value: object) -> str:
    return as_assignments({"": value})[0][1:]


@dataclass
class Cell:
    """One task, method and set of settings: its runs differ only by their seeds."""

    results: list[Result] = field(default_factory=list)

    @property
    def spec(self) -> StoredSpec:
        return self.results[0].spec

    @property
    def scores(self) -> Values:
        return np.array([getattr(result.score, result.metric) for result in self.results])

    @property
    def over_training(self) -> list[float]:
        """Empty unless every run has the figure, since the others alone aren't the cell."""
        areas = [area for result in self.results if (area := result.over_training) is not None]
        return areas if len(areas) == len(self.results) else []

    def curves(self, key: str) -> tuple[Values, Values]:
        """The steps, and the values [run, step]. Runs are read at the first one's steps, from where all have begun."""
        curves = [curve for result in self.results if len((curve := result.summary.curve.known(key))[0])]
        steps = np.unique(curves[0][0].clip(min=max(own[0] for own, _ in curves))) if curves else np.zeros(0)
        return steps, np.array([np.interp(steps, *curve) for curve in curves] or [steps])

    def how_it_differs(self, other: "Cell") -> str:
        """In words: the settings in which it is unequal, and those that were chosen for only one of the two."""
        ours, theirs = (cell.results[0].settings for cell in (self, other))
        unequal = [key for key in self.unequal_settings(other) if key in ours]
        parts = [f"{key} {_shown(ours[key])} against {_shown(theirs[key])}" for key in unequal]
        for cell, own, others in (self, ours, theirs), (other, theirs, ours):
            parts += [
                f"{key} {_shown(own[key])}" for key in cell.spec.origin.varied if key in own.keys() - others.keys()
            ]
        return ", ".join(parts)

    def unequal_settings(self, other: "Cell") -> list[str]:
        """Those that both use, with other values, and not by a method's own defaults."""
        ours, theirs = (learning_settings(cell.results[0].settings) for cell in (self, other))
        origins = self.spec.origin, other.spec.origin
        by_design = {*origins[0].own, *origins[1].own} - {*origins[0].varied, *origins[1].varied}
        unequal = [key for key in ours if key in theirs and ours[key] != theirs[key] and key not in by_design]
        starts_apart = "init" not in unequal and origins[0].made_from.get("init") != origins[1].made_from.get("init")
        return (
            unequal
            + (["its starting weights"] if starts_apart else [])
            + ([RESUMED] if origins[0].breaks != origins[1].breaks else [])
        )


class Kind(NamedTuple):
    """What two results must have in common to stand in one table."""

    backend: str
    version: str
    preset: str
    metric: str
    recipe: str = ""  # named only where the runs have several
    scoring: str = ""  # likewise
    axis: str = ""  # named only for runs on datasets, whose progress is not in environment steps alone

    @property
    def source(self) -> str:
        recipe = f", recipe {self.recipe}" if self.recipe else ""
        parts = f"{BACKEND_TITLES[self.backend]} {self.version}", f"{self.preset} preset{recipe}", self.scoring
        return ", ".join(filter(None, [*parts, self.axis and f"from datasets, over {self.axis}"]))

    @property
    def parts(self) -> list[str]:
        return [part for part in self if part]

    @property
    def measure(self) -> str:
        return "Win rate (%)" if self.metric == "win_rate" else "Return"

    @property
    def scale(self) -> int:
        return 100 if self.metric == "win_rate" else 1


@dataclass
class ScoreGrid:
    kind: Kind
    cells: dict[tuple[str, str], Cell]  # by task and method, as they are shown
    common: Layer  # variations that every run shares
    recipes: dict[str, Layer]  # where a method has several, what sets each apart
    ranks: dict[str, int] = field(default_factory=dict)  # of tasks and methods, in the order that the user asked for

    @property
    def tasks(self) -> list[str]:
        return self._ranked(sorted({task for task, _ in self.cells}))

    def _ranked(self, labels: list[str]) -> list[str]:
        return sorted(labels, key=lambda label: self.ranks.get(label, 0))

    @property
    def algos(self) -> list[str]:
        """The built-in ones first, in their usual order."""
        present = {cell.spec.algo for cell in self.cells.values()}
        return [algo for algo in BUILT_IN if algo in present] + sorted(present - BUILT_IN.keys())

    @property
    def default_reference(self) -> str:
        return next((algo for algo in DEFAULT_REFERENCES if algo in self.algos), self.algos[0])

    @property
    def methods(self) -> list[str]:
        return self._ranked([method for algo in self.algos for method in self.methods_of(algo)])

    def form(self, task: str) -> str:
        """Of the scores in a row."""
        means = [float(cell.scores.mean()) for (own, _), cell in self.cells.items() if own == task]
        return "z.1f" if self.kind.metric == "win_rate" else return_format(means)

    def conditions(self, places: Iterable[tuple[str, str]] | None = None) -> str:
        """In sentences, of the cells at these tasks and methods, or of all."""
        wanted = self.cells.keys() & (self.cells if places is None else places)
        ordered = (place for place in product(self.tasks, self.methods) if place in wanted)
        return described({place: self.cells[place].spec.conditions for place in ordered})

    def column(self, method: str) -> dict[str, Cell]:
        return {task: self.cells[task, method] for task in self.tasks if (task, method) in self.cells}

    def methods_of(self, algo: str) -> list[str]:
        """The plain method comes first, whatever it is called."""
        own = {method: cell.spec.origin for (_, method), cell in self.cells.items() if cell.spec.algo == algo}
        return sorted(
            own, key=lambda method: (bool(own[method].configuration or getattr(method, "remark", "")), method)
        )

    def methods_logging(self) -> dict[str, list[str]]:
        """For each logged figure, the methods that have it."""
        logging: dict[str, dict[str, None]] = defaultdict(dict)
        for method in self.methods:
            for result in (result for cell in self.column(method).values() for result in cell.results):
                for figure in result.summary.curve.figures:
                    logging[figure][method] = None
        return {figure: list(methods) for figure, methods in logging.items() if figure not in OF_EVERY_METHOD}


def _grid_of(kind: Kind, results: list[Result], left_out: list[LeftOut]) -> ScoreGrid:
    labels = label(results)
    cells: dict[tuple[str, str], Cell] = defaultdict(Cell)
    for result in sorted(results, key=lambda result: result.spec.seed):
        cell = cells[labels.tasks[result.name], labels.methods[result.name]]
        if cell.results and cell.results[-1].spec.seed == result.spec.seed:
            left_out.append(LeftOut(result.name, f"the same settings and seed as {cell.results[-1].name}"))
        else:
            cell.results.append(result)
    return ScoreGrid(kind, dict(cells), labels.common, labels.recipes)


def _scoring_of(result: Result) -> str:
    return f"{result.score.episodes:,} {'fresh episodes' if result.is_fresh else 'episodes in training'}"


def make_grids(results: list[Result], left_out: list[LeftOut]) -> list[ScoreGrid]:
    """Repeated runs are added to `left_out`."""
    recipes = {(result.spec.preset, result.spec.origin.recipe) for result in results}
    by_kind: dict[Kind, list[Result]] = defaultdict(list)
    for result in results:
        spec = result.spec
        has_others = sum(preset == spec.preset for preset, _ in recipes) > 1
        kind = spec.backend, result.summary.backend_version, spec.preset, result.metric, spec.origin.recipe * has_others
        by_kind[Kind(*kind, axis=axis_of(result.settings).lower() if spec.updates else "")].append(result)
    for whole, alike in list(by_kind.items()):
        if len(set(map(_scoring_of, alike))) > 1:
            del by_kind[whole]
            for result in alike:
                by_kind[whole._replace(scoring=_scoring_of(result))].append(result)
    kinds = sorted(
        by_kind, key=lambda kind: (*kind[:3], kind.recipe, kind.metric != "win_rate", kind.scoring, kind.axis)
    )
    return [_grid_of(kind, by_kind[kind], left_out) for kind in kinds]
