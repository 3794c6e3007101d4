"""The game loop, and the compiled entry points that start and step a batch of battles."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import Timestep
from emix_cli.envs.battle.rules.collisions import keep_off_walls, separate, sort_by_x
from emix_cli.envs.battle.rules.enemy_orders import give_opening_order, send_idlers
from emix_cli.envs.battle.rules.geometry import gap
from emix_cli.envs.battle.rules.healing import can_heal, hangs_back, heal, seek_patient
from emix_cli.envs.battle.rules.lineup import enlist, request_units, seat_agents, settle
from emix_cli.envs.battle.rules.movement import advance, halt
from emix_cli.envs.battle.rules.neighbours import note_outlines, note_place
from emix_cli.envs.battle.rules.orders import command_unit
from emix_cli.envs.battle.rules.records import (
    ATTACK_NEAREST,
    HEAL,
    IDLE,
    NOBODY,
    WALK,
    Battle,
    Ground,
    Records,
    Unit,
)
from emix_cli.envs.battle.rules.targeting import SCAN_INTERVAL, aim_turret, scan, set_target
from emix_cli.envs.battle.rules.weapons import attack, land_strike, recover
from emix_cli.envs.battle.sensing.encoding import reward_left, score, show
from emix_cli.envs.chance import random_bits
from emix_cli.kernels.compiling import call_at, entry_point, kernel

ARRIVAL_DISTANCE = 1e-6
# Loops that an enemy may spend near its goal, beyond the time that the walk should take.
PATIENCE = 16
NEAR_GOAL = 3


@kernel
def _reshuffle(battle: Battle, count: int) -> None:
    """Deal each living unit to the front or the back of a new order of play, as the game does each loop."""
    front, back = 0, battle.n_living - 1
    bits, bits_left = np.uint64(0), 0
    for place in range(count - 1, -1, -1):
        if battle.units[battle.turns[place]].alive:
            if bits_left == 0:
                bits, bits_left = random_bits(battle), 64
            to_front = int(bits & np.uint64(1))
            battle.scratch[front if to_front else back] = battle.turns[place]
            front, back = front + to_front, back - 1 + to_front
            bits, bits_left = bits >> np.uint64(1), bits_left - 1
    for place in range(battle.n_living):
        battle.turns[place] = battle.scratch[place]


@kernel
def _review_target(battle: Battle, index: int) -> None:
    unit = battle.units[index]
    lost = unit.target != NOBODY and not (
        can_heal(battle, index, unit.target) if unit.effect == HEAL else battle.units[unit.target].alive
    )
    if lost:
        set_target(unit, NOBODY)
    if unit.takes_orders:
        if unit.turret:
            aim_turret(battle, unit)
    elif lost or battle.loop % SCAN_INTERVAL == unit.scan_beat:
        if unit.effect == HEAL:
            seek_patient(battle, index)
        else:
            scan(battle, index)


@kernel
def _keeps_walking(unit: Unit) -> bool:
    """A walk ends at its goal. An enemy that is crowded out of its goal gives up after a while."""
    way_to_go = (unit.goal_x - unit.x) ** 2 + (unit.goal_y - unit.y) ** 2
    unit.stalled += way_to_go < NEAR_GOAL**2 and not unit.takes_orders
    if way_to_go < ARRIVAL_DISTANCE**2 or (unit.stalled - PATIENCE) * unit.speed > NEAR_GOAL:
        unit.order, unit.stalled = IDLE, 0
    return bool(unit.order == WALK and unit.speed > 0)


@kernel
def _take_turn(battle: Battle, ground: Ground, index: int) -> None:
    unit = battle.units[index]
    recover(battle, unit)
    _review_target(battle, index)
    goal_x, goal_y = unit.goal_x, unit.goal_y
    if unit.target == NOBODY:
        moves = unit.order == WALK and not hangs_back(battle, unit) and _keeps_walking(unit)
        unit.planted = unit.speed == 0
    else:
        target = battle.units[unit.target]
        goal_x, goal_y, apart = target.x, target.y, gap(unit, target)
        moves = not (heal(battle, index, apart) if unit.effect == HEAL else attack(battle, index, apart))
        unit.planted = not moves and unit.effect != HEAL
    unit.from_x, unit.from_y = unit.x, unit.y
    if moves:
        advance(battle, ground, unit, goal_x, goal_y)
    else:
        halt(unit)
    if unit.pace > 0:
        keep_off_walls(battle, ground, unit, unit.from_x, unit.from_y)
    note_place(battle, unit)


@kernel
def _play_loop(battle: Battle, ground: Ground) -> None:
    battle.loop += 1
    listed = battle.n_living
    for place in range(listed):
        if battle.units[battle.turns[place]].alive:
            _take_turn(battle, ground, battle.turns[place])
    for index in range(battle.n_units):
        if battle.units[index].strike_in > 0:
            land_strike(battle, index)
    separate(battle, ground)
    is_sent = battle.enemy_order == ATTACK_NEAREST and not battle.command.address
    if is_sent and battle.loop % SCAN_INTERVAL == battle.order_beat:
        send_idlers(battle)
    _reshuffle(battle, listed)


@kernel
def _spawn(battle: Battle, ground: Ground, slots: Records, recruits: Records) -> None:
    """The game lists enemies in its order of play: newest first, then reshuffled once."""
    count, n_agents = battle.n_units, battle.n_agents
    battle.sightings.random_state = ~battle.random_state
    request_units(battle, slots, recruits)
    settle(battle, ground, slots, recruits)
    seat_agents(battle, recruits)
    for index in range(count):
        enlist(battle, index, recruits, battle.scratch[index] if index < n_agents else index)
        battle.turns[index] = count - 1 - index
        battle.by_x[index] = index
    battle.n_living = count
    for index in range(count):
        battle.n_living -= battle.requests[index].is_absent
    _reshuffle(battle, count)
    listed = n_agents
    for place in range(battle.n_living):
        if battle.turns[place] >= n_agents:
            enlist(battle, listed, recruits, battle.turns[place])
            battle.turns[place] = listed
            listed += 1
    for index in range(n_agents, count):
        if battle.requests[index].is_absent:
            enlist(battle, listed, recruits, index)
            listed += 1
    battle.n_living = count
    sort_by_x(battle)
    note_outlines(battle)
    if not battle.command.address:
        give_opening_order(battle)


@entry_point()
def play(first: int, end: int, world: tuple[Records, ...], now: Timestep, actions: NDArray[np.int64]) -> None:
    """Start or step each running battle. Both in one function, so that the game loop is compiled once."""
    battles, grounds, slots, recruits, film = world
    for env in range(first, end):
        if now.terminated[env] or now.truncated[env]:
            continue
        battle, starting = battles[env], battles[env].loop == 0
        if starting:
            _spawn(battle, grounds[0], slots, recruits)
        elif battle.command.address:
            call_at(battle.command.address, (env, battles, grounds))
        for index in range(0 if starting else battle.n_agents):
            command_unit(battle, index, actions[env, index])
        for index in range(battle.n_units):
            unit = battle.units[index]
            unit.dealt = unit.taken = unit.healed = unit.kills = 0
        left_before = reward_left(battle)
        # The enemy has walked for one loop before the agents see anything.
        for loop in range(1 if starting else battle.step_loops):
            _play_loop(battle, grounds[0])
            for index in range(film.shape[2]):
                film[env, loop, index] = battle.units[index]
        if not starting:
            now.reward[env], now.terminated[env], now.truncated[env], now.won[env] = score(battle, left_before)
        show(battle, grounds[0], now, env)
