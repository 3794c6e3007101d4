"""A report's numbers, unrounded, for other programs."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import printable
from emix_cli.report.comparisons import Comparison
from emix_cli.report.conditions import Conditions
from emix_cli.report.grids import ScoreGrid
from emix_cli.report.look import Look
from emix_cli.report.results import Result
from emix_cli.report.statistics import mean_and_deviation
from emix_cli.spec.origin import as_assignments
from emix_cli.storage.summary import SPLITS

Record = dict[str, Any]
Environment = dict[tuple[str, str], list[Result]]  # of marl-eval, by task and method


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(value)


def as_csv(records: Iterable[Record]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    for number, record in enumerate(records):
        if not number:
            writer.writerow(record)
        writer.writerow(map(_inert, record.values()))
    return text.getvalue()


def _moments(name: str, values: Iterable[float | None]) -> Record:
    mean, deviation = mean_and_deviation(values)
    return {f"{name}_mean": mean, f"{name}_std": deviation}


def kind_of(grid: ScoreGrid) -> Record:
    return {key: value for key, value in grid.kind._asdict().items() if key not in ("recipe", "scoring")}


def cell_records(grid: ScoreGrid) -> Iterator[Record]:
    for method in grid.methods:
        for task, cell in grid.column(method).items():
            yield (
                {"task": task, "method": method, **kind_of(grid), "recipe": cell.spec.origin.recipe}
                | {"steps": cell.spec.steps, "seeds": len(cell.results)}
                | _moments("final", cell.scores.tolist())
                | _moments("over_training", cell.over_training)
                | _moments("observed_surprise", [result.score.observed_surprise for result in cell.results])
                | _moments("surprise_per_episode", [result.score.surprise_per_episode for result in cell.results])
                | _moments("surprise_per_step", [result.score.surprise_per_step for result in cell.results])
                | cell.spec.conditions._asdict()
            )


def run_records(grid: ScoreGrid) -> Iterator[Record]:
    for (task, method), cell in sorted(grid.cells.items()):
        for result in cell.results:
            yield (
                {"task": task, "method": method, **kind_of(grid), "recipe": cell.spec.origin.recipe}
                | {"run": result.name, "seed": result.spec.seed}
                | {"steps": result.spec.steps, "seconds": result.summary.seconds}
                | result.score.model_dump(exclude=set(SPLITS))
                | {"over_training": result.over_training, "by_opponent": result.score.by_opponent or None}
                | cell.spec.conditions._asdict()
            )


def battle_records(grid: ScoreGrid) -> Iterator[Record]:
    """Each run's final win rate in each battle of its set, and in those that it was only tested on."""
    for (task, method), cell in sorted(grid.cells.items()):
        for result in cell.results:
            run = {"task": task, "method": method, **kind_of(grid), "run": result.name, "seed": result.spec.seed}
            for name, rate in (result.score.by_map | result.score.unseen).items():
                yield run | {"battle": name, "trained_on": name in result.score.by_map, "win_rate": rate}


def comparison_records(grid: ScoreGrid, comparisons: list[Comparison]) -> Iterator[Record]:
    for comparison in comparisons:
        fields = {"reference" if key == "method" else key: value for key, value in comparison._asdict().items()}
        low, high = fields.pop("interval") or (None, None)
        later = {"difference_low": low, "difference_high": high} | {
            k: fields.pop(k) for k in ("differences", "seeds_needed")
        }
        for side, place in zip(("reference", "other"), comparison.places, strict=True):
            later |= {f"{side}_{key}": value for key, value in grid.cells[place].spec.conditions._asdict().items()}
        recipe = grid.cells[comparison.task, comparison.method].spec.origin.recipe
        yield fields | {"winner": comparison.winner} | kind_of(grid) | {"recipe": recipe} | later


def curve_records(grid: ScoreGrid) -> Iterator[Record]:
    """Every evaluation of every run."""
    for (task, method), cell in sorted(grid.cells.items()):
        conditions = cell.spec.conditions._asdict()
        for result in cell.results:
            run, curve = {"task": task, "method": method, **kind_of(grid), "run": result.name}, result.summary.curve
            wins = curve.known("win_rate")[1].tolist() if result.metric == "win_rate" else curve.win_rate
            for step, win_rate, mean_return in zip(curve.step, wins, curve.mean_return, strict=True):
                test = {"seed": result.spec.seed, "step": step, "win_rate": win_rate, "mean_return": mean_return}
                yield run | test | conditions


def band_records(grid: ScoreGrid, look: Look) -> Iterator[Record]:
    """The lines and the bands of the learning curves, as they are drawn."""
    for (task, method), cell in sorted(grid.cells.items()):
        steps, values = cell.curves(grid.kind.metric)
        for step, centre, low, high in np.transpose([steps, *look.summarise(values)]).tolist():
            place = {"task": task, "method": method, **kind_of(grid), "seeds": len(values), "step": int(step)}
            band = {"centre": look.centre, "band": look.band, "value": centre, "low": low, "high": high}
            yield place | band | cell.spec.conditions._asdict()


def _even_tests(result: Result, n_tests: int) -> NDArray[np.intp]:
    """marl-eval takes tests as evenly spaced, so these are the nearest to each of `n_tests` even marks."""
    steps = np.array(result.summary.curve.step)
    return np.searchsorted((steps[:-1] + steps[1:]) / 2, np.linspace(steps[0], steps[-1], n_tests))


def _most_even_tests(results: list[Result]) -> int:
    """As many as every run can fill without taking a test twice."""
    counts = range(min(len(result.summary.curve.step) for result in results), 0, -1)
    return next(count for count in counts if all(np.diff(_even_tests(result, count)).all() for result in results))


def _marl_eval_run(result: Result, n_tests: int) -> Record:
    curve, score = result.summary.curve, result.summary.best or result.score
    keys = {"return": "mean_return"} | ({"win_rate": "win_rate"} if result.metric == "win_rate" else {})
    values = {name: curve.known(key)[1].tolist() for name, key in keys.items()}
    run: Record = {
        f"step_{number}": {"step_count": curve.step[test]} | {name: [values[name][test]] for name in keys}
        for number, test in enumerate(_even_tests(result, n_tests), 1)
    }
    # Its interval is the last step_count over the number of them, which is too short when the first is 0.
    # So the absolute metrics, of the best checkpoint on fresh episodes, carry the count that makes it right.
    calibration = {"step_count": round((n_tests + 1) * curve.step[-1] / max(n_tests - 1, 1))}
    return run | {"absolute_metrics": calibration | {name: [getattr(score, key)] for name, key in keys.items()}}


def _environments(grid: ScoreGrid) -> dict[str, Environment]:
    """Each has one axis, so its runs have one budget, and their curves begin together."""
    by_axis: dict[tuple[int, int], Environment] = defaultdict(lambda: defaultdict(list))
    for place, cell in sorted(grid.cells.items()):
        for result in cell.results:
            unscored_steps = result.spec.warm_up_map_steps if result.summary.curve.step[0] else 0
            by_axis[result.spec.budget, unscored_steps][place].append(result)
    named = {}
    for (steps, start), cells in sorted(by_axis.items()):
        axis = [str(steps), *[f"from-{start}"] * bool(start)] if len(by_axis) > 1 else []
        named["-".join([*grid.kind.parts, *axis])] = cells
    return named


def _marl_eval_names(cells: Environment) -> dict[str, str]:
    """Only a method's name has room for the conditions in which it differs from others on the same task."""
    had: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    on_task = defaultdict(set)
    for (task, method), results in cells.items():
        for key, text in zip(Conditions._fields, as_assignments(results[0].spec.conditions._asdict()), strict=True):
            had[method][key].add(text)
            on_task[task, key].add(text)
    unlike = dict.fromkeys(key for (_, key), texts in on_task.items() if len(texts) > 1)
    names = {}
    for method, own in had.items():
        unsaid = "; ".join(" or ".join(sorted(own[key])) for key in unlike if any(t not in method for t in own[key]))
        # marl-eval refuses a comma in a method's name.
        names[method] = (f"{method} [{unsaid}]" if unsaid else method).replace(",", ";")
    return names


def as_marl_eval(grids: list[ScoreGrid]) -> str:
    """Environment, task, method, run, test."""
    content: Record = {}
    for name, cells in (pair for grid in grids for pair in _environments(grid).items()):
        n_tests = _most_even_tests([result for results in cells.values() for result in results])
        names = _marl_eval_names(cells)
        for (task, method), results in cells.items():
            runs = {f"run_{number}": _marl_eval_run(result, n_tests) for number, result in enumerate(results, 1)}
            content.setdefault(name, {}).setdefault(task, {})[names[method]] = runs
    return json.dumps(content)
