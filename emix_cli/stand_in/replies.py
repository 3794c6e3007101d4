"""What the stand-in tells of the map and its units. The numbers are those of the fields in s2client-proto."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.battle.assembly import ground_of
from emix_cli.envs.battle.rules.records import FLIES, Records
from emix_cli.envs.battle.scenario import terrain
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.starcraft.installation import SIMULATED_BUILD, STAND_IN
from emix_cli.smac.units import STOCK_TYPES
from emix_cli.stand_in.wire import BYTES, FIXED_32, VARINT, field, key

AGENTS, ENEMY = 1, 2
# The simulator's ground has only these levels, so they are not the game's own figures.
HEIGHTS = {terrain.GROUND: 128, terrain.RAMP: 136, terrain.HIGH_GROUND: 144, terrain.CLIFF: 136, terrain.WALL: 144}
# By field, the record's column that it holds.
FLOATS = {8: "radius", 14: "health", 15: "max_health", 16: "shield", 36: "max_shield", 17: "energy", 37: "max_energy"}
FLOATS |= {7: "facing", 30: "cooldown"}
# A number may take more bytes than it needs, so every unit has one size and all are written at once.
WHOLES = {1: ("display", 1), 2: ("alliance", 1), 3: ("tag", 6), 4: ("type", 2), 5: ("owner", 1), 20: ("flies", 1)}


def ping() -> bytes:
    return (
        field(1, f"{STAND_IN} (simulator {SIMULATOR_VERSION})") + field(3, SIMULATED_BUILD) + field(4, SIMULATED_BUILD)
    )


def _point(x: int, y: int) -> bytes:
    return field(1, x) + field(2, y)


def game_info(scenario: Scenario) -> bytes:
    grid, border = scenario.grid, scenario.border
    size = _point(grid.width, grid.height)
    walkable = np.packbits(ground_of(scenario)["walkable"][0, : grid.width, : grid.height].T).tobytes()
    heights = bytes(HEIGHTS[cell] for row in grid.rows for cell in row)
    pathing, height = (field(1, bits) + field(2, size) + field(3, data) for bits, data in ((1, walkable), (8, heights)))
    playable = field(1, _point(border, border)) + field(2, _point(grid.width - border, grid.height - border))
    return field(1, scenario.name) + field(
        4, field(1, size) + field(2, pathing) + field(3, height) + field(5, playable)
    )


def unit_types(types_of_agents: Mapping[str, int]) -> bytes:
    """SMACv2 finds the agents' types by counting from the end of this list."""
    return b"".join(field(2, field(1, number)) for number in range(max(types_of_agents.values()) + 1))


def _blank_unit() -> tuple[np.dtype[np.void], bytes]:
    """A unit as a field of the raw observation, and where each of its values lies."""
    body, places = b"", dict[str, tuple[object, int]]()
    for number, (name, size) in WHOLES.items():
        body += key(number, VARINT)
        places[name], body = ((np.uint8, (size,)), len(body)), body + bytes(size)
    for number, name in FLOATS.items():
        body += key(number, FIXED_32)
        places[name], body = ("<f4", len(body)), body + bytes(4)
    body += key(6, BYTES) + bytes([10])
    for number, name in enumerate("xy", 1):
        body += key(number, FIXED_32)
        places[name], body = ("<f4", len(body)), body + bytes(4)
    whole = field(2, body)
    formats, offsets = zip(*((kind, at + len(whole) - len(body)) for kind, at in places.values()), strict=True)
    return np.dtype({"names": [*places], "formats": formats, "offsets": offsets, "itemsize": len(whole)}), whole


UNIT, BLANK = _blank_unit()


class Sighting:
    """One episode's units, as `observation` shows them."""

    def __init__(self, units: Records, first_tag: int, types_of_agents: Mapping[str, int]) -> None:
        self._units, self._bytes = units, np.tile(np.frombuffer(BLANK, np.uint8), (len(units), 1))
        self._rows = rows = self._bytes.view(UNIT)[:, 0]
        is_agent, names = units["is_agent"], list(unit_kinds())
        types = [(types_of_agents if unit["is_agent"] else STOCK_TYPES)[names[unit["kind"]]] for unit in units]
        wholes: dict[str, Any] = {
            "display": 1,
            "alliance": np.where(is_agent, 1, 4),
            "tag": first_tag + np.arange(len(units)),
        }
        wholes |= {"type": np.array(types), "owner": np.where(is_agent, AGENTS, ENEMY)}
        for name, numbers in (wholes | {"flies": units["locomotion"] == FLIES}).items():
            digits = np.arange(rows[name].shape[1])
            rows[name] = np.reshape(numbers, (-1, 1)) >> 7 * digits & 0x7F | 0x80 * (digits < digits[-1])
        for name in "radius", "max_health", "max_shield", "max_energy":
            rows[name] = units[name]
        self._copied = [(rows[name], units[name]) for name in ("x", "y", "health", "shield", "energy")]

    def observation(self, game_loop: int) -> bytes:
        units, rows = self._units, self._rows
        for theirs, ours in self._copied:
            theirs[:] = ours
        # The game hides the enemy's cooldowns.
        rows["cooldown"] = np.maximum(units["cooldown"], 0) * units["is_agent"]
        rows["facing"] = np.arctan2(units["facing_y"], units["facing_x"]) % (2 * np.pi)
        return observation(game_loop, self._bytes[units["alive"]].tobytes())


def observation(game_loop: int, units: bytes = b"") -> bytes:
    return field(3, field(9, game_loop) + field(5, units))
