"""Wind-up, cooldown, missiles, splash and damage."""

import math

from emix_cli.compiled import kernel
from emix_cli.envs.battle import records
from emix_cli.envs.battle.geometry import TINY, distance, face, gap, length, side
from emix_cli.envs.battle.records import BEAMS, BLAST, INSTANT, LOOPS_PER_SECOND, Battle, Unit
from emix_cli.envs.battle.targeting import can_attack, raise_alarm
from emix_cli.envs.chance import uniform

MIN_DAMAGE = 0.5
SHORTEST_JITTER, LONGEST_JITTER = -1.0, 2.0
BEAM_RADIUS = 0.15
SHIELD_REGEN = 2 / LOOPS_PER_SECOND
SHIELD_REGEN_DELAY = 10 * LOOPS_PER_SECOND


@kernel
def recover(battle: Battle, unit: Unit) -> None:
    # What a cooldown overshoots zero by is credited to an attack that starts in the same loop.
    unit.cooldown = unit.cooldown - 1 if unit.cooldown > 0 else unit.cooldown if unit.windup > 0 else 0.0
    unit.hold = max(unit.hold - 1, 0)
    unit.health = min(unit.health + unit.health_regen, unit.max_health)
    unit.energy = min(unit.energy + unit.energy_regen, unit.max_energy)
    if battle.loop - unit.last_hurt > SHIELD_REGEN_DELAY:
        unit.shield = min(unit.shield + SHIELD_REGEN, unit.max_shield)


@kernel
def _die(unit: Unit) -> None:
    unit.alive = False
    unit.health = unit.shield = 0.0
    if unit.effect == BLAST:
        unit.strike_in = 1
    elif unit.effect == INSTANT:
        unit.strike_in = 0


@kernel
def _hit(battle: Battle, attacker: int, victim: Unit) -> None:
    """Shields take the blow first and have no armour; armour lessens what gets through."""
    if not victim.alive:
        return
    unit = battle.units[attacker]
    damage = unit.damage
    damage += unit.bonus_armored if victim.attributes & records.ARMORED else 0.0
    damage += unit.bonus_light if victim.attributes & records.LIGHT else 0.0
    damage += unit.bonus_structure if victim.attributes & records.STRUCTURE else 0.0
    absorbed = min(damage, victim.shield)
    victim.shield -= absorbed
    if damage > absorbed:
        victim.health -= max(damage - absorbed - victim.armor, 0.0 if absorbed > 0 else MIN_DAMAGE)
    victim.last_hurt = battle.loop
    if victim.health <= 0:
        _die(victim)
    if not victim.is_agent:
        raise_alarm(battle, victim, attacker)


@kernel
def _blows_on(unit: Unit, aim: Unit, other: Unit) -> int:
    """How often a splash hits: once within a blast, twice under the two beams that sweep across a target."""
    if not can_attack(unit, other):
        return 0
    if unit.effect == BLAST:
        return 1 if distance(unit, other) <= unit.splash + other.radius else 0
    dx, dy = other.x - aim.x, other.y - aim.y
    along = abs(dx * unit.strike_across_x + dy * unit.strike_across_y)
    aside = dy * unit.strike_across_x - dx * unit.strike_across_y
    return 2 if length(max(along - unit.splash, 0.0), aside) <= BEAM_RADIUS + other.radius else 0


@kernel
def land_strike(battle: Battle, index: int) -> None:
    """Count down a blow that is under way. Missiles and blasts outlive the unit that loosed them."""
    unit = battle.units[index]
    unit.strike_in -= 1
    if unit.strike_in > 0:
        return
    splashes = unit.effect == BLAST or unit.effect == BEAMS
    first, end = side(battle, not unit.is_agent) if splashes else (unit.strike_target, unit.strike_target + 1)
    for place in range(first, end):
        other = battle.units[place]
        for _ in range(_blows_on(unit, battle.units[unit.strike_target], other) if splashes else 1):
            if unit.effect != INSTANT or gap(unit, other) <= unit.range + unit.range_slop:
                _hit(battle, index, other)


@kernel
def _fire(battle: Battle, index: int) -> None:
    unit = battle.units[index]
    target = battle.units[unit.target]
    jitter = SHORTEST_JITTER + (LONGEST_JITTER - SHORTEST_JITTER) * uniform(battle)
    unit.cooldown += unit.period + jitter - unit.windup_loops
    unit.hold = unit.hold_loops
    unit.fired_at, unit.fired_on = battle.loop, unit.target
    unit.strike_target = unit.target
    if unit.effect == BLAST:
        # At once, so that a baneling later in the order of play doesn't waste itself on the same kill.
        _die(unit)
        land_strike(battle, index)
    elif unit.effect == INSTANT:
        _hit(battle, index, target)
        unit.strike_in = unit.second_hit_loops + 1 if unit.second_hit_loops else 0
    else:
        flight = max(distance(unit, target) - unit.missile_offset - target.radius, 0.0) / unit.missile_speed
        unit.strike_in = max(math.ceil(flight) + unit.missile_extra_loops, 1)
        apart = distance(unit, target) + TINY
        unit.strike_across_x, unit.strike_across_y = (unit.y - target.y) / apart, (target.x - unit.x) / apart


@kernel
def attack(battle: Battle, index: int, apart: float) -> bool:
    """Spend a loop attacking the unit's target, `apart` away. False when it must close in instead."""
    unit = battle.units[index]
    if unit.windup > 0 and apart > unit.range + unit.range_slop:
        unit.windup = 0
    if unit.windup == 0 and apart > unit.range:
        return bool((unit.hold > 0 and unit.fired_on == unit.target) or unit.speed == 0)
    if battle.loop < unit.ready_at:
        return True
    aimed = face(unit, battle.units[unit.target])
    if unit.windup == 0 and aimed and unit.cooldown <= 0:
        unit.windup = unit.windup_loops + 1
    if unit.windup > 0:
        unit.windup -= 1
        if unit.windup == 0:
            _fire(battle, index)
    return True
