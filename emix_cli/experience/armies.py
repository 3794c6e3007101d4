"""An episode's units and the names of its actions, read from the state, which both back ends give."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.layout import Layout
from emix_cli.envs.task import Task
from emix_cli.experience.episode import Episode


class Army:
    """One side of an episode. The `layout` may have room for more units than the `scenario` has."""

    def __init__(self, episode: Episode, scenario: Scenario, layout: Layout, of_agents: bool) -> None:
        block, self._scenario = layout.state["allies" if of_agents else "enemies"], scenario
        rows = episode.state[:, block.start : block.end].reshape(episode.steps + 1, block.rows, -1)
        self._rows, self._columns = rows[:, : len(scenario.army(of_agents))], block.columns
        names = scenario.type_bits(of_agents) or [*scenario.kinds(of_agents)]
        bits = self._rows[0, :, -len(names) :].argmax(1)
        self.kinds = [names[bit] for bit in bits]

    def _column(self, name: str) -> NDArray[np.float32]:
        return self._rows[..., self._columns.index(name)] if name in self._columns else 0 * self._rows[..., 0]

    @property
    def alive(self) -> NDArray[np.bool_]:
        """[moment, unit]"""
        return self._column("health") > 0

    @property
    def whereabouts(self) -> dict[str, NDArray[Any]]:
        """Each is [moment, unit]."""
        (width, height), grid = self._scenario.playable_size, self._scenario.grid
        places = {"x": self._column("x") * width + grid.width / 2, "y": self._column("y") * height + grid.height / 2}
        return places | {name: self._column(name) for name in ("health", "shield")}


def armies_in(episode: Episode, task: Task, seed: int) -> tuple[Army, Army] | None:
    """The agents and the enemy, where the task is a battle."""
    if not ((scenario := task.battle_of(seed)) and (layout := task.layout)):
        return None
    return Army(episode, scenario, layout, True), Army(episode, scenario, layout, False)


def action_names(episode: Episode, task: Task, armies: tuple[Army, Army] | None) -> list[list[str]]:
    """[agent][action]. An action whose meaning is unknown is named by its number."""
    menus = [list(task.action_names) for _ in episode.lifetimes]
    for menu, kind in zip(menus, armies[0].kinds if armies else (), strict=False):
        assert armies
        verb, army = ("heal", armies[0]) if unit_kinds()[kind].healer else ("attack", armies[1])
        menu += [f"{verb} {target.replace('_', ' ')} {number}" for number, target in enumerate(army.kinds)]
    return [[*menu, *map(str, range(len(menu), episode.avail.shape[1]))] for menu in menus]
