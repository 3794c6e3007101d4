"""A report's numbers, unrounded, for other programs."""

import csv
import io
import json
from collections.abc import Iterator
from typing import Any

from emix_cli.errors import printable
from emix_cli.report.boards import Board
from emix_cli.report.comparisons import Comparison
from emix_cli.report.results import Result
from emix_cli.report.statistics import mean_and_deviation

Record = dict[str, Any]


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)


def as_csv(records: list[Record]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([list(records[0]), *(map(_inert, record.values()) for record in records)])
    return text.getvalue()


def _moments(name: str, values: list[float | None]) -> Record:
    mean, deviation = mean_and_deviation(values)
    return {f"{name}_mean": mean, f"{name}_std": deviation}


def _kind(board: Board) -> Record:
    return {key: value for key, value in board.kind._asdict().items() if key != "recipe"}


def cell_records(board: Board) -> Iterator[Record]:
    for method in board.methods:
        for task, cell in board.column(method).items():
            yield (
                {"task": task, "method": method, **_kind(board)}
                | {"steps": cell.spec.steps, "seeds": len(cell.results)}
                | _moments("final", cell.scores.tolist())
                | _moments("over_training", [result.over_training for result in cell.results])
                | _moments("observed_surprise", [result.score.observed_surprise for result in cell.results])
                | {"recipe": cell.spec.origin.recipe}
            )


def run_records(board: Board) -> Iterator[Record]:
    for (task, method), cell in sorted(board.cells.items()):
        for result in cell.results:
            yield (
                {"task": task, "method": method, **_kind(board), "run": result.name, "seed": result.spec.seed}
                | {"steps": result.spec.steps, "seconds": result.summary.seconds}
                | result.score.model_dump()
                | {"over_training": result.over_training, "recipe": result.spec.origin.recipe}
            )


def comparison_records(board: Board, comparisons: list[Comparison]) -> Iterator[Record]:
    """The reference's column stands twice, since scripts know it as "emix"."""
    for comparison in comparisons:
        fields = {"emix" if key == "method" else key: value for key, value in comparison._asdict().items()}
        recipe = board.cells[comparison.task, comparison.method].spec.origin.recipe
        yield fields | {"winner": comparison.winner} | _kind(board) | {"reference": comparison.method, "recipe": recipe}


def _marl_eval_run(result: Result) -> Record:
    """Its "absolute metrics" are those of the best checkpoint, on fresh episodes."""
    curve, score = result.summary.curve, result.summary.best or result.score
    keys = {"return": "mean_return"} | ({"win_rate": "win_rate"} if result.metric == "win_rate" else {})
    run: Record = {
        f"step_{number + 1}": {"step_count": step} | {name: [getattr(curve, key)[number]] for name, key in keys.items()}
        for number, step in enumerate(curve.step)
    }
    return run | {"absolute_metrics": {name: [getattr(score, key)] for name, key in keys.items()}}


def as_marl_eval(boards: list[Board]) -> str:
    """Environment, task, method, run, test. Each table is an environment, so that marl-eval pools nothing unlike."""
    content: Record = {}
    for board in boards:
        tasks = content.setdefault("-".join(board.kind.parts), {})
        for (task, method), cell in sorted(board.cells.items()):
            runs = {f"run_{number}": _marl_eval_run(result) for number, result in enumerate(cell.results, 1)}
            # marl-eval refuses a comma in a method's name.
            tasks.setdefault(task, {})[method.replace(",", ";")] = runs
    return json.dumps(content)
