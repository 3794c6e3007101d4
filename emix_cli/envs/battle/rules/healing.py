"""The medivac's beam."""

from emix_cli.envs.battle.rules.damage import note_in_ledger
from emix_cli.envs.battle.rules.geometry import face, gap, side
from emix_cli.envs.battle.rules.records import BIOLOGICAL, HEAL, NOBODY, Battle, Unit
from emix_cli.envs.battle.rules.targeting import set_target
from emix_cli.kernels.compiling import kernel

LEAST_SCAN_RANGE = 5


@kernel
def can_heal(battle: Battle, healer: int, patient: int) -> bool:
    """A patient is alive, biological and hurt, and has one healer at a time."""
    other = battle.units[patient]
    if other.patient_of != NOBODY and other.patient_of != healer:
        rival = battle.units[other.patient_of]
        if rival.alive and rival.target == patient:
            return False
    return bool(other.alive and other.attributes & BIOLOGICAL and other.health < other.max_health)


@kernel
def seek_patient(battle: Battle, index: int) -> None:
    """An enemy healer with energy to spare takes the friend in reach with the least of its life left."""
    unit = battle.units[index]
    if unit.target != NOBODY or unit.energy < unit.heal_min_energy:
        return
    worst = 1e9
    first, end = side(battle, unit.is_agent)
    for place in range(first, end):
        friend = battle.units[place]
        if can_heal(battle, index, place) and gap(unit, friend) <= unit.scan_range:
            # Distance only breaks ties.
            need = friend.health / friend.max_health + 1e-6 * gap(unit, friend)
            if need < worst:
                worst = need
                set_target(unit, place)


@kernel
def hangs_back(battle: Battle, unit: Unit) -> bool:
    """On an attack-move, a unit with no weapon stops where an armed one would notice a target."""
    near = 0
    for index in range(battle.n_agents if unit.effect == HEAL and not unit.takes_orders else 0):
        near += battle.units[index].alive and gap(unit, battle.units[index]) < LEAST_SCAN_RANGE
    return near > 0


@kernel
def heal(battle: Battle, index: int, apart: float) -> bool:
    """Spend a loop healing the unit's target, `apart` away. False when it must close in instead."""
    unit: Unit = battle.units[index]
    patient = battle.units[unit.target]
    beam_is_on = unit.fired_at == battle.loop - 1 and unit.fired_on == unit.target
    if apart > unit.range + unit.range_slop * beam_is_on:
        return False
    if face(unit, patient):
        amount = min(unit.heal_rate, patient.max_health - patient.health)
        if amount * unit.heal_cost > unit.energy:
            set_target(unit, NOBODY)
            return True
        patient.health += amount
        unit.healed += amount
        note_in_ledger(battle, index, unit.target, amount)
        patient.patient_of = index
        unit.energy -= amount * unit.heal_cost
        unit.fired_at, unit.fired_on = battle.loop, unit.target
    return True
