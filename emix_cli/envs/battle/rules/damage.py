"""What a blow does."""

from emix_cli.envs.battle.rules import records
from emix_cli.envs.battle.rules.records import BLAST, INSTANT, LOOPS_PER_STEP, Battle, Unit
from emix_cli.envs.battle.rules.targeting import raise_alarm
from emix_cli.kernels.compiling import add_at, kernel

MIN_DAMAGE = 0.5


@kernel
def die(unit: Unit) -> None:
    unit.alive = False
    unit.health = unit.shield = 0.0
    if unit.effect == BLAST:
        unit.strike_in = 1
    elif unit.effect == INSTANT:
        unit.strike_in = 0


@kernel
def damage_to(unit: Unit, victim: Unit) -> float:
    """Of one blow, before shields and armour."""
    damage: float = unit.damage
    damage += unit.bonus_armored if victim.attributes & records.ARMORED else 0.0
    damage += unit.bonus_light if victim.attributes & records.LIGHT else 0.0
    damage += unit.bonus_structure if victim.attributes & records.STRUCTURE else 0.0
    return damage


@kernel
def note_in_ledger(battle: Battle, source: int, target: int, amount: float) -> None:
    if battle.ledger:
        count = battle.n_units
        add_at(battle.ledger, (battle.loop % LOOPS_PER_STEP * count + source) * count + target, amount)


@kernel
def hit(battle: Battle, attacker: int, target: int) -> None:
    """Shields take the blow first and have no armour; armour lessens what gets through."""
    victim = battle.units[target]
    if not victim.alive:
        return
    unit, life = battle.units[attacker], victim.health + victim.shield
    damage = damage_to(unit, victim)
    absorbed = min(damage, victim.shield)
    victim.shield -= absorbed
    if damage > absorbed:
        victim.health -= max(damage - absorbed - victim.armor, 0.0 if absorbed > 0 else MIN_DAMAGE)
    victim.last_hurt = battle.loop
    if victim.health <= 0:
        die(victim)
        unit.kills += 1
        victim.killed_by = attacker
    lost = life - victim.health - victim.shield
    unit.dealt += lost
    victim.taken += lost
    note_in_ledger(battle, attacker, target, lost)
    if not victim.takes_orders:
        raise_alarm(battle, victim, attacker)
