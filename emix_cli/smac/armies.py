"""The methods of StarCraft2Env that tell about single units and the ground."""

import math

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.rules.records import HEAL
from emix_cli.envs.battle.sensing.variants import SURROUNDINGS
from emix_cli.smac.features import Seeing
from emix_cli.smac.units import Unit, unit_of


class Armies(Seeing):
    _agent_types: dict[str, int]

    def _army(self, first: int, count: int, is_past: bool = False) -> dict[int, Unit]:
        match = self._started
        records = (match.units_before if is_past else match.units)[first : first + count] if match else ()
        return {number: unit_of(record, first + number, self._agent_types) for number, record in enumerate(records)}

    @property
    def agents(self) -> dict[int, Unit]:
        return self._army(0, self.n_agents)

    @property
    def enemies(self) -> dict[int, Unit]:
        return self._army(self.n_agents, self.n_enemies)

    @property
    def previous_ally_units(self) -> dict[int, Unit] | None:
        return self._army(0, self.n_agents, is_past=True) or None

    @property
    def previous_enemy_units(self) -> dict[int, Unit] | None:
        return self._army(self.n_agents, self.n_enemies, is_past=True) or None

    def _dead(self, first: int, count: int) -> NDArray[np.float64]:
        return 1.0 - self._started.units["alive"][first : first + count] if self._started else np.zeros(count)

    @property
    def death_tracker_ally(self) -> NDArray[np.float64]:
        return self._dead(0, self.n_agents)

    @property
    def death_tracker_enemy(self) -> NDArray[np.float64]:
        return self._dead(self.n_agents, self.n_enemies)

    def get_unit_by_id(self, a_id: int) -> Unit:
        if not 0 <= a_id < self.n_agents:
            raise KeyError(a_id)
        return unit_of(self._match.units[a_id], a_id, self._agent_types)

    def get_unit_types(self) -> list[int] | None:
        return [unit.unit_type for unit in (*self.agents.values(), *self.enemies.values())] or None

    def get_unit_type_id(self, unit: Unit, ally: bool) -> int:
        return max(int(self._match.units["type_bit"][unit.tag]), 0)

    def unit_shoot_range(self, agent_id: int) -> float:
        return float(self._match.units["aim_range"][agent_id])

    def unit_sight_range(self, agent_id: int) -> float:
        return float(self._match.units["sight"][agent_id])

    def unit_max_cooldown(self, unit: Unit) -> float:
        record = self._match.units[unit.tag]
        return float(record["max_energy" if record["effect"] == HEAL else "cooldown_scale"])

    def unit_max_shield(self, unit: Unit) -> float | None:
        return unit.shield_max or None

    @staticmethod
    def distance(x1: float, y1: float, x2: float, y2: float) -> float:
        return math.hypot(x2 - x1, y2 - y1)

    @property
    def pathing_grid(self) -> NDArray[np.bool_]:
        """[x, y]"""
        grid = self._task.scenario.grid
        return np.array(self._match.battle.ground["walkable"][0, : grid.width, : grid.height], np.bool_)

    def check_bounds(self, x: float, y: float) -> bool:
        grid = self._task.scenario.grid
        return 0 <= x < grid.width and 0 <= y < grid.height

    def can_move(self, unit: Unit, direction: int) -> bool:
        """The directions are numbered north, south, east and west."""
        dx, dy = ((0, 1), (0, -1), (1, 0), (-1, 0))[direction]
        x, y = int(unit.pos.x + dx), int(unit.pos.y + dy)
        return self.check_bounds(x, y) and bool(self.pathing_grid[x, y])

    def get_surrounding_points(self, unit: Unit, include_self: bool = False) -> list[tuple[int, int]]:
        offsets = [*SURROUNDINGS.tolist(), *[(0, 0)] * include_self]
        return [(int(unit.pos.x) + dx, int(unit.pos.y) + dy) for dx, dy in offsets]

    def get_surrounding_pathing(self, unit: Unit) -> list[bool]:
        grid = self.pathing_grid
        return [not self.check_bounds(x, y) or bool(grid[x, y]) for x, y in self.get_surrounding_points(unit)]
