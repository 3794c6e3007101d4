"""The scores and the curves of runs on sets, battle by battle."""

from dataclasses import replace

from emix_cli.report.figures import Plot, learning_curves
from emix_cli.report.grids import Cell, ScoreGrid
from emix_cli.report.look import Look
from emix_cli.report.results import Result
from emix_cli.report.tables import MISSING, Table, spread
from emix_cli.storage.summary import OF_A_MAP

MOST_PANELS = 48


def _rates(result: Result) -> dict[tuple[str, str], float]:
    """By battle, and by whether the run trained on it."""
    sides = {"yes": result.score.by_map, "no": result.score.unseen}
    return {(name, side): 100 * rate for side, rates in sides.items() for name, rate in rates.items()}


def scores_by_battle(grid: ScoreGrid) -> Table:
    """Empty where no run was scored on several."""
    rows = []
    for task in grid.tasks:
        cells = [grid.cells.get((task, method), Cell()) for method in grid.methods]
        rates = [list(map(_rates, cell.results)) for cell in cells]
        for key in dict.fromkeys(key for own in rates for run in own for key in run):
            rows.append(
                [task, *key, *(spread([run.get(key) for run in own], ".1f") if own else MISSING for own in rates)]
            )
    note = (
        f"Mean ± standard deviation over seeds. A set's final score is the mean of its own battles. {grid.conditions()}"
    )
    header = ["Task", "Battle", "Trained on", *grid.methods]
    return Table(f"Win rate (%) in each battle: {grid.kind.source}", note, header, rows, 3)


def curves_by_battle(grid: ScoreGrid, look: Look) -> list[Plot]:
    """One figure for each set."""
    plots = []
    for task in grid.tasks:
        cells: dict[tuple[str, str], Cell] = {}
        for method in grid.methods:
            for result in grid.cells.get((task, method), Cell()).results:
                curve = result.summary.curve
                for name, rates in [(key, column) for key, column in curve if key.startswith(OF_A_MAP)][:MOST_PANELS]:
                    summary = result.summary.model_copy(update={"curve": curve.model_copy(update={"win_rate": rates})})
                    cell = cells.setdefault((name.removeprefix(OF_A_MAP), method), Cell())
                    cell.results.append(result._replace(summary=summary))
        if cells:
            plot = learning_curves(replace(grid, cells=cells), look)
            plots.append(plot._replace(name=f"battles-{task}", caption=f"Each battle of {task}. {plot.caption}"))
    return plots
