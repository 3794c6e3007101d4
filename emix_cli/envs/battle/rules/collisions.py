"""Keeping units out of each other and out of walls."""

from emix_cli.envs.battle.rules.geometry import ALLOWED_OVERLAP, TINY, length
from emix_cli.envs.battle.rules.neighbours import lowest, neighbours, note_outlines, note_place
from emix_cli.envs.battle.rules.records import AT_ONCE, BLOCKED, FLIES, IDLE, NOBODY, OPEN, WALK, Battle, Ground, Unit
from emix_cli.kernels.compiling import kernel

# No shove may carry a unit's centre over a wall.
LONGEST_SHOVE = 0.25
# The share of an overlap that the less firm of two walkers gives up.
WALKERS_YIELD = 0.65
LEAST_OVERLAP = 1e-4


@kernel
def sort_by_x(battle: Battle) -> None:
    """Drop the dead from `by_x` and sort it. Insertion sort, since little changes in one loop."""
    count = 0
    for old_rank in range(battle.n_living):
        index = battle.by_x[old_rank]
        unit = battle.units[index]
        if unit.alive:
            rank = count
            while rank > 0 and battle.sorted_x[rank - 1] > unit.x:
                battle.by_x[rank], battle.sorted_x[rank] = battle.by_x[rank - 1], battle.sorted_x[rank - 1]
                battle.units[battle.by_x[rank]].rank_by_x = rank
                rank -= 1
            battle.by_x[rank], battle.sorted_x[rank], unit.rank_by_x = index, unit.x, rank
            count += 1
    battle.n_living = count


@kernel
def keep_off_walls(battle: Battle, ground: Ground, unit: Unit, from_x: float, from_y: float) -> None:
    """Slide a unit that has just come from (from_x, from_y) out of any wall it touches."""
    if unit.locomotion == FLIES:
        margin_x = (battle.width - battle.scale_x) / 2 + unit.wall_gap
        margin_y = (battle.height - battle.scale_y) / 2 + unit.wall_gap
        unit.x = min(max(unit.x, margin_x), battle.width - margin_x)
        unit.y = min(max(unit.y, margin_y), battle.height - margin_y)
        return
    cells, layer = ground.cells, unit.locomotion
    if cells[layer, int(unit.x + 1), int(unit.y + 1)] == OPEN:
        return
    if cells[layer, int(unit.x + 1), int(unit.y + 1)] == BLOCKED:
        unit.x, unit.y = from_x, from_y
    column, row = int(unit.x), int(unit.y)
    # Sides before corners, or a straight wall would snag at every cell.
    for step_x, step_y in (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1):
        left, bottom = column + step_x, row + step_y
        if cells[layer, left + 1, bottom + 1] == BLOCKED:
            dx = unit.x - min(max(unit.x, left), left + 1)
            dy = unit.y - min(max(unit.y, bottom), bottom + 1)
            apart = length(dx, dy)
            if apart < TINY:
                unit.x -= step_x * unit.wall_gap
                unit.y -= step_y * unit.wall_gap
            elif apart < unit.wall_gap:
                unit.x += dx * (unit.wall_gap / apart - 1)
                unit.y += dy * (unit.wall_gap / apart - 1)


@kernel
def _firmness(unit: Unit, other: Unit) -> float:
    """Structures stand firmest, then units that are firing or facing an opponent's push. Idle friends give way.

    Of two walkers the slower wins. Between equals, the game's rounding favours the one heading south-west.
    """
    if unit.speed == 0:
        return 4.0
    if unit.planted or (unit.pace == 0 and unit.is_agent != other.is_agent):
        return 3.0
    return float(2 - unit.speed - 0.01 * (unit.velocity_x + unit.velocity_y)) if unit.pace > 0 else 0.0


@kernel
def _shove(battle: Battle, ground: Ground, unit: Unit, x: float, y: float, depth: float) -> None:
    if depth > 0 and unit.speed > 0:
        from_x, from_y = unit.x, unit.y
        unit.x += x * min(depth, LONGEST_SHOVE)
        unit.y += y * min(depth, LONGEST_SHOVE)
        keep_off_walls(battle, ground, unit, from_x, from_y)
        note_place(battle, unit)
        unit.jostled = True


@kernel
def _stop_if_goal_is_taken(unit: Unit, other: Unit, width: float) -> None:
    """An ordered move ends when it bumps into a firing friend that stands on its goal. The unit is then idle."""
    are_friends = unit.takes_orders and unit.is_agent == other.is_agent
    if are_friends and other.planted and unit.order == WALK and unit.target == NOBODY:
        unit.order = IDLE if length(other.x - unit.goal_x, other.y - unit.goal_y) < width else WALK


@kernel
def _part(battle: Battle, ground: Ground, unit: Unit, other: Unit, width: float) -> None:
    dx, dy = other.x - unit.x, other.y - unit.y
    apart = length(dx, dy)
    x, y = (dx / apart, dy / apart) if apart > TINY else (1.0, 0.0)
    lead = _firmness(unit, other) - _firmness(other, unit)
    most = WALKERS_YIELD if unit.pace > 0 and other.pace > 0 else 1.0
    share = 0.5 if abs(lead) < 1e-6 else 1 - most if lead > 0 else most
    _stop_if_goal_is_taken(unit, other, width)
    _stop_if_goal_is_taken(other, unit, width)
    _shove(battle, ground, unit, -x, -y, (width - apart) * share)
    _shove(battle, ground, other, x, y, (width - apart) * (1 - share))


@kernel
def _rein_in(battle: Battle, ground: Ground, unit: Unit) -> None:
    """No push makes a unit faster than it walks, so a crowd that presses together slows down."""
    dx, dy = unit.x - unit.from_x, unit.y - unit.from_y
    moved = length(dx, dy)
    if moved > unit.speed:
        unit.x, unit.y = unit.from_x + dx * unit.speed / moved, unit.from_y + dy * unit.speed / moved
        keep_off_walls(battle, ground, unit, unit.from_x, unit.from_y)
        note_place(battle, unit)


@kernel
def _keep_off_the_planted(battle: Battle, ground: Ground, unit: Unit) -> None:
    """Last, or a crowd would squeeze its walkers through a ring of attackers."""
    for first in range(0, battle.n_living, AT_ONCE):
        found = neighbours(battle, first, unit, unit.radius - ALLOWED_OVERLAP - LEAST_OVERLAP, 0.0, 0.0)
        while found:
            other, found = battle.units[battle.by_x[first + lowest(found)]], found & (found - 1)
            if other.planted and unit.space >> other.kind & 1:
                dx, dy = unit.x - other.x, unit.y - other.y
                apart = length(dx, dy) + TINY
                _shove(
                    battle, ground, unit, dx / apart, dy / apart, unit.radius + other.radius - ALLOWED_OVERLAP - apart
                )


@kernel
def separate(battle: Battle, ground: Ground) -> None:
    sort_by_x(battle)
    note_outlines(battle)
    for rank in range(battle.n_living):
        unit, later = battle.units[battle.by_x[rank]], rank + 1
        while later < battle.n_living:
            found = neighbours(battle, later, unit, unit.radius - ALLOWED_OVERLAP - LEAST_OVERLAP, 0.0, 0.0)
            if not found:
                later += AT_ONCE
                continue
            later += lowest(found)
            other = battle.units[battle.by_x[later]]
            width = unit.radius + other.radius - ALLOWED_OVERLAP
            overlaps = (other.x - unit.x) ** 2 + (other.y - unit.y) ** 2 < (width - LEAST_OVERLAP) ** 2
            if overlaps and unit.space >> other.kind & 1:
                _part(battle, ground, unit, other, width)
            later += 1
        # Its last pair has been seen to.
        if unit.jostled:
            _rein_in(battle, ground, unit)
            if unit.pace > 0 and not unit.planted:
                _keep_off_the_planted(battle, ground, unit)
            unit.jostled = False
