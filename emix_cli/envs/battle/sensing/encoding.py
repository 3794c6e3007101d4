"""SMAC's view of a battle: action masks, observations, state, reward and ending."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import Timestep
from emix_cli.envs.battle.rules import records
from emix_cli.envs.battle.rules.geometry import distance, side
from emix_cli.envs.battle.rules.orders import NO_OP, NORTH, STOP, heading
from emix_cli.envs.battle.rules.records import HEAL, NOBODY, Battle, Block, Ground, Unit
from emix_cli.envs.battle.sensing.sightings import forget_sightings, hide_enemies, shuffle_viewers
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.kernels.compiling import clear, kernel

Features = NDArray[np.float32]


@kernel
def allow_moves(battle: Battle, ground: Ground, unit: Unit, avail: NDArray[np.bool_]) -> None:
    avail[STOP] = True
    for action in range(NORTH, ACTIONS_BEFORE_ATTACKS):
        dx, dy = heading(action)
        x, y = int(unit.x + dx), int(unit.y + dy)
        avail[action] = 0 <= x < battle.width and 0 <= y < battle.height and ground.walkable[x, y] > 0


@kernel
def allow_targets(battle: Battle, unit: Unit, reach: float, avail: NDArray[np.bool_]) -> None:
    """A healer's targets are its allies, except other healers."""
    heals = unit.effect == HEAL
    first, end = side(battle, unit.is_agent == heals)
    for place in range(min(end - first, len(avail) - ACTIONS_BEFORE_ATTACKS)):
        other = battle.units[first + place]
        in_reach = other.alive and distance(unit, other) <= reach
        avail[ACTIONS_BEFORE_ATTACKS + place] = in_reach and not (heals and other.effect == HEAL)


@kernel
def _write_body(block: Block, unit: Unit, features: Features, row: int) -> None:
    features[row + block.health] = unit.health / unit.max_health
    if unit.max_shield > 0:
        features[row + block.shield] = unit.shield / unit.max_shield
    if unit.type_bit != NOBODY:
        features[row + block.kind + unit.type_bit] = 1


@kernel
def _write_observation(battle: Battle, ground: Ground, index: int, obs: Features, avail: NDArray[np.bool_]) -> None:
    unit = battle.units[index]
    sight, per_sight = unit.sight, 1 / unit.sight
    allow_moves(battle, ground, unit, avail)
    for action in range(NORTH, ACTIONS_BEFORE_ATTACKS):
        obs[battle.blocks[records.OBS_MOVES].start + action - NORTH] = avail[action]
    if unit.effect == HEAL:
        allow_targets(battle, unit, unit.aim_range, avail)
    for of_agents in False, True:
        block = battle.blocks[records.OBS_ALLIES if of_agents else records.OBS_ENEMIES]
        first, end = side(battle, of_agents)
        row = block.start
        for place in range(first, end):
            if place == index:
                continue
            other = battle.units[place]
            apart = distance(unit, other) if other.alive else np.inf
            if apart < sight:
                attack = ACTIONS_BEFORE_ATTACKS + place - first
                if not of_agents and unit.effect != HEAL:
                    avail[attack] = apart <= unit.aim_range
                obs[row + block.flag] = of_agents or avail[attack]
                obs[row + block.distance] = apart * per_sight
                obs[row + block.dx] = (other.x - unit.x) * per_sight
                obs[row + block.dy] = (other.y - unit.y) * per_sight
                _write_body(block, other, obs, row)
            row += block.width
    own = battle.blocks[records.OBS_OWN]
    _write_body(own, unit, obs, own.start)
    if own.x != NOBODY:
        obs[own.start + own.x], obs[own.start + own.y] = unit.x / battle.width, unit.y / battle.height
    if not battle.masks_range:
        allow_targets(battle, unit, np.inf, avail)


@kernel
def _write_state(battle: Battle, state: Features) -> None:
    last_actions = battle.blocks[records.STATE_LAST_ACTIONS]
    for index in range(battle.n_units):
        unit = battle.units[index]
        block = battle.blocks[records.STATE_ALLIES if unit.is_agent else records.STATE_ENEMIES]
        row = block.start + block.width * (index if unit.is_agent else index - battle.n_agents)
        if unit.alive:
            _write_body(block, unit, state, row)
            if unit.is_agent and unit.effect == HEAL:
                state[row + block.cooldown] = unit.energy / unit.max_energy
            elif unit.is_agent:
                state[row + block.cooldown] = max(unit.cooldown, 0.0) / unit.cooldown_scale
            state[row + block.x] = (unit.x - battle.width / 2) / battle.scale_x
            state[row + block.y] = (unit.y - battle.height / 2) / battle.scale_y
        if unit.is_agent and unit.last_action != NOBODY and battle.states_actions:
            state[last_actions.start + index * last_actions.width + unit.last_action] = 1


@kernel
def observe(
    battle: Battle, ground: Ground, obs: Features, state: Features, avail: NDArray[np.bool_], alive: NDArray[np.bool_]
) -> None:
    clear(state)
    clear(obs)
    clear(avail)
    _write_state(battle, state)
    for index in range(battle.n_agents):
        alive[index] = battle.units[index].alive
        if alive[index]:
            _write_observation(battle, ground, index, obs[index], avail[index])
        else:
            avail[index, NO_OP] = True


@kernel
def show(battle: Battle, ground: Ground, now: Timestep, env: int) -> None:
    starting = battle.loop == 1
    if battle.hides_enemies:
        forget_sightings(battle, starting)
    # SMACv2's reset looks once itself, which hands out permits, before a learner asks for observations.
    for _ in range(2 if starting and battle.hides_enemies else 1):
        observe(battle, ground, now.obs[env], now.state[env], now.avail[env], now.alive[env])
        if battle.hides_enemies:
            shuffle_viewers(battle)
            hide_enemies(battle, now.obs[env])


@kernel
def _worth(battle: Battle, of_agents: bool) -> float:
    first, end = side(battle, of_agents)
    worth = 0.0
    for index in range(first, end):
        unit = battle.units[index]
        if unit.alive:
            worth += unit.health + unit.shield + battle.kill_reward
    return worth


@kernel
def reward_left(battle: Battle) -> float:
    """What the enemy army would still pay, less what the loss of the agents would cost, before scaling."""
    return float(battle.enemy_weight * _worth(battle, False) - battle.ally_weight * _worth(battle, True))


@kernel
def _can_fight(battle: Battle, of_agents: bool) -> bool:
    first, end = side(battle, of_agents)
    fighters = 0
    for index in range(first, end):
        fighters += battle.units[index].alive and battle.units[index].effect != HEAL
    return fighters > 0


@kernel
def score(battle: Battle, left_before: float) -> tuple[float, bool, bool, bool]:
    """Close a step, and give its reward and whether the battle is terminated, truncated and won."""
    battle.steps += 1
    allies_fight, enemies_fight = _can_fight(battle, True), _can_fight(battle, False)
    won, defeated = allies_fight and not enemies_fight, not allies_fight and (enemies_fight or battle.ties_lose)
    terminated = not (allies_fight and enemies_fight)
    reward = left_before - reward_left(battle)
    if battle.only_positive:
        # A step in which the enemy recovers more than it loses pays in SMAC, and counts as nothing in SMACv2.
        reward = abs(reward) if battle.pays_regeneration else max(reward, 0.0)
    reward = (reward + battle.win_reward * won + battle.defeat_reward * defeated) * battle.reward_scale
    return reward, terminated, battle.steps >= battle.limit and not terminated, won
