"""Swerving round units that won't give way."""

from emix_cli.envs.battle.rules.geometry import ALLOWED_OVERLAP, length
from emix_cli.envs.battle.rules.neighbours import lowest, neighbours
from emix_cli.envs.battle.rules.records import AT_ONCE, Battle, Unit
from emix_cli.kernels.compiling import kernel

LOOKAHEAD = 0.1
# A swerve is this much sideways for each cell forwards, per cell of lane to be cleared.
SWERVE_GAIN = 0.6
SWERVE_MARGIN = 0.3
MOST_IN_A_WALL = 3
# A dead heat is broken to the right.
RIGHT_BIAS = 1e-3


@kernel
def _is_obstacle(unit: Unit, other: Unit, dx: float, dy: float) -> bool:
    """Friends give way or move along, unless they are firing or coming closer."""
    in_the_way = (other.is_agent != unit.is_agent) | other.planted | (other.velocity_x * dx + other.velocity_y * dy < 0)
    return bool(in_the_way & (unit.space >> other.kind & 1))


@kernel
def _gather_obstacles(battle: Battle, unit: Unit, x: float, y: float) -> int:
    """List the obstacles just ahead in `battle.scratch`, and count them."""
    reach = 2 * unit.radius + unit.speed + LOOKAHEAD
    count = 0
    for first in range(0, battle.n_living, AT_ONCE):
        found = neighbours(battle, first, unit, reach, x, y)
        found &= ~(int(0 <= unit.rank_by_x - first < AT_ONCE) << (unit.rank_by_x - first) % AT_ONCE)
        while found:
            index, found = battle.by_x[first + lowest(found)], found & (found - 1)
            other = battle.units[index]
            dx, dy = other.x - unit.x, other.y - unit.y
            near = (dx * x + dy * y > 0) & (dx * dx + dy * dy <= (reach + other.radius) ** 2)
            battle.scratch[count] = index
            count += near & other.alive & (index != unit.target) & _is_obstacle(unit, other, dx, dy)
    return count


@kernel
def steer(battle: Battle, unit: Unit, x: float, y: float) -> tuple[float, float]:
    """Bend the heading (x, y) towards the nearer end of whatever wall of units blocks it."""
    obstacles = _gather_obstacles(battle, unit, x, y)
    right = left = 0.0
    for _ in range(min(obstacles, MOST_IN_A_WALL)):
        known_right, known_left = right, left
        for place in range(obstacles):
            other = battle.units[battle.scratch[place]]
            dx, dy = other.x + other.velocity_x - unit.x, other.y + other.velocity_y - unit.y
            aside, width = dy * x - dx * y, unit.radius + other.radius - ALLOWED_OVERLAP
            if aside - width < known_left and aside + width > known_right and dx * x + dy * y > 0:
                right, left = min(right, aside - width), max(left, aside + width)
    if left == right:
        return x, y
    swerve = SWERVE_GAIN * (left + SWERVE_MARGIN if left + right < -RIGHT_BIAS else right - SWERVE_MARGIN)
    scale = 1 / length(1.0, swerve)
    return (x - y * swerve) * scale, (y + x * swerve) * scale
