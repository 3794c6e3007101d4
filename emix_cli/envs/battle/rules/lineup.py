"""An episode's armies: which kinds are drawn, where each unit is asked for, and where there is room for it."""

import math

from emix_cli.envs.battle.rules.collisions import keep_off_walls
from emix_cli.envs.battle.rules.geometry import ALLOWED_OVERLAP
from emix_cli.envs.battle.rules.records import BLOCKED, FLIES, NOBODY, Battle, Ground, Records, Unit
from emix_cli.envs.chance import below, uniform
from emix_cli.kernels.compiling import entry_point, kernel

# SMACv2 keeps reflected agents this far from the middle line, and surrounding groups this far from the centre.
REFLECTED_MARGIN, SURROUNDED_MARGIN = 1, 2
DIAGONALS = 4


@kernel
def _draw_kinds(battle: Battle, slots: Records, recruits: Records) -> None:
    index, group_start, all_barred = 0, 0, True
    while index < battle.n_units:
        slot, choice = slots[index], 0
        if slot.copies != NOBODY:
            choice = battle.requests[slot.copies].recruit - slots[slot.copies].first_recruit
        elif slot.n_recruits > 1:
            left = uniform(battle)
            while choice + 1 < slot.n_recruits and left >= recruits[slot.first_recruit + choice].chance:
                left -= recruits[slot.first_recruit + choice].chance
                choice += 1
        battle.requests[index].recruit = slot.first_recruit + choice
        all_barred &= choice == slot.not_all
        index += 1
        if slot.ends_group:
            index = group_start if all_barred else index
            group_start, all_barred = index, True


@kernel
def _draw_sizes(battle: Battle, slots: Records) -> None:
    for index in range(battle.n_units):
        slot = slots[index]
        battle.requests[index].is_absent = slot.copies != NOBODY and battle.requests[slot.copies].is_absent
        for missing in range(below(battle, slot.spare + 1) if slot.spare else 0):
            battle.requests[index - missing].is_absent = True


@kernel
def _reflect(battle: Battle) -> None:
    half = battle.width / 2
    for index in range(battle.n_units):
        request, mirrored = battle.requests[index], index - battle.n_agents
        if 0 <= mirrored < battle.n_agents:
            request.x, request.y = battle.width - battle.requests[mirrored].x, battle.requests[mirrored].y
        else:
            along = uniform(battle)
            request.x = along * (half - REFLECTED_MARGIN) if mirrored < 0 else (1 + along) * half
            request.y = uniform(battle) * battle.height


@kernel
def _surround(battle: Battle) -> None:
    """Up to four groups of consecutive enemies, each on a diagonal of its own. A group may be empty."""
    centre_x, centre_y = battle.width / 2, battle.height / 2
    for index in range(battle.n_agents):
        battle.requests[index].x, battle.requests[index].y = centre_x, centre_y
    first, taken = battle.n_agents, 0
    for groups_left in range(1 + below(battle, DIAGONALS), 0, -1):
        size = 0
        for _ in range(first, battle.n_units):
            size += below(battle, groups_left) == 0
        diagonal = below(battle, DIAGONALS)
        while taken >> diagonal & 1:
            diagonal = below(battle, DIAGONALS)
        taken |= 1 << diagonal
        outwards = uniform(battle)
        dx, dy = (
            (1 - outwards) * SURROUNDED_MARGIN + outwards * centre_x,
            (1 - outwards) * SURROUNDED_MARGIN + outwards * centre_y,
        )
        for index in range(first, first + size):
            battle.requests[index].x = centre_x + (dx if diagonal & 1 else -dx)
            battle.requests[index].y = centre_y + (dy if diagonal & 2 else -dy)
        first += size


@kernel
def request_units(battle: Battle, slots: Records, recruits: Records) -> None:
    """Fill `battle.requests`. A scenario with nothing to draw takes no random number."""
    _draw_kinds(battle, slots, recruits)
    _draw_sizes(battle, slots)
    if not battle.has_starts:
        for index in range(battle.n_units):
            slot, request = slots[index], battle.requests[index]
            request.x = slot.x + (slot.span_x * uniform(battle) if slot.span_x else 0.0)
            request.y = slot.y + (slot.span_y * uniform(battle) if slot.span_y else 0.0)
    elif uniform(battle) < battle.reflect_chance:
        _reflect(battle)
    else:
        _surround(battle)


@entry_point()
def request_units_alone(battles: Records, slots: Records, recruits: Records) -> None:
    """For the real game, which finds the room itself."""
    request_units(battles[0], slots, recruits)


@kernel
def _is_clear(battle: Battle, unit: Unit, x: float, y: float) -> bool:
    for index in range(battle.n_units):
        other = battle.requests[index]
        width = unit.radius + other.radius - 2 * ALLOWED_OVERLAP
        if other.is_placed and (other.x - x) ** 2 + (other.y - y) ** 2 < width**2 and unit.space >> other.kind & 1:
            return False
    return True


@kernel
def _find_room(battle: Battle, ground: Ground, unit: Unit) -> None:
    """Move a unit into the playable box, then out along a square spiral to the first place that is free.

    If there is none it takes the first that is not a wall, and the crowd sorts itself out.
    """
    margin_x = (battle.width - battle.scale_x) / 2 + unit.wall_gap
    margin_y = (battle.height - battle.scale_y) / 2 + unit.wall_gap
    centre_x = min(max(unit.x, margin_x), battle.width - margin_x)
    centre_y = min(max(unit.y, margin_y), battle.height - margin_y)
    pitch, has_ground = unit.radius - ALLOWED_OVERLAP / 2, False
    for ring in range(math.ceil(max(battle.width, battle.height) / pitch)):
        for place in range(max(8 * ring, 1)):
            along = (place // 4 + 1) // 2 * (1 if place // 4 % 2 else -1)
            dx, dy = (ring, along) if place & 1 else (along, -ring)
            outwards = -pitch if place & 2 else pitch
            x, y = centre_x + dx * outwards, centre_y + dy * outwards
            in_box = margin_x <= x <= battle.width - margin_x and margin_y <= y <= battle.height - margin_y
            if in_box and (
                unit.locomotion == FLIES or ground.cells[unit.locomotion, int(x + 1), int(y + 1)] != BLOCKED
            ):
                is_clear = _is_clear(battle, unit, x, y)
                if is_clear or not has_ground:
                    unit.x, unit.y, has_ground = x, y, True
                if is_clear:
                    return


@kernel
def settle(battle: Battle, ground: Ground, slots: Records, recruits: Records) -> None:
    """Turn each request's point into a free place. Units with fixed places get theirs first."""
    for index in range(battle.n_units):
        request = battle.requests[index]
        request.radius, request.kind = recruits[request.recruit].radius, recruits[request.recruit].kind
        request.is_placed = slots[index].is_exact and not request.is_absent
    for index in range(battle.n_units):
        request, unit = battle.requests[index], battle.units[index]
        if not (request.is_placed or request.is_absent):
            battle.units[index] = recruits[request.recruit]
            unit.x, unit.y = request.x, request.y
            _find_room(battle, ground, unit)
            keep_off_walls(battle, ground, unit, unit.x, unit.y)
            request.x, request.y, request.is_placed = unit.x, unit.y, True


@kernel
def seat_agents(battle: Battle, recruits: Records) -> None:
    """List the agents' requests in `battle.scratch` in SMAC's order: by kind's name, then x, then y."""
    for index in range(battle.n_agents):
        ours, seat = battle.requests[index], index
        while seat > 0:
            theirs = battle.requests[battle.scratch[seat - 1]]
            lead = recruits[theirs.recruit].name_rank - recruits[ours.recruit].name_rank
            if (lead or theirs.x - ours.x or theirs.y - ours.y) <= 0:
                break
            battle.scratch[seat] = battle.scratch[seat - 1]
            seat -= 1
        battle.scratch[seat] = index


@kernel
def enlist(battle: Battle, index: int, recruits: Records, request: int) -> None:
    battle.units[index] = recruits[battle.requests[request].recruit]
    battle.units[index].x, battle.units[index].y = battle.requests[request].x, battle.requests[request].y
    battle.units[index].slot = request
    if battle.requests[request].is_absent:
        unit = battle.units[index]
        unit.is_absent, unit.alive, unit.health, unit.shield = True, False, 0, 0
    battle.units[index].takes_orders = index < battle.n_agents or battle.command.address != 0
