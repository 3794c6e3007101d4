"""The colossus's two beams. They start at opposite ends of a line across the target's place, and swap ends."""

from emix_cli.envs.battle.rules.damage import hit
from emix_cli.envs.battle.rules.geometry import TINY, distance, length, side
from emix_cli.envs.battle.rules.records import NOBODY, Battle, Unit
from emix_cli.envs.battle.rules.targeting import can_attack
from emix_cli.kernels.compiling import kernel

BEAM_RADIUS = 0.15
SWEEP_LOOPS = 4
# Between a beam's touch and its damage.
BURN_LOOPS = 4


@kernel
def start_sweep(unit: Unit, target: Unit) -> None:
    apart = distance(unit, target) + TINY
    unit.strike_across_x, unit.strike_across_y = (unit.y - target.y) / apart, (target.x - unit.x) / apart
    unit.strike_x, unit.strike_y, unit.strike_in = target.x, target.y, SWEEP_LOOPS + BURN_LOOPS
    unit.sweeps_for = SWEEP_LOOPS


@kernel
def cut_sweep(battle: Battle, unit: Unit) -> None:
    """Those that it has touched still burn."""
    unit.sweeps_for = min(unit.sweeps_for, battle.loop + 1 - unit.fired_at)


@kernel
def _touches(unit: Unit, beam: int, age: int, other: Unit) -> bool:
    dx, dy = other.x - unit.strike_x, other.y - unit.strike_y
    along = (dx * unit.strike_across_x + dy * unit.strike_across_y) * (1 - 2 * beam) + unit.splash
    aside = dy * unit.strike_across_x - dx * unit.strike_across_y
    stride = 2 * unit.splash / SWEEP_LOOPS
    beyond = max(along - (age + 1) * stride, age * stride - along, 0.0)
    return bool(length(beyond, aside) <= BEAM_RADIUS + other.radius)


@kernel
def sweep(battle: Battle, index: int) -> None:
    """One loop of it. Each beam burns a unit once, so one that walks along the line is hit as well."""
    unit, burns_at = battle.units[index], battle.burns_at
    age = battle.loop - unit.fired_at
    first, end = side(battle, not unit.is_agent)
    for place in range(end - first):
        other = battle.units[first + place]
        for beam in range(2):
            if age == 0:
                burns_at[index, place, beam] = NOBODY
            due = burns_at[index, place, beam]
            if due == age:
                hit(battle, index, first + place)
            elif (
                due == NOBODY and age < unit.sweeps_for and can_attack(unit, other) and _touches(unit, beam, age, other)
            ):
                burns_at[index, place, beam] = age + BURN_LOOPS
