"""The built-in scripts. Each is an `Opponent.act`, compiled."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.opponents.interface import Situation
from emix_cli.envs.battle.opponents.names import SCRIPTS
from emix_cli.envs.battle.rules.damage import damage_to
from emix_cli.envs.battle.rules.geometry import gap
from emix_cli.envs.battle.rules.orders import NORTH, STOP, heading
from emix_cli.envs.battle.rules.records import HEAL, LOOPS_PER_STEP, NOBODY, Unit
from emix_cli.envs.battle.rules.targeting import can_attack
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS as ATTACK
from emix_cli.kernels.compiling import kernel

NEAREST, FOCUS, KITE, SPREAD = map(SCRIPTS.index, ("nearest", "focus", "kite", "spread"))
# Walking one cell to a target costs a unit about as much as that target having this much more life.
LIFE_PER_CELL = 40
# It outweighs any life and any distance.
LAST_RESORT = 10_000
# A weapon with less range than this is one for close combat.
MELEE = 1
# Cells between their edges: those that spreading units keep, and those beyond its range at which a foe is a threat.
ELBOW_ROOM, THREAT_MARGIN = 1.5, 2


@kernel
def move_along(avail: NDArray[np.bool_], dx: float, dy: float) -> int:
    """The available move that goes furthest that way, or else STOP."""
    best, most = STOP, 0.0
    for action in range(NORTH, ATTACK):
        x, y = heading(action)
        if avail[action] and x * dx + y * dy > most:
            best, most = action, x * dx + y * dy
    return best


@kernel
def _is_ready(unit: Unit) -> bool:
    """Whether its weapon can fire during this step."""
    return bool(unit.cooldown < LOOPS_PER_STEP)


@kernel
def _cost(script: int, battle: Situation, unit: int, foe: int) -> float:
    """A unit attacks the foe that costs least."""
    own, target = battle.own[unit], battle.foes[foe]
    if script == NEAREST:
        return gap(own, target)
    life, attackers = target.health + target.shield, 0
    for earlier in range(unit):
        other = battle.own[earlier]
        if battle.orders[earlier] == ATTACK + foe and other.effect != HEAL:
            attackers += 1
            if _is_ready(other) and gap(other, target) <= other.range:
                life -= damage_to(other, target) - target.armor
    if script == SPREAD:
        return attackers * LAST_RESORT + gap(own, target)
    return float((life if life > 0 else LAST_RESORT) + LIFE_PER_CELL * max(gap(own, target) - own.range, 0.0))


@kernel
def _attack(script: int, battle: Situation, unit: int) -> int:
    best, least = battle.towards[unit], np.inf
    for foe in range(len(battle.foes)):
        if battle.avail[unit, ATTACK + foe] and can_attack(battle.own[unit], battle.foes[foe]):
            cost = _cost(script, battle, unit, foe)
            if cost < least:
                best, least = ATTACK + foe, cost
    return int(best)


@kernel
def _heal(battle: Situation, unit: int) -> int:
    """The friend in reach with the least of its life left."""
    best, least = battle.towards[unit], 1.0
    for friend in range(min(len(battle.own), battle.avail.shape[1] - ATTACK)):
        share = battle.own[friend].health / battle.own[friend].max_health
        if battle.avail[unit, ATTACK + friend] and share < least:
            best, least = ATTACK + friend, share
    return int(best)


@kernel
def _step_back(battle: Situation, unit: int) -> int:
    """While its weapon cools, a ranged unit backs away from the nearest foe that it outranges, or that is after it."""
    own, threat, least = battle.own[unit], NOBODY, np.inf
    for foe in range(0 if own.range < MELEE or own.cooldown < LOOPS_PER_STEP / 2 else len(battle.foes)):
        other = battle.foes[foe]
        is_a_threat = other.range < own.range or other.target == unit + (0 if own.is_agent else len(battle.foes))
        too_near = min(max(other.range + THREAT_MARGIN, own.range - 1), least)
        if other.alive and can_attack(other, own) and is_a_threat and gap(own, other) < too_near:
            threat, least = foe, gap(own, other)
    if threat == NOBODY:
        return STOP
    return move_along(battle.avail[unit], own.x - battle.foes[threat].x, own.y - battle.foes[threat].y)


@kernel
def _make_room(battle: Situation, unit: int) -> int:
    """Of two friends that stand close, the one further from their foe steps aside, across its own way."""
    own = battle.own[unit]
    x, y = heading(battle.towards[unit])
    for friend in range(len(battle.own)):
        other = battle.own[friend]
        ahead = (other.x - own.x) * x + (other.y - own.y) * y
        if other.alive and (ahead > 0 or (ahead == 0 and friend < unit)) and gap(own, other) < ELBOW_ROOM:
            side = 1.0 if (own.x - other.x) * y - (own.y - other.y) * x >= 0 else -1.0
            return move_along(battle.avail[unit], side * y, -side * x)
    return STOP


@kernel
def scripted(script: int, battle: Situation, unit: int) -> int:
    if battle.own[unit].effect == HEAL:
        return _heal(battle, unit)
    action, evasion = _attack(script, battle, unit), STOP
    if script == KITE:
        evasion = _step_back(battle, unit)
    elif script == SPREAD and action < ATTACK:
        evasion = _make_room(battle, unit)
    return action if evasion == STOP or battle.own[unit].speed == 0 else evasion
