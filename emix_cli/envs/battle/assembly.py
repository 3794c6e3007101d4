"""Turning a scenario into the records that a battle starts from."""

import math
from functools import lru_cache

import numpy as np

from emix_cli.envs.battle import records
from emix_cli.envs.battle.catalogue import Healer, UnitKind, Weapon, unit_kinds
from emix_cli.envs.battle.encoding import KILL_REWARD, WIN_REWARD
from emix_cli.envs.battle.formation import Spawn
from emix_cli.envs.battle.geometry import ALLOWED_OVERLAP
from emix_cli.envs.battle.paths import survey
from emix_cli.envs.battle.records import GROUND, LOOPS_PER_SECOND, NOBODY, UNIT, Records
from emix_cli.envs.battle.scenario import Scenario

FULL_RETURN = 20
LONG_AGO = -10_000

_ATTRIBUTES = {
    "armored": records.ARMORED,
    "biological": records.BIOLOGICAL,
    "light": records.LIGHT,
    "structure": records.STRUCTURE,
}
_EFFECTS = {"instant": records.INSTANT, "missile": records.MISSILE, "blast": records.BLAST, "beams": records.BEAMS}
_LOCOMOTIONS = {"walks": records.WALKS, "strides": records.STRIDES, "flies": records.FLIES}


def _body_fields(kind: UnitKind) -> dict[str, float]:
    turn = math.radians(kind.turn_rate) / LOOPS_PER_SECOND
    return {
        "health": kind.life,
        "max_health": kind.life,
        "health_regen": kind.life_regen / LOOPS_PER_SECOND,
        "shield": kind.shields,
        "max_shield": kind.shields,
        "armor": kind.armor,
        "radius": kind.radius,
        "wall_gap": (kind.wall_radius or kind.radius) - ALLOWED_OVERLAP,
        "speed": kind.speed / LOOPS_PER_SECOND,
        "acceleration": kind.acceleration / LOOPS_PER_SECOND**2,
        "facing_x": math.cos(math.radians(kind.facing)),
        "facing_y": math.sin(math.radians(kind.facing)),
        "turn_cos": math.cos(turn),
        "turn_sin": math.sin(turn),
        "attributes": sum(_ATTRIBUTES[name] for name in kind.attributes),
        "locomotion": _LOCOMOTIONS[kind.locomotion],
        "space": sum(1 << bit for bit, other in enumerate(unit_kinds().values()) if kind.shares_space_with(other)),
        "always_threatens": kind.always_threatens,
        "cooldown_scale": kind.cooldown_scale,
    }


def _weapon_fields(weapon: Weapon) -> dict[str, float]:
    return (
        weapon.model_dump(exclude={"bonus"})
        | {"effect": _EFFECTS[weapon.effect], "period": weapon.period * LOOPS_PER_SECOND}
        | {f"bonus_{attribute}": amount for attribute, amount in weapon.bonus.items()}
    )


def _healer_fields(healer: Healer) -> dict[str, float]:
    return {
        "effect": records.HEAL,
        "range": healer.range,
        "range_slop": healer.range_slop,
        "scan_range": healer.scan_range,
        "heal_rate": healer.life_per_second / LOOPS_PER_SECOND,
        "heal_cost": healer.energy_per_life,
        "heal_min_energy": healer.min_energy,
        "energy": healer.energy_start,
        "max_energy": healer.energy_max,
        "energy_regen": healer.energy_regen / LOOPS_PER_SECOND,
    }


def _unit_fields(spawn: Spawn, is_agent: bool, type_bits: list[str]) -> dict[str, float]:
    return {
        "x": spawn.position[0],
        "y": spawn.position[1],
        "alive": True,
        "is_agent": is_agent,
        "kind": list(unit_kinds()).index(spawn.name),
        "type_bit": type_bits.index(spawn.name) if type_bits else NOBODY,
        **dict.fromkeys(["target", "strike_target", "patient_of", "fired_on", "last_action"], NOBODY),
        **dict.fromkeys(["last_hurt", "fired_at"], LONG_AGO),
        **_body_fields(spawn.kind),
        **(_weapon_fields(spawn.kind.weapon) if spawn.kind.weapon else {}),
        **(_healer_fields(spawn.kind.healer) if spawn.kind.healer else {}),
    }


def starting_units(scenario: Scenario) -> Records:
    agents, enemies = scenario.spawns
    units = np.zeros(len(agents) + len(enemies), UNIT)
    for index, spawn in enumerate(agents + enemies):
        is_agent = index < len(agents)
        for name, value in _unit_fields(spawn, is_agent, scenario.type_bits(is_agent)).items():
            units[name][index] = value
    return units


def battle_constants(scenario: Scenario) -> dict[str, float]:
    agents, enemies = scenario.spawns
    order = scenario.enemy_order
    (goal_x, goal_y), (far_x, far_y) = order.goal_ends or ((0, 0), (0, 0))
    most_reward = WIN_REWARD + sum(KILL_REWARD + enemy.kind.life + enemy.kind.shields for enemy in enemies)
    return {
        "n_units": len(agents) + len(enemies),
        "n_agents": len(agents),
        "limit": scenario.limit,
        "width": scenario.grid.width,
        "height": scenario.grid.height,
        "scale_x": scenario.playable_size[0],
        "scale_y": scenario.playable_size[1],
        "ally_type_bits": len(scenario.type_bits(of_agents=True)),
        "enemy_type_bits": len(scenario.type_bits(of_agents=False)),
        "ally_shields": scenario.has_shields(of_agents=True),
        "enemy_shields": scenario.has_shields(of_agents=False),
        "enemy_marches": order.kind == "attack_move",
        "enemy_hunts": order.kind == "attack_agents",
        "goal_x": goal_x,
        "goal_y": goal_y,
        "goal_span_x": far_x - goal_x,
        "goal_span_y": far_y - goal_y,
        "reward_scale": FULL_RETURN / most_reward,
        "widest_radius": max(spawn.kind.radius for spawn in agents + enemies),
    }


@lru_cache(maxsize=4)
def ground_of(scenario: Scenario) -> Records:
    grid = scenario.grid
    spawns = [spawn for army in scenario.spawns for spawn in army]
    layers = ["walks", "strides"] if any(spawn.kind.locomotion == "strides" for spawn in spawns) else ["walks"]
    passable = np.array(
        [[[grid.admits(layer, x, y) for y in range(grid.height)] for x in range(grid.width)] for layer in layers]
    )
    walkable = passable[records.WALKS].copy()
    x, y = np.indices(walkable.shape) + 0.5
    for spawn in spawns:
        if "structure" in spawn.kind.attributes:
            walkable &= np.hypot(x - spawn.position[0], y - spawn.position[1]) > spawn.kind.radius
    ground = np.zeros(1, GROUND)
    ground["walkable"][0, : grid.width, : grid.height] = walkable
    for layer, (cells, waypoints) in enumerate(map(survey, passable)):
        ground["has_corners"] |= len(waypoints) > 0
        ground["cells"][0, layer, : grid.width + 2, : grid.height + 2] = cells
        ground["waypoints"][0, layer, : len(waypoints), : len(waypoints)] = waypoints + 1
    return ground
