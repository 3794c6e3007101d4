"""Wind-up, cooldown, and blows under way."""

import math

from emix_cli.envs.battle.rules.beams import start_sweep, sweep
from emix_cli.envs.battle.rules.damage import die, hit
from emix_cli.envs.battle.rules.geometry import distance, face, gap, side
from emix_cli.envs.battle.rules.records import BEAMS, BLAST, INSTANT, LOOPS_PER_SECOND, Battle, Unit
from emix_cli.envs.battle.rules.targeting import can_attack
from emix_cli.envs.chance import uniform
from emix_cli.kernels.compiling import kernel

SHORTEST_JITTER, LONGEST_JITTER = -1.0, 2.0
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
def land_strike(battle: Battle, index: int) -> None:
    """Count down a blow that is under way. Missiles, beams and blasts outlive the unit that loosed them."""
    unit = battle.units[index]
    unit.strike_in -= 1
    if unit.effect == BEAMS:
        sweep(battle, index)
    elif unit.strike_in == 0 and unit.effect == BLAST:
        first, end = side(battle, not unit.is_agent)
        for place in range(first, end):
            other = battle.units[place]
            if can_attack(unit, other) and distance(unit, other) <= unit.splash + other.radius:
                hit(battle, index, place)
    elif unit.strike_in == 0:
        other = battle.units[unit.strike_target]
        if unit.effect != INSTANT or gap(unit, other) <= unit.range + unit.range_slop:
            hit(battle, index, unit.strike_target)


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
        die(unit)
        land_strike(battle, index)
    elif unit.effect == INSTANT:
        hit(battle, index, unit.target)
        unit.strike_in = unit.second_hit_loops + 1 if unit.second_hit_loops else 0
    elif unit.effect == BEAMS:
        start_sweep(unit, target)
    else:
        flight = max(distance(unit, target) - unit.missile_offset - target.radius, 0.0) / unit.missile_speed
        unit.strike_in = max(math.ceil(flight) + unit.missile_extra_loops, 1)


@kernel
def attack(battle: Battle, index: int, apart: float) -> bool:
    """Spend a loop attacking the unit's target, `apart` away. False when it must close in instead."""
    unit = battle.units[index]
    if unit.windup > 0 and apart > unit.range + unit.range_slop:
        unit.windup = 0
    if unit.windup == 0 and apart > unit.range:
        return bool(unit.hold > 0 or unit.speed == 0)
    if unit.hold > 0 and unit.target != unit.fired_on:
        return True
    aimed = face(unit, battle.units[unit.target])
    if unit.windup == 0 and aimed and unit.cooldown <= 0:
        unit.windup = unit.windup_loops + 1
    if unit.windup > 0:
        unit.windup -= 1
        if unit.windup == 0:
            _fire(battle, index)
    return True
