"""How units that act on their own pick their targets."""

from emix_cli.envs.battle.rules.geometry import distance, gap, length, side
from emix_cli.envs.battle.rules.records import FLIES, HEAL, IDLE, NOBODY, WALK, Battle, Unit
from emix_cli.kernels.compiling import kernel

SCAN_INTERVAL = 8
CALL_RADIUS = 4
LEASH = 21
THREAT_MARGIN = 1.5
# Each preference outweighs those after it, and any distance.
THREAT, IN_RANGE, ENGAGED = 4000, 2000, 1000
UNFIT = -1e9


@kernel
def can_attack(unit: Unit, other: Unit) -> bool:
    return bool(other.alive and unit.effect != HEAL and (unit.hits_air or other.locomotion != FLIES))


@kernel
def set_target(unit: Unit, target: int) -> None:
    """A change of target abandons a wind-up, at no cost in cooldown."""
    if target != unit.target:
        unit.target = target
        unit.windup = 0
        unit.commanded = False


@kernel
def _appeal(battle: Battle, enemy: int, index: int, is_known: bool) -> float:
    """How much an enemy wants to attack an agent. Beyond scan range, only an agent that it knows of counts.

    Agents never fight back on their own, so one is a threat only to the unit that it has been told to attack, and
    only once it has all but reached it.
    """
    unit, agent = battle.units[enemy], battle.units[index]
    apart = distance(unit, agent)
    edge = apart - unit.radius - agent.radius
    if not can_attack(unit, agent) or not (edge <= unit.scan_range or (is_known and unit.speed > 0)):
        return UNFIT
    threatens = agent.always_threatens or (agent.target == enemy and edge <= agent.range + THREAT_MARGIN)
    appeal = THREAT * threatens - apart
    if edge <= unit.range:
        appeal += IN_RANGE + ENGAGED * (index == unit.target)
    return float(appeal)


@kernel
def _acquire(unit: Unit, target: int) -> None:
    if target == unit.target:
        return
    if unit.target == NOBODY:
        unit.post_x, unit.post_y = unit.x, unit.y
        if unit.order == IDLE:
            unit.order, unit.goal_x, unit.goal_y = WALK, unit.x, unit.y
    set_target(unit, target)


@kernel
def scan(battle: Battle, enemy: int) -> None:
    unit = battle.units[enemy]
    if unit.commanded:
        return
    remembered = unit.target if length(unit.x - unit.post_x, unit.y - unit.post_y) <= LEASH else NOBODY
    best, most = NOBODY, UNFIT
    for index in range(battle.n_agents):
        if battle.units[index].alive:
            appeal = _appeal(battle, enemy, index, index == remembered)
            if appeal > most:
                best, most = index, appeal
    _acquire(unit, best)


@kernel
def raise_alarm(battle: Battle, victim: Unit, attacker: int) -> None:
    """An enemy that is hit, and its friends nearby, turn on the attacker unless they have a better target."""
    for enemy in range(battle.n_agents, battle.n_units):
        unit = battle.units[enemy]
        free = unit.alive and unit.target != attacker and not unit.commanded
        if free and gap(victim, unit) <= CALL_RADIUS:
            present = UNFIT if unit.target == NOBODY else _appeal(battle, enemy, unit.target, True)
            if _appeal(battle, enemy, attacker, True) > present:
                _acquire(unit, attacker)


@kernel
def aim_turret(battle: Battle, unit: Unit) -> None:
    """A unit that takes orders and has a turret fires, while it stands idle, at the nearest foe in range."""
    if unit.commanded or unit.order != IDLE:
        return
    if unit.target == NOBODY or gap(unit, battle.units[unit.target]) > unit.range:
        nearest, least = NOBODY, unit.range
        first, end = side(battle, not unit.is_agent)
        for index in range(first, end):
            if can_attack(unit, battle.units[index]) and gap(unit, battle.units[index]) <= least:
                nearest, least = index, gap(unit, battle.units[index])
        set_target(unit, nearest)
