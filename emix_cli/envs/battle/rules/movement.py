"""Walking and flying."""

from emix_cli.envs.battle.rules.geometry import TINY, length, turn_towards
from emix_cli.envs.battle.rules.records import FLIES, NOBODY, WALKS, Battle, Ground, Unit
from emix_cli.envs.battle.rules.steering import steer
from emix_cli.kernels.compiling import kernel

# How much of its last heading a unit keeps while it chases.
CHASE_INERTIA = 0.7


@kernel
def next_waypoint(battle: Battle, ground: Ground, unit: Unit, goal_x: float, goal_y: float) -> tuple[float, float]:
    height = battle.height
    here = int(unit.x) * height + int(unit.y)
    there = min(max(int(goal_x), 0), battle.width - 1) * height + min(max(int(goal_y), 0), height - 1)
    cell = ground.waypoints[unit.locomotion, here, there] - 1
    if cell == NOBODY:
        return goal_x, goal_y
    return cell // height + 0.5, cell % height + 0.5


@kernel
def _travel(unit: Unit, x: float, y: float, speed: float) -> None:
    unit.velocity_x, unit.velocity_y = x * speed, y * speed
    unit.x += unit.velocity_x
    unit.y += unit.velocity_y
    unit.pace = speed


@kernel
def halt(unit: Unit) -> None:
    """Walkers stop at once. Fliers glide."""
    if unit.pace > 0:
        _travel(unit, unit.velocity_x / unit.pace, unit.velocity_y / unit.pace, max(unit.pace - unit.acceleration, 0.0))


@kernel
def advance(battle: Battle, ground: Ground, unit: Unit, goal_x: float, goal_y: float) -> None:
    """Move for one loop towards a goal. Turning takes time, but doesn't hold up the move."""
    if ground.has_corners and unit.locomotion != FLIES:
        goal_x, goal_y = next_waypoint(battle, ground, unit, goal_x, goal_y)
    apart = length(goal_x - unit.x, goal_y - unit.y)
    scale = 1 / (apart + TINY)
    x, y = (goal_x - unit.x) * scale, (goal_y - unit.y) * scale
    if unit.target != NOBODY and unit.pace > 0:
        x, y = (x + unit.velocity_x * (CHASE_INERTIA / unit.pace), y + unit.velocity_y * (CHASE_INERTIA / unit.pace))
        scale = 1 / (length(x, y) + TINY)
        x, y = x * scale, y * scale
    speed = unit.speed
    if unit.locomotion == WALKS:
        swerved_x, swerved_y = steer(battle, unit, x, y)
        # A swerve costs speed: what is left is the share of it that lay along the old heading.
        speed, x, y = speed * (swerved_x * x + swerved_y * y), swerved_x, swerved_y
    if not unit.turret:
        turn_towards(unit, x, y)
    _travel(unit, x, y, min(speed, unit.pace + unit.acceleration, apart))
