"""Turning a scenario into the records that a battle starts from."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.rules import records
from emix_cli.envs.battle.rules.geometry import ALLOWED_OVERLAP
from emix_cli.envs.battle.rules.lineup import request_units_alone
from emix_cli.envs.battle.rules.paths import survey
from emix_cli.envs.battle.rules.records import GROUND, LOOPS_PER_SECOND, NOBODY, UNIT, Records
from emix_cli.envs.battle.scenario.armies import Ranges
from emix_cli.envs.battle.scenario.catalogue import Healer, UnitKind, Weapon, unit_kinds
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.scenario.terrain import load_terrain
from emix_cli.envs.battle.sensing.view import View

LONG_AGO = -10_000

_ATTRIBUTES = {
    "armored": records.ARMORED,
    "biological": records.BIOLOGICAL,
    "light": records.LIGHT,
    "structure": records.STRUCTURE,
}
_EFFECTS = {"instant": records.INSTANT, "missile": records.MISSILE, "blast": records.BLAST, "beams": records.BEAMS}
_ENEMY_ORDERS = {
    "none": records.NO_ORDER,
    "attack_move": records.ATTACK_MOVE,
    "attack_agents": records.ATTACK_AGENTS,
    "attack_nearest": records.ATTACK_NEAREST,
}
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


def _unit_fields(name: str, is_agent: bool, scenario: Scenario, view: View, mirrored: bool) -> dict[str, float]:
    kind, type_bits = unit_kinds()[name].for_side(is_agent or mirrored), scenario.type_bits(is_agent)
    ranges = (scenario.ranges or {}).get(name, Ranges()) if view.use_unit_ranges else Ranges()
    return {
        "alive": True,
        "is_agent": is_agent,
        "kind": list(unit_kinds()).index(name),
        "name_rank": sorted(unit_kinds()).index(name),
        "type_bit": type_bits.index(name) if type_bits else NOBODY,
        "sight": ranges.sight,
        "aim_range": ranges.attack,
        **dict.fromkeys(["target", "strike_target", "patient_of", "fired_on", "killed_by", "last_action"], NOBODY),
        **dict.fromkeys(["last_hurt", "fired_at"], LONG_AGO),
        **_body_fields(kind),
        **(_weapon_fields(kind.weapon) if kind.weapon else {}),
        **(_healer_fields(kind.healer) if kind.healer else {}),
    }


def _fill(rows: Records, fields: dict[str, float]) -> Records:
    for name, value in fields.items():
        rows[name] = value
    return rows


def fresh_units(scenario: Scenario, view: View, units: list[tuple[str, bool]], mirrored: bool = False) -> Records:
    """A record, with no place yet, for each kind's name and whether it is an agent."""
    made = {unit: _fill(np.zeros(1, UNIT), _unit_fields(*unit, scenario, view, mirrored)) for unit in set(units)}
    return np.array([made[unit][0] for unit in units], UNIT)


def roster(scenario: Scenario, view: View, mirrored: bool = False) -> tuple[Records, Records]:
    """The slots, and the recruits that they choose among. A `mirrored` enemy gets the agents' copies of its units."""
    slots = np.zeros(len(scenario.slots), records.SLOT)
    offers: list[tuple[tuple[str, bool], float]] = []
    for index, slot in enumerate(scenario.slots):
        group, chances = slot.group, slot.kinds_from.chances
        (x, y), (far_x, far_y) = group.within or [slot.position or group.at or (0, 0)] * 2
        fields = {
            "first_recruit": len(offers),
            "n_recruits": len(chances),
            "copies": NOBODY if slot.copies is None else slot.copies,
            "not_all": list(chances).index(group.not_all) if group.not_all else NOBODY,
            "spare": (group.size - group.least) * slot.ends_group,
            "ends_group": slot.ends_group,
            "is_exact": slot.position is not None,
        }
        _fill(slots[index : index + 1], fields | {"x": x, "y": y, "span_x": far_x - x, "span_y": far_y - y})
        offers += [((name, slot.is_agent), chance) for name, chance in chances.items()]
    recruits = fresh_units(scenario, view, [unit for unit, _ in offers], mirrored)
    recruits["chance"] = [chance for _, chance in offers]
    return slots, recruits


def mean_enemy_life(scenario: Scenario) -> float:
    """The enemy army's life and shields, on average over its draws."""
    return sum(
        share * slot.presence * (unit_kinds()[name].life + unit_kinds()[name].shields)
        for slot in scenario.army(of_agents=False)
        for name, share in slot.kinds_from.shares.items()
    )


def max_reward(scenario: Scenario, view: View) -> float:
    """The return of a win before scaling, if no enemy recovers."""
    n_enemies = sum(slot.presence for slot in scenario.army(of_agents=False))
    return view.reward_win + view.reward_death_value * n_enemies + mean_enemy_life(scenario)


def _reward_constants(scenario: Scenario, view: View) -> dict[str, float]:
    sparse = view.reward_sparse
    return {
        # SMAC scales a sparse reward too.
        "reward_scale": view.reward_scale_rate / max_reward(scenario, view) if view.reward_scale else 1,
        "kill_reward": view.reward_death_value,
        "win_reward": 1 if sparse else view.reward_win,
        "defeat_reward": -1 if sparse else view.reward_defeat,
        "enemy_weight": not sparse,
        "ally_weight": 0 if sparse or view.reward_only_positive else view.reward_negative_scale,
        "only_positive": view.reward_only_positive,
        "pays_regeneration": not scenario.follows_smacv2,
        # When both armies fall in one step, SMAC counts a defeat only on the maps with medivacs.
        "ties_lose": "medivac" in scenario.type_bits(of_agents=True),
    }


def _battle_constants(scenario: Scenario, view: View) -> dict[str, float]:
    order, starts, layout = scenario.enemy_order, scenario.starts, scenario.layout
    (goal_x, goal_y), (far_x, far_y) = order.goal_ends or ((0, 0), (0, 0))
    return {
        "n_units": len(scenario.slots),
        "n_agents": layout.n_agents,
        "step_loops": records.LOOPS_PER_STEP,
        "limit": scenario.limit,
        "width": scenario.grid.width,
        "height": scenario.grid.height,
        "scale_x": scenario.playable_size[0],
        "scale_y": scenario.playable_size[1],
        "has_starts": starts is not None,
        "reflect_chance": starts.reflect / (starts.reflect + starts.surrounded) if starts else 0,
        "enemy_order": _ENEMY_ORDERS[order.kind],
        "goal_x": goal_x,
        "goal_y": goal_y,
        "goal_span_x": far_x - goal_x,
        "goal_span_y": far_y - goal_y,
        **_reward_constants(scenario, view),
        "masks_range": view.action_mask,
        "hides_enemies": view.hides_enemies,
        "wipes_rows": view.wipe_enemy_rows,
        "states_actions": view.state_last_action,
        "permit_chance": view.prob_obs_enemy,
    }


def fresh_battles(scenario: Scenario, view: View, count: int) -> Records:
    battles = _fill(np.zeros(count, records.BATTLE), _battle_constants(scenario, view))
    for view_name, blocks in ("OBS", scenario.layout.observation), ("STATE", scenario.layout.state):
        for name, (start, _, columns) in blocks.items():
            places = {
                column: columns.index(column) if column in columns else NOBODY for column in records.COLUMNS.split()
            }
            number = getattr(records, f"{view_name}_{name.upper()}")
            _fill(battles["blocks"][:, number], places | {"start": start, "width": len(columns)})
    return battles


def draw_armies(scenario: Scenario, seed: int) -> tuple[list[str], NDArray[np.float64]]:
    """Each slot's kind, and the point [slot, (x, y)] at which it is asked for, as in the episode with this seed."""
    battles, (slots, recruits) = fresh_battles(scenario, View(), 1), roster(scenario, View())
    battles["random_state"] = seed
    request_units_alone(battles, slots, recruits)
    requests, names = battles["requests"][0, : len(slots)], list(unit_kinds())
    return [names[kind] for kind in recruits["kind"][requests["recruit"]]], np.stack([requests["x"], requests["y"]], 1)


def ground_of(scenario: Scenario) -> Records:
    kinds = [unit_kinds()[name] for side in (True, False) for name in scenario.kinds(side)]
    fixed = [(slot.position, unit_kinds()[slot.group.unit]) for slot in scenario.slots if slot.group.unit]
    structures = tuple((*at, kind.radius) for at, kind in fixed if at and "structure" in kind.attributes)
    return _ground(scenario.terrain, any(kind.locomotion == "strides" for kind in kinds), structures)


@lru_cache(maxsize=8)
def _ground(terrain: str, has_striders: bool, structures: tuple[tuple[float, float, float], ...]) -> Records:
    grid, layers = load_terrain(terrain), ["walks", "strides"] if has_striders else ["walks"]
    passable = np.array(
        [[[grid.admits(layer, x, y) for y in range(grid.height)] for x in range(grid.width)] for layer in layers]
    )
    walkable = passable[records.WALKS].copy()
    x, y = np.indices(walkable.shape) + 0.5
    for centre_x, centre_y, radius in structures:
        walkable &= np.hypot(x - centre_x, y - centre_y) > radius
    ground = np.zeros(1, GROUND)
    ground["walkable"][0, : grid.width, : grid.height] = walkable
    for layer, (cells, waypoints) in enumerate(map(survey, passable)):
        ground["has_corners"] |= len(waypoints) > 0
        ground["cells"][0, layer, : grid.width + 2, : grid.height + 2] = cells
        ground["waypoints"][0, layer, : len(waypoints), : len(waypoints)] = waypoints + 1
    return ground
