"""What units are told: SMAC's actions for the agents, and one opening order for the enemy."""

from emix_cli.compiled import kernel
from emix_cli.envs.battle.healing import can_heal
from emix_cli.envs.battle.records import HEAL, IDLE, INSTANT, NOBODY, WALK, Battle, Unit
from emix_cli.envs.battle.scenario import ACTIONS_BEFORE_ATTACKS
from emix_cli.envs.battle.targeting import SCAN_INTERVAL, can_attack, set_target
from emix_cli.envs.chance import below, uniform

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
def command_agent(battle: Battle, index: int, action: int) -> None:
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
        target = action - ACTIONS_BEFORE_ATTACKS
        if unit.effect == HEAL:
            accepted = can_heal(battle, index, target)
        else:
            target += battle.n_agents
            accepted = can_attack(unit, battle.units[target])
        if accepted:
            if target != unit.target:
                _interrupt(unit, IDLE, target)
            unit.commanded = True


@kernel
def command_enemy(battle: Battle) -> None:
    """A marching group keeps its shape. A hunting one shares the agents out in turn."""
    units = battle.units
    n_enemies = battle.n_units - battle.n_agents
    along = uniform(battle)
    shift_x, shift_y = battle.goal_x + along * battle.goal_span_x, battle.goal_y + along * battle.goal_span_y
    for index in range(battle.n_agents, battle.n_units):
        shift_x -= units[index].x / n_enemies
        shift_y -= units[index].y / n_enemies
    for index in range(battle.n_agents, battle.n_units):
        unit = units[index]
        unit.scan_beat = below(battle, SCAN_INTERVAL)
        quarry = index % battle.n_agents
        if battle.enemy_marches:
            unit.order, unit.goal_x, unit.goal_y = WALK, unit.x + shift_x, unit.y + shift_y
        elif battle.enemy_hunts and can_attack(unit, units[quarry]):
            unit.target, unit.commanded = quarry, True
