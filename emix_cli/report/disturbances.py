"""Noise, attacks, and other teammates, opponents and battles, and the tables of scores under them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.envs.battle.opponents.names import DEFAULT, opponent_name
from emix_cli.envs.battle.scenario.spelled import is_battle_name
from emix_cli.envs.tasks import map_settings
from emix_cli.envs.team_names import AMOUNTS, NONE
from emix_cli.envs.team_settings import TeamSettings
from emix_cli.play.noise import NO_NOISE, NOISE_TITLES, Noise
from emix_cli.report.grids import Cell, ScoreGrid
from emix_cli.report.results import LeftOut, Result
from emix_cli.spec.presets import Layer, digest
from emix_cli.storage.made_from import located_other
from emix_cli.storage.summary import Score

MOST_LEVELS = 20
OTHER_BATTLE, OTHER_OPPONENT = "Other battle", "Other opponent"
OTHER_TEAMMATES, ATTACK = "Other teammates", "Attack"
# As a number of seats, this stands for half of the team's.
HALF = "half"


class Disturbance(NamedTuple):
    family: str
    level: float | str
    noise: Noise = NO_NOISE
    task: Layer | None = None
    opponent: str | None = None
    team: Layer | None = None  # in place of those of the run's `TeamSettings`
    partner: Result | None = None  # the run that is the teammate

    @property
    def title(self) -> str:
        if isinstance(self.level, str):
            word = {OTHER_BATTLE: "On", OTHER_OPPONENT: "Against", OTHER_TEAMMATES: "With", ATTACK: "Under"}
            return f"{word.get(self.family, self.family)} {self.level}"
        return f"{self.family} {self.level:g}"

    @property
    def other_task(self) -> str | None:
        if not self.task:
            return None
        return str(self.task["map"] or digest(self.task["scenario"].model_dump(mode="json")))


def disturbances_of(
    levels: dict[str, Sequence[str]], battles: Sequence[str], opponents: Sequence[str] = ()
) -> list[Disturbance]:
    """`levels` are as typed, under the fields of `Noise`. A level of zero is the final score, which is always shown."""
    if sum(map(len, levels.values())) + len(battles) + len(opponents) > MOST_LEVELS:
        raise UsageError(f"a report takes up to {MOST_LEVELS} levels of noise, opponents and other battles")
    found = []
    for key, texts in levels.items():
        values = {getattr(Noise.checked({key: text}), key) for text in texts} - {0}
        found += [Disturbance(NOISE_TITLES[key], value, Noise.checked({key: value})) for value in sorted(values)]
    for name in dict.fromkeys(opponent_name(opponent) or DEFAULT for opponent in opponents):
        found.append(Disturbance(OTHER_OPPONENT, name, opponent=name))
    for name in dict.fromkeys(battles):
        task = map_settings(name)
        if task["map"] and not is_battle_name(task["map"]):
            raise UsageError(f"--on takes battles, and {task['map']} is none")
        found.append(Disturbance(OTHER_BATTLE, task["map"] or name, task=task))
    return found


def team_disturbances(
    pools: Sequence[str], seats: Sequence[str], attacks: Sequence[str], budgets: Sequence[str]
) -> list[Disturbance]:
    """As typed: each pool with each number of seats, and each attack with each budget."""
    found = {}
    for key, family, names, amounts in (
        ("teammates", OTHER_TEAMMATES, pools, seats),
        ("attack", ATTACK, attacks, budgets),
    ):
        amount = AMOUNTS[key][0]
        for name, number in itertools.islice(
            itertools.product(names or [""] * bool(amounts), amounts or [""]), MOST_LEVELS + 1
        ):
            team = TeamSettings.checked({key: name or None, amount: number or None})
            level = team.phrases[0].partition(" ")[2] if team.phrases else f"no {key}"
            changes = {key: located_other(getattr(team, key)) or NONE, amount: getattr(team, amount)}
            found[repr(changes)] = Disturbance(family, level, team=changes)
    if len(found) > MOST_LEVELS:
        raise UsageError(f"a report takes up to {MOST_LEVELS} levels of teammates and attacks")
    return list(found.values())


# Gives a run's score under a disturbance.
Scorer = Callable[[Result, Disturbance], Score]


def disturbed_grids(
    grids: list[ScoreGrid], disturbances: list[Disturbance], scorer: Scorer, unscored: list[LeftOut]
) -> list[list[tuple[Disturbance, ScoreGrid]]]:
    """For each grid, its twins with other scores. Runs that can't be played are added to `unscored`."""
    twins: list[list[tuple[Disturbance, ScoreGrid]]] = [[] for _ in grids]
    for disturbance in disturbances:
        for grid, own in zip(grids, twins, strict=True):
            cells: dict[tuple[str, str], Cell] = {}
            for place, result in ((place, result) for place, cell in grid.cells.items() for result in cell.results):
                try:
                    scored = result._replace(score=scorer(result, disturbance))
                    cells.setdefault(place, Cell()).results.append(scored)
                except (EmixError, OSError) as error:
                    unscored.append(LeftOut(result.name, f"{disturbance.title}: {error}"))
            own += [(disturbance, replace(grid, cells=cells))] if cells else []
        if not any(own and own[-1][0] is disturbance for own in twins):
            raise UsageError(f"no run can be scored; {unscored[-1].name}: {unscored[-1].reason}")
    return twins
