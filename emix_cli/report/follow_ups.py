"""What it would take to decide the comparisons that a report leaves open."""

from pathlib import Path
from typing import NamedTuple

from emix_cli.base.errors import command
from emix_cli.envs.team_names import classes_among
from emix_cli.report.comparisons import Comparison, places_of
from emix_cli.report.grids import ScoreGrid
from emix_cli.report.statistics import POWER
from emix_cli.report.tables import MISSING, Table
from emix_cli.spec.seeds import FIRST_TUNING_SEED
from emix_cli.sweep.grid import MAX_RUNS

SEEDS_FOR_AN_ESTIMATE, MOST_SEEDS = 5, MAX_RUNS // 2


class FollowUp(NamedTuple):
    comparison: Comparison
    seeds: int | None  # for each side; None where no sweep could hold enough
    is_estimate: bool
    line: str  # the command that trains them

    @property
    def advice(self) -> str:
        c = self.comparison
        subject = f"{c.method} against {c.other} on {c.task} is undecided."
        if self.is_estimate:
            return f"{subject} If the difference is as large as it looks, {self.seeds} fresh seeds each should show it:"
        return f"{subject} One seed says nothing of the spread, so start with {self.seeds}:"


def follow_ups(grid: ScoreGrid, comparisons: list[Comparison], root: Path) -> list[FollowUp]:
    """New seeds go in a new folder. Adding seeds until a test passes would find differences that aren't there."""
    found, root = [], root if root.name not in ("", "..") else root.resolve()
    for c in (c for c in comparisons if not c.winner):
        cells = [grid.cells[place] for place in c.places]
        is_estimate = min(len(cell.results) for cell in cells) > 1
        seeds = c.seeds_needed if is_estimate else SEEDS_FOR_AN_ESTIMATE
        if not seeds or seeds > MOST_SEEDS:
            found.append(FollowUp(c, None, is_estimate, ""))
            continue
        used = [r.spec.seed for cell in cells for r in cell.results if r.spec.seed < FIRST_TUNING_SEED - 2 * MAX_RUNS]
        specs = [cell.spec for cell in cells]
        names_code = any(":" in spec.algo + spec.agent or spec.env or classes_among(vars(spec)) for spec in specs)
        words = [word for cell in cells for word in ("--like", cell.results[0].path)]
        words += ["--first-seed", str(max(used, default=-1) + 1), "--seeds", str(seeds)]
        words += ["--out", root.parent / f"{root.name}-more", *["--trust"] * names_code]
        found.append(FollowUp(c, seeds, is_estimate, command("sweep", *words)))
    return found


def seeds_table(grid: ScoreGrid, found: list[FollowUp]) -> Table:
    """The commands are left out, since a report gets published and they spell out the user's folders."""
    rows = [
        [*each.comparison[:3], f"{each.seeds or f'over {MOST_SEEDS}'}" if each.is_estimate else MISSING]
        for each in found
    ]
    note = (
        f"With this many fresh seeds on each side, a test of that pair alone has an {POWER:.0%} chance to show the "
        "difference, if the means and deviations are as measured. From few seeds, that is a rough guide. "
        f"{grid.conditions(places_of(each.comparison for each in found))}"
    )
    return Table(f"Seeds that would decide: {grid.kind.source}", note, ["Task", "Method", "Against", "Seeds"], rows, 3)
