"""The simulator's state, as named fields that kernels read and write. Times are in game loops."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.scenario import MAX_ARMY
from emix_cli.envs.battle.terrain import MAX_SIDE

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
OPEN, NEAR_WALL, BLOCKED = range(3)


def _fields(dtype: type, names: str) -> list[tuple[str, type]]:
    return [(name, dtype) for name in names.split()]


UNIT = np.dtype(
    [
        # Where it is and how it fares
        *_fields(np.float64, "x y radius health shield energy cooldown facing_x facing_y velocity_x velocity_y pace"),
        *_fields(np.bool_, "alive is_agent planted"),
        *_fields(np.int32, "space rank_by_x last_hurt"),
        # What it is doing
        *_fields(np.int32, "order target scan_beat ready_at windup hold stalled patient_of last_action"),
        *_fields(np.float64, "goal_x goal_y post_x post_y"),
        *_fields(np.bool_, "commanded"),
        # The one blow it may have under way: a missile, a beam or a second hit
        *_fields(np.int32, "strike_in strike_target"),
        *_fields(np.float64, "strike_across_x strike_across_y"),
        # What it did last, for drawing
        *_fields(np.int32, "fired_at fired_on"),
        # Its kind
        *_fields(np.int32, "kind type_bit attributes locomotion"),
        *_fields(np.float64, "max_health max_shield max_energy armor health_regen energy_regen"),
        *_fields(np.float64, "wall_gap speed acceleration turn_cos turn_sin cooldown_scale"),
        # Its weapon, or its healing beam
        *_fields(np.int32, "effect windup_loops hold_loops second_hit_loops missile_extra_loops"),
        *_fields(np.float64, "range range_slop scan_range period damage splash missile_speed missile_offset"),
        *_fields(np.float64, "bonus_armored bonus_light bonus_structure heal_rate heal_cost heal_min_energy"),
        *_fields(np.bool_, "hits_air needs_no_order always_threatens"),
    ],
    align=True,
)
ARMORED, BIOLOGICAL, LIGHT, STRUCTURE = 1, 2, 4, 8

BATTLE = np.dtype(
    [
        ("random_state", np.uint64),
        *_fields(np.int32, "loop steps n_living"),
        # Fixed by the scenario
        *_fields(np.int32, "n_units n_agents limit width height ally_type_bits enemy_type_bits"),
        *_fields(np.bool_, "ally_shields enemy_shields enemy_marches enemy_hunts"),
        *_fields(np.float64, "scale_x scale_y reward_scale widest_radius goal_x goal_y goal_span_x goal_span_y"),
        ("turns", np.int32, MAX_UNITS),  # the living, in the order in which they act
        ("by_x", np.int32, MAX_UNITS),  # the living, from west to east
        ("sorted_x", np.float64, MAX_UNITS),  # their x when they were sorted
        ("outlines", np.float32, (3, MAX_UNITS + AT_ONCE)),  # their x, y and radius now
        ("scratch", np.int32, MAX_UNITS),
        ("units", UNIT, MAX_UNITS),  # agents first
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
Ground = Any
Records = NDArray[Any]
