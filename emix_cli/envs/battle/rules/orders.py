"""SMAC's actions, as orders to the agents, or to an opponent's units."""

from emix_cli.envs.battle.rules.beams import cut_sweep
from emix_cli.envs.battle.rules.geometry import distance, side
from emix_cli.envs.battle.rules.healing import can_heal
from emix_cli.envs.battle.rules.records import HEAL, IDLE, INSTANT, NOBODY, WALK, Battle, Unit
from emix_cli.envs.battle.rules.targeting import can_attack, set_target
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.kernels.compiling import kernel

NO_OP, STOP, NORTH, SOUTH, EAST, WEST = range(ACTIONS_BEFORE_ATTACKS)
MOVE_AMOUNT = 2


@kernel
def heading(action: int) -> tuple[int, int]:
    return int(action == EAST) - int(action == WEST), int(action == NORTH) - int(action == SOUTH)


@kernel
def _interrupt(unit: Unit, order: int, target: int) -> None:
    """A new order ends the pause after a shot, and the second half of a double blow."""
    set_target(unit, target)
    unit.order = order
    unit.hold = unit.stalled = 0
    if unit.effect == INSTANT:
        unit.strike_in = 0


@kernel
def command_unit(battle: Battle, index: int, action: int) -> None:
    """An order that the game would reject, or that repeats the present one, changes nothing."""
    unit = battle.units[index]
    unit.last_action = action
    if not unit.alive or action == NO_OP:
        return
    if action == STOP:
        _interrupt(unit, IDLE, NOBODY)
    elif action < ACTIONS_BEFORE_ATTACKS:
        _interrupt(unit, WALK, NOBODY)
        x, y = heading(action)
        unit.goal_x, unit.goal_y = unit.x + MOVE_AMOUNT * x, unit.y + MOVE_AMOUNT * y
    else:
        heals = unit.effect == HEAL
        target = side(battle, unit.is_agent == heals)[0] + action - ACTIONS_BEFORE_ATTACKS
        accepted = can_heal(battle, index, target) if heals else can_attack(unit, battle.units[target])
        # Without the mask, SMACv2 sends nothing for a target that is out of range.
        if accepted and (battle.masks_range or distance(unit, battle.units[target]) <= unit.aim_range):
            if target != unit.target:
                _interrupt(unit, IDLE, target)
            if target != unit.fired_on:
                cut_sweep(battle, unit)
            unit.commanded = True
