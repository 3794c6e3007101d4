"""Finding the cells of a table that differ only in one numeric setting."""

from collections import defaultdict
from typing import NamedTuple

from emix_cli.report.grids import Cell, ScoreGrid
from emix_cli.report.remarks import Remarked
from emix_cli.spec.origin import as_assignments


class Series(NamedTuple):
    task: str
    title: str
    method: str  # whose colour it takes
    cells: dict[float, Cell]  # by the setting's value, rising


def _series_along(grid: ScoreGrid, task: str, key: str) -> list[Series]:
    lines: dict[str, dict[float, str]] = defaultdict(dict)
    for method in (method for algo in grid.algos for method in grid.methods_of(algo) if (task, method) in grid.cells):
        cell = grid.cells[task, method]
        value = cell.results[0].settings.get(key)
        if not isinstance(value, int | float) or isinstance(value, bool):
            continue
        for members in lines.values():
            first = grid.cells[task, next(iter(members.values()))]
            is_same_code = (first.spec.algo, first.spec.origin.made_from) == (
                cell.spec.algo,
                cell.spec.origin.made_from,
            )
            if is_same_code and cell.unequal_settings(first) == [key]:
                members.setdefault(value, method)
                break
        else:
            lines[method][value] = method
    found = []
    for method, members in ((method, members) for method, members in lines.items() if len(members) > 1):
        [own] = as_assignments({key: next(iter(members))})
        remarks = [remark for remark in getattr(method, "remark", "").split(", ") if remark != own]
        title = Remarked(getattr(method, "main", method), ", ".join(remarks))
        found.append(
            Series(task, title, method, {value: grid.cells[task, members[value]] for value in sorted(members)})
        )
    return found


def swept_settings(grid: ScoreGrid) -> dict[str, list[Series]]:
    keys = dict.fromkeys(key for cell in grid.cells.values() for key in cell.spec.origin.varied)
    found = {key: [series for task in grid.tasks for series in _series_along(grid, task, key)] for key in keys}
    return {key: series for key, series in found.items() if series}
