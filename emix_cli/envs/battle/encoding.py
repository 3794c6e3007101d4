"""SMAC's view of a battle: action masks, observations, state, reward and ending."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.compiled import clear, kernel
from emix_cli.envs.battle.geometry import distance, side
from emix_cli.envs.battle.orders import NO_OP, NORTH, STOP, heading
from emix_cli.envs.battle.records import HEAL, NOBODY, Battle, Ground, Unit
from emix_cli.envs.battle.scenario import ACTIONS_BEFORE_ATTACKS

SIGHT_RANGE = 9
SHOOT_RANGE = 6
KILL_REWARD = 10
WIN_REWARD = 200

Features = NDArray[np.float32]


@kernel
def _write_mask(battle: Battle, ground: Ground, unit: Unit, avail: NDArray[np.bool_]) -> None:
    """All but the attacks, which are written with the enemies' features."""
    avail[STOP] = True
    for action in range(NORTH, ACTIONS_BEFORE_ATTACKS):
        dx, dy = heading(action)
        x, y = int(unit.x + dx), int(unit.y + dy)
        avail[action] = 0 <= x < battle.width and 0 <= y < battle.height and ground.walkable[x, y] > 0
    if unit.effect == HEAL:
        for index in range(min(battle.n_agents, len(avail) - ACTIONS_BEFORE_ATTACKS)):
            ally = battle.units[index]
            in_reach = ally.alive and distance(unit, ally) <= SHOOT_RANGE
            avail[ACTIONS_BEFORE_ATTACKS + index] = in_reach and ally.effect != HEAL


@kernel
def _trait_count(battle: Battle, of_agents: bool) -> int:
    return int(
        battle.ally_shields + battle.ally_type_bits if of_agents else battle.enemy_shields + battle.enemy_type_bits
    )


@kernel
def _write_traits(battle: Battle, unit: Unit, features: Features, at: int) -> None:
    """The shield, if the unit's side has shields, then the one-hot of its kind."""
    if unit.max_shield > 0:
        features[at] = unit.shield / unit.max_shield
    if unit.type_bit != NOBODY:
        shields = battle.ally_shields if unit.is_agent else battle.enemy_shields
        features[at + shields + unit.type_bit] = 1


@kernel
def _write_observation(battle: Battle, ground: Ground, index: int, obs: Features, avail: NDArray[np.bool_]) -> None:
    unit = battle.units[index]
    _write_mask(battle, ground, unit, avail)
    at = 0
    for action in range(NORTH, ACTIONS_BEFORE_ATTACKS):
        obs[at] = avail[action]
        at += 1
    for of_agents in False, True:
        width = 5 + _trait_count(battle, of_agents)
        first, end = side(battle, of_agents)
        for place in range(first, end):
            if place == index:
                continue
            other = battle.units[place]
            apart = distance(unit, other) if other.alive else np.inf
            if apart < SIGHT_RANGE:
                attack = ACTIONS_BEFORE_ATTACKS + place - first
                if not of_agents and unit.effect != HEAL:
                    avail[attack] = apart <= SHOOT_RANGE
                obs[at] = of_agents or avail[attack]
                obs[at + 1] = apart * (1 / SIGHT_RANGE)
                obs[at + 2] = (other.x - unit.x) * (1 / SIGHT_RANGE)
                obs[at + 3] = (other.y - unit.y) * (1 / SIGHT_RANGE)
                obs[at + 4] = other.health / other.max_health
                _write_traits(battle, other, obs, at + 5)
            at += width
    obs[at] = unit.health / unit.max_health
    _write_traits(battle, unit, obs, at + 1)


@kernel
def _write_state(battle: Battle, state: Features, n_actions: int) -> None:
    at = 0
    for index in range(battle.n_units):
        unit = battle.units[index]
        position = at + (2 if unit.is_agent else 1)
        if unit.alive:
            state[at] = unit.health / unit.max_health
            if unit.is_agent and unit.effect == HEAL:
                state[at + 1] = unit.energy / unit.max_energy
            elif unit.is_agent:
                state[at + 1] = max(unit.cooldown, 0.0) / unit.cooldown_scale
            state[position] = (unit.x - battle.width / 2) / battle.scale_x
            state[position + 1] = (unit.y - battle.height / 2) / battle.scale_y
            _write_traits(battle, unit, state, position + 2)
        at = position + 2 + _trait_count(battle, unit.is_agent)
    for index in range(battle.n_agents):
        if battle.units[index].last_action != NOBODY:
            state[at + index * n_actions + battle.units[index].last_action] = 1


@kernel
def observe(
    battle: Battle, ground: Ground, obs: Features, state: Features, avail: NDArray[np.bool_], alive: NDArray[np.bool_]
) -> None:
    clear(state)
    clear(obs)
    clear(avail)
    _write_state(battle, state, avail.shape[1])
    for index in range(battle.n_agents):
        alive[index] = battle.units[index].alive
        if alive[index]:
            _write_observation(battle, ground, index, obs[index], avail[index])
        else:
            avail[index, NO_OP] = True


@kernel
def enemy_worth(battle: Battle) -> float:
    """The reward that the enemy army still holds, before scaling."""
    worth = 0.0
    for index in range(battle.n_agents, battle.n_units):
        unit = battle.units[index]
        if unit.alive:
            worth += unit.health + unit.shield + KILL_REWARD
    return worth


@kernel
def _can_fight(battle: Battle, of_agents: bool) -> bool:
    first, end = side(battle, of_agents)
    fighters = 0
    for index in range(first, end):
        fighters += battle.units[index].alive and battle.units[index].effect != HEAL
    return fighters > 0


@kernel
def score(battle: Battle, worth_before: float) -> tuple[float, bool, bool, bool]:
    """Close a step, and give its reward and whether the battle is terminated, truncated and won."""
    battle.steps += 1
    allies_fight, enemies_fight = _can_fight(battle, True), _can_fight(battle, False)
    won = allies_fight and not enemies_fight
    terminated = not (allies_fight and enemies_fight)
    # As in SMAC, a step in which the enemy recovers more than it loses also pays.
    reward = (abs(worth_before - enemy_worth(battle)) + WIN_REWARD * won) * battle.reward_scale
    return reward, terminated, battle.steps >= battle.limit and not terminated, won
