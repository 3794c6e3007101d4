"""What the enemy's units may be told, and passing their orders on. It is compiled only for runs with an opponent."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.opponents.interface import Situation
from emix_cli.envs.battle.opponents.scripts import move_along, scripted
from emix_cli.envs.battle.rules.geometry import distance, side
from emix_cli.envs.battle.rules.movement import next_waypoint
from emix_cli.envs.battle.rules.orders import NO_OP, NORTH, STOP, command_unit
from emix_cli.envs.battle.rules.records import FLIES, HEAL, NOBODY, Battle, Ground, Records, Unit
from emix_cli.envs.battle.rules.targeting import can_attack
from emix_cli.envs.battle.sensing.encoding import allow_moves, allow_targets
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.kernels.compiling import clear, entry_point, kernel

# A healer stays this far behind the friend that it follows.
HEALERS_DISTANCE = 3


@kernel
def _quarry(battle: Battle, unit: Unit) -> int:
    """The nearest foe that it can hit. For a healer, the nearest armed friend, unless that one is close enough."""
    heals, nearest, least = unit.effect == HEAL, NOBODY, np.inf
    first, end = side(battle, unit.is_agent == heals)
    for index in range(first, end):
        other = battle.units[index]
        is_fit = other.alive and other.effect != HEAL if heals else can_attack(unit, other)
        if is_fit and distance(unit, other) < least:
            nearest, least = index, distance(unit, other)
    return NOBODY if heals and least < HEALERS_DISTANCE else nearest


@kernel
def way_to_go(battle: Battle, ground: Ground, unit: Unit, avail: NDArray[np.bool_]) -> int:
    """The move that leads round any walls to its quarry."""
    quarry = _quarry(battle, unit)
    if quarry == NOBODY:
        return STOP
    x, y = battle.units[quarry].x, battle.units[quarry].y
    if ground.has_corners and unit.locomotion != FLIES:
        x, y = next_waypoint(battle, ground, unit, x, y)
    return move_along(avail, x - unit.x, y - unit.y)


@kernel
def _survey(battle: Battle, ground: Ground) -> None:
    command = battle.command
    for place in range(battle.n_units - battle.n_agents):
        unit, avail = battle.units[battle.n_agents + place], command.avail[place]
        clear(avail)
        avail[NO_OP], command.orders[place], command.towards[place] = not unit.alive, NO_OP, STOP
        if not unit.alive:
            continue
        allow_moves(battle, ground, unit, avail)
        reach = unit.aim_range if battle.masks_range else np.inf
        if unit.speed == 0:
            # A structure can't close in, so it is offered all that its weapon reaches, and no move.
            reach = unit.aim_range = unit.range + 2 * unit.radius
            clear(avail[NORTH:ACTIONS_BEFORE_ATTACKS])
        allow_targets(battle, unit, reach, avail)
        command.towards[place] = way_to_go(battle, ground, unit, avail)


@entry_point()
def survey(env: int, battles: Records, grounds: Records) -> None:
    """For an opponent that is not compiled."""
    _survey(battles[env], grounds[0])


@entry_point()
def command_enemy(env: int, battles: Records, grounds: Records) -> None:
    """Give the enemy's units their orders, after asking any script for them."""
    battle, command = battles[env], battles[env].command
    n_agents, n_enemies = battle.n_agents, battle.n_units - battle.n_agents
    if command.script != NOBODY:
        _survey(battle, grounds[0])
        own, foes = battle.units[n_agents : battle.n_units], battle.units[:n_agents]
        situation = Situation(own, foes, command.avail[:n_enemies], command.towards[:], command.orders[:])
        for unit in range(n_enemies):
            if own[unit].alive:
                command.orders[unit] = scripted(command.script, situation, unit)
    for unit in range(n_enemies):
        command_unit(battle, n_agents + unit, command.orders[unit])
