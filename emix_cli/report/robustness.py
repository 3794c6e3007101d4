"""One table's methods under disturbance: the scores, their tests and their figure."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from emix_cli.report import exports, tables
from emix_cli.report.comparisons import bold_cells, compare
from emix_cli.report.disturbances import Disturbance
from emix_cli.report.figures import Plot, add_legend, draw_points, pens_of, style_panel
from emix_cli.report.grids import ScoreGrid
from emix_cli.report.look import Look
from emix_cli.report.remarks import Remarked
from emix_cli.report.tables import MISSING, Bold, Table

UNDISTURBED = "None"


class Robustness:
    def __init__(self, grid: ScoreGrid, twins: list[tuple[Disturbance, ScoreGrid]], reference: str | None) -> None:
        self.grid, self.twins = grid, twins
        self.levels = [(UNDISTURBED, grid), *((disturbance.title, twin) for disturbance, twin in twins)]
        self.comparisons = [compare(twin, reference or grid.default_reference) for _, twin in self.levels]

    def scores(self) -> Table:
        grid, rows = self.grid, []
        for task in grid.tasks:
            for (title, twin), comparisons in zip(self.levels, self.comparisons, strict=True):
                if task in twin.tasks:
                    bold = bold_cells(comparisons)
                    texts = (self._text(twin, task, method, (task, method) in bold) for method in grid.methods)
                    rows.append([task, title, *texts])
        counts = sorted({r.score.episodes for _, twin in self.twins for c in twin.cells.values() for r in c.results})
        note = (
            f"The same checkpoints on {' or '.join(f'{count:,}' for count in counts)} episodes at each level: mean ± "
            "standard deviation over seeds (seeds). Action noise is the chance of a random action, and observation "
            "noise the deviation of Gaussian noise in each feature. Dropped agents never act. An opponent, "
            "teammates or an attack replace those that a run was trained with. "
            "Bold marks a cell that wins all its tests. "
            f"{grid.conditions()}"
        )
        title = f"{grid.kind.measure} under disturbance: {grid.kind.source}"
        return Table(title, note, ["Task", "Disturbance", *grid.methods], rows, 2)

    @staticmethod
    def _text(grid: ScoreGrid, task: str, method: str, bold: bool) -> str:
        if not (cell := grid.cells.get((task, method))):
            return MISSING
        score = tables.spread((grid.kind.scale * cell.scores).tolist(), grid.form(task))
        return (Bold if bold else Remarked)(score, str(len(cell.results)))

    def tests(self) -> Table:
        each = [(title, tables.tests(twin, c)) for (title, twin), c in zip(self.levels, self.comparisons, strict=True)]
        rows = sorted(
            ([row[0], title, *row[1:]] for title, table in each[1:] for row in table.rows), key=lambda r: r[0]
        )
        first, title = each[0][1], f"Mann-Whitney tests under disturbance: {self.grid.kind.source}"
        note = f"Each level is adjusted by itself. {first.note}"
        return Table(title, note, ["Task", "Disturbance", *first.header[1:]], rows, 4)

    def records(self) -> Iterator[dict[str, Any]]:
        for family, level, twin in [(UNDISTURBED, 0, self.grid), *((d.family, d.level, t) for d, t in self.twins)]:
            for (task, method), cell in sorted(twin.cells.items()):
                conditions = cell.spec.conditions._asdict()
                for result in cell.results:
                    run = {"task": task, "method": method, **exports.kind_of(twin), "run": result.name}
                    score = result.score.model_dump(include={"episodes", "win_rate", "mean_return", "mean_length"})
                    yield run | {"seed": result.spec.seed, "disturbance": family, "level": level} | score | conditions

    def plot(self, look: Look) -> Plot:
        grid, pens = self.grid, pens_of(self.grid)
        families = list(dict.fromkeys(disturbance.family for disturbance, _ in self.twins))
        tasks = [task for task in grid.tasks if any(task in twin.tasks for _, twin in self.twins)]
        panels = list(itertools.product(tasks, families))
        figure, across = look.panelled(f"Under disturbance: {grid.kind.source}", len(panels), len(grid.methods))
        # Where they fit, a task's panels get a row of their own.
        across = len(families) if 1 < len(families) <= across else across
        for panel, (task, family) in enumerate(panels, 1):
            axes = figure.add_subplot(math.ceil(len(panels) / across), across, panel)
            levels = [(0, grid), *((d.level, twin) for d, twin in self.twins if d.family == family)]
            is_named = isinstance(levels[-1][0], str)
            places = np.arange(len(levels)) if is_named else np.array([level for level, _ in levels], float)
            for number, method in enumerate(grid.methods):
                cells = [twin.cells.get((task, method)) for _, twin in levels]
                scores = [grid.kind.scale * cell.scores if cell else np.array([np.nan]) for cell in cells]
                # Side by side, or the bars would hide each other.
                shift = (number - (len(grid.methods) - 1) / 2) * places[-1] * (0.05 if is_named else 0.01)
                colour, dashes = pens[method]
                draw_points(axes, places + shift, scores, look, "o" if is_named else "o" + dashes, colour)
            if is_named:
                axes.set_xticks(places, ["its own", *(str(level) for level, _ in levels[1:])], parse_math=False)
                axes.margins(x=0.3)
            style_panel(axes, task, family, grid.kind.measure)
            if grid.kind.metric == "win_rate":
                axes.set_ylim(-3, 103)
        add_legend(figure, grid.methods, pens, 3)
        return Plot("robustness", f"Under disturbance. {look.key('Points', 'bars')}", figure)
