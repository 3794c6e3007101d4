"""The simulator's state, as named fields that kernels read and write. Times are in game loops."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.scenario.armies import MAX_ARMY
from emix_cli.envs.battle.scenario.terrain import MAX_SIDE
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS

# Every record has one fixed size, so one compilation serves all maps and a kernel is handed a single pointer.
MAX_UNITS = 2 * MAX_ARMY
# How many units a search for neighbours looks at together.
AT_ONCE = 16

LOOPS_PER_SECOND = 16
LOOPS_PER_STEP = 8

NOBODY = -1
# What a unit does when it has no target.
IDLE, WALK = range(2)
INSTANT, MISSILE, BLAST, BEAMS, HEAL = range(5)
WALKS, STRIDES, FLIES = range(3)
NO_ORDER, ATTACK_MOVE, ATTACK_AGENTS, ATTACK_NEAREST = range(4)
OBS_MOVES, OBS_ENEMIES, OBS_ALLIES, OBS_OWN, STATE_ALLIES, STATE_ENEMIES, STATE_LAST_ACTIONS = range(7)
OPEN, NEAR_WALL, BLOCKED = range(3)


def _fields(dtype: type, names: str) -> list[tuple[str, type]]:
    return [(name, dtype) for name in names.split()]


UNIT = np.dtype(
    [
        # Where it is and how it fares
        *_fields(np.float64, "x y radius health shield energy cooldown facing_x facing_y velocity_x velocity_y pace"),
        *_fields(np.bool_, "alive is_agent planted jostled"),
        *_fields(np.bool_, "is_absent"),  # from this episode's army, so it was never alive
        *_fields(np.bool_, "takes_orders"),  # as agents do; otherwise it acts on its own
        *_fields(np.float64, "from_x from_y"),  # where it began this loop
        *_fields(np.int32, "space rank_by_x last_hurt slot"),
        # What it is doing
        *_fields(np.int32, "order target scan_beat windup hold stalled patient_of last_action"),
        *_fields(np.float64, "goal_x goal_y post_x post_y"),
        *_fields(np.bool_, "commanded"),
        # The one blow it may have under way: a missile, a beam or a second hit
        *_fields(np.int32, "strike_in strike_target sweeps_for"),
        *_fields(np.float64, "strike_x strike_y strike_across_x strike_across_y"),
        # What it did last, for drawing
        *_fields(np.int32, "fired_at fired_on killed_by"),
        # What it did and suffered in this step. No rule reads these.
        *_fields(np.float32, "dealt taken healed kills"),
        # Its kind
        *_fields(np.int32, "kind name_rank type_bit attributes locomotion"),
        *_fields(np.float64, "max_health max_shield max_energy armor health_regen energy_regen"),
        *_fields(np.float64, "wall_gap speed acceleration turn_cos turn_sin cooldown_scale"),
        *_fields(np.float64, "sight aim_range chance"),  # `chance` is of being drawn
        # Its weapon, or its healing beam
        *_fields(np.int32, "effect windup_loops hold_loops second_hit_loops missile_extra_loops"),
        *_fields(np.float64, "range range_slop scan_range period damage splash missile_speed missile_offset"),
        *_fields(np.float64, "bonus_armored bonus_light bonus_structure heal_rate heal_cost heal_min_energy"),
        *_fields(np.bool_, "hits_air turret always_threatens"),
    ],
    align=True,
)
ARMORED, BIOLOGICAL, LIGHT, STRUCTURE = 1, 2, 4, 8

# One unit of a scenario's armies: the recruits that may fill it, and the box in which it is asked for.
SLOT = np.dtype(
    [
        *_fields(np.int32, "first_recruit n_recruits copies not_all"),
        *_fields(np.int32, "spare"),  # in a group's last slot: how many of its units an episode may lack
        *_fields(np.bool_, "ends_group is_exact"),
        *_fields(np.float64, "x y span_x span_y"),
    ],
    align=True,
)
# What an episode drew for a slot.
REQUEST = np.dtype(
    [*_fields(np.float64, "x y radius"), *_fields(np.int32, "recruit kind"), *_fields(np.bool_, "is_placed is_absent")],
    align=True,
)
# A `layout.Block`: where it starts, how wide a row is, and where each column lies in a row, or NOBODY.
COLUMNS = "flag distance dx dy health cooldown shield x y kind"
BLOCK = np.dtype(_fields(np.int32, f"start width {COLUMNS}"))
SIGHTINGS = np.dtype(
    [
        ("random_state", np.uint64),  # its own, so that what agents see changes no battle's luck
        ("viewers", np.int32, MAX_ARMY),  # the agents, in the order in which they look
        ("spotter", np.int32, MAX_ARMY),  # [enemy]
        ("permit", np.uint8, (MAX_ARMY, MAX_ARMY)),  # [enemy, agent]
    ],
    align=True,
)
# What an opponent may tell the enemy's units, and what it tells them. Actions are numbered as the agents' are.
COMMAND = np.dtype(
    [
        ("address", np.int64),  # of the entry point that passes the orders on; 0 while the enemy acts on its own
        ("script", np.int64),  # the compiled one that gives them, or NOBODY
        ("orders", np.int64, MAX_ARMY),
        ("towards", np.int64, MAX_ARMY),
        ("avail", np.uint8, (MAX_ARMY, ACTIONS_BEFORE_ATTACKS + MAX_ARMY)),
    ],
    align=True,
)

BATTLE = np.dtype(
    [
        ("random_state", np.uint64),
        ("ledger", np.int64),  # while it is filmed, the address of its hits and heals, [loop, source, target]
        *_fields(np.int32, "loop steps n_living order_beat"),
        # Fixed by the scenario
        *_fields(np.int32, "n_units n_agents step_loops limit width height enemy_order"),
        *_fields(np.bool_, "has_starts pays_regeneration masks_range hides_enemies wipes_rows states_actions"),
        *_fields(np.float64, "reflect_chance permit_chance"),
        *_fields(np.float64, "scale_x scale_y goal_x goal_y goal_span_x goal_span_y"),
        *_fields(np.float64, "reward_scale kill_reward win_reward defeat_reward enemy_weight ally_weight"),
        *_fields(np.bool_, "only_positive ties_lose"),
        ("blocks", BLOCK, STATE_LAST_ACTIONS + 1),
        ("turns", np.int32, MAX_UNITS),  # the living, in the order in which they act
        ("by_x", np.int32, MAX_UNITS),  # the living, from west to east
        ("sorted_x", np.float64, MAX_UNITS),  # their x when they were sorted
        ("outlines", np.float32, (3, MAX_UNITS + AT_ONCE)),  # their x, y and radius now
        ("scratch", np.int32, MAX_UNITS),
        ("units", UNIT, MAX_UNITS),  # agents first
        ("burns_at", np.int8, (MAX_UNITS, MAX_ARMY, 2)),  # [colossus, opponent, beam]: loops into the sweep
        ("requests", REQUEST, MAX_UNITS),
        ("sightings", SIGHTINGS),
        ("command", COMMAND),
    ],
    align=True,
)

# The terrain, in the forms that kernels need. Its two layers are for walkers and for striders.
GROUND = np.dtype(
    [
        ("has_corners", np.bool_),
        ("walkable", np.uint8, (MAX_SIDE, MAX_SIDE)),  # [x, y], as SMAC's move mask sees it
        ("cells", np.uint8, (2, MAX_SIDE + 2, MAX_SIDE + 2)),  # [layer, x + 1, y + 1], with a BLOCKED rim
        # [layer, from cell, to cell]: one more than the cell to head for. Zero means straight on, and pages
        # of zeros take no memory.
        ("waypoints", np.int16, (2, MAX_SIDE**2, MAX_SIDE**2)),
    ],
    align=True,
)

# Numba reads a record's fields as attributes, which no static type describes.
Unit = Any
Battle = Any
Block = Any
Ground = Any
Records = NDArray[Any]
