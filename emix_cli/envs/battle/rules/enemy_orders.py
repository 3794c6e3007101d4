"""What a scenario tells the enemy."""

from emix_cli.envs.battle.rules.geometry import distance, gap
from emix_cli.envs.battle.rules.records import ATTACK_AGENTS, ATTACK_MOVE, HEAL, IDLE, NOBODY, WALK, Battle
from emix_cli.envs.battle.rules.targeting import SCAN_INTERVAL, can_attack
from emix_cli.envs.chance import below, uniform
from emix_cli.kernels.compiling import kernel

# Enemies this close, edge to edge, march as one group.
GROUP_GAP = 4


@kernel
def _gather_group(battle: Battle, leader: int) -> int:
    """List in `battle.scratch` the idle enemies that are linked to the leader, and count them."""
    units, count, searched = battle.units, 1, 0
    battle.scratch[0], units[leader].order = leader, WALK
    while searched < count:
        for index in range(leader + 1, battle.n_units):
            is_idle = units[index].alive and units[index].order == IDLE
            if is_idle and gap(units[battle.scratch[searched]], units[index]) <= GROUP_GAP:
                battle.scratch[count], units[index].order = index, WALK
                count += 1
        searched += 1
    return count


@kernel
def _march(battle: Battle, leader: int, x: float, y: float) -> None:
    """A group keeps its shape on the way to a point, unless the point lies among it. Then it closes in."""
    count = _gather_group(battle, leader)
    shift_x, shift_y, sides = x, y, 0
    for member in range(count):
        unit = battle.units[battle.scratch[member]]
        shift_x, shift_y = shift_x - unit.x / count, shift_y - unit.y / count
        dx, dy = unit.x - x, unit.y - y
        sides |= (dx <= unit.radius) | (dx >= -unit.radius) << 1 | (dy <= unit.radius) << 2 | (dy >= -unit.radius) << 3
    for member in range(count):
        unit = battle.units[battle.scratch[member]]
        unit.goal_x, unit.goal_y = (x, y) if sides == 0b1111 else (unit.x + shift_x, unit.y + shift_y)


@kernel
def give_opening_order(battle: Battle) -> None:
    along = uniform(battle)
    for index in range(battle.n_agents, battle.n_units):
        unit, quarry = battle.units[index], index % battle.n_agents
        if not unit.alive:
            continue
        while not battle.units[quarry].alive:
            quarry = (quarry + 1) % battle.n_agents
        unit.scan_beat = below(battle, SCAN_INTERVAL)
        if battle.enemy_order == ATTACK_MOVE and unit.order == IDLE:
            _march(
                battle, index, battle.goal_x + along * battle.goal_span_x, battle.goal_y + along * battle.goal_span_y
            )
        elif battle.enemy_order == ATTACK_AGENTS and can_attack(unit, battle.units[quarry]):
            unit.target, unit.commanded = quarry, True
    # The game's clock runs on between episodes.
    battle.order_beat = int(along * SCAN_INTERVAL)


@kernel
def send_idlers(battle: Battle) -> None:
    """Each enemy with no target is sent at the nearest agent. One that can't hit it stays, and a healer follows it."""
    for index in range(battle.n_agents, battle.n_units):
        unit = battle.units[index]
        if not unit.alive or unit.target != NOBODY or unit.speed == 0:
            continue
        nearest, least = 0, 1e9
        for agent in range(battle.n_agents):
            if battle.units[agent].alive and distance(unit, battle.units[agent]) < least:
                nearest, least = agent, distance(unit, battle.units[agent])
        quarry = battle.units[nearest]
        if unit.effect == HEAL:
            unit.order, unit.goal_x, unit.goal_y = WALK, quarry.x, quarry.y
        elif can_attack(unit, quarry):
            unit.order, unit.target, unit.commanded = IDLE, nearest, True
