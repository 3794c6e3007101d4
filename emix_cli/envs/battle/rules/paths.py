"""Shortest routes round walls, worked out once for every pair of cells."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from emix_cli.envs.battle.rules.records import BLOCKED, NEAR_WALL, NOBODY, OPEN
from emix_cli.kernels.compiling import entry_point, kernel

# A straight line counts as open when it keeps this far from walls.
CLEARANCE = 0.25


@kernel
def _in_view(passable: NDArray[np.bool_], start: int, end: int) -> bool:
    height = passable.shape[1]
    start_x, start_y = start // height + 0.5, start % height + 0.5
    dx, dy = end // height + 0.5 - start_x, end % height + 0.5 - start_y
    samples = int(2 * max(abs(dx), abs(dy)))
    for sample in range(1, samples):
        x, y = start_x + dx * sample / samples, start_y + dy * sample / samples
        west, east, south, north = (int(x - CLEARANCE), int(x + CLEARANCE), int(y - CLEARANCE), int(y + CLEARANCE))
        if not (passable[west, south] and passable[west, north] and passable[east, south] and passable[east, north]):
            return False
    return True


@entry_point()
def _sight_lines(
    passable: NDArray[np.bool_], starts: NDArray[np.intp], ends: NDArray[np.intp], lengths: NDArray[np.float32]
) -> None:
    """Fill `lengths[start, end]` with the straight distance, or infinity where a wall is in the way."""
    height = passable.shape[1]
    for row in range(len(starts)):
        for column in range(len(ends)):
            start, end = starts[row], ends[column]
            length = math.hypot(start // height - end // height, start % height - end % height)
            lengths[row, column] = length if _in_view(passable, start, end) else np.inf


def _corner_cells(padded: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Cells that look diagonally onto a jutting corner. Shortest routes bend only there."""
    around = sliding_window_view(padded, (3, 3))
    juts = [around[..., x, 1] & around[..., 1, y] & ~around[..., x, y] for x in (0, 2) for y in (0, 2)]
    return np.flatnonzero(around[..., 1, 1] & np.any(juts, axis=0))


@entry_point(allocates=True)
def _first_bends(
    direct: NDArray[np.float32], corners: NDArray[np.intp], onward: NDArray[np.float32], bends: NDArray[np.int16]
) -> None:
    """For each pair out of each other's view, the corner in view that starts the shortest route."""
    for start in range(len(direct)):
        shortest = direct[start].copy()
        for corner in range(len(corners)):
            first_leg = direct[start, corners[corner]]
            if 0 < first_leg < np.inf:
                for end in range(len(direct)):
                    if direct[start, end] == np.inf and first_leg + onward[corner, end] < shortest[end]:
                        shortest[end] = first_leg + onward[corner, end]
                        bends[start, end] = corner


def _waypoints(padded: NDArray[np.bool_]) -> NDArray[np.int16]:
    passable = np.ascontiguousarray(padded[1:-1, 1:-1])
    open_cells, corner_cells = np.flatnonzero(passable), _corner_cells(padded)
    if not len(corner_cells):
        return np.empty((0, 0), np.int16)
    direct = np.empty((len(open_cells), len(open_cells)), np.float32)
    _sight_lines(passable, open_cells, open_cells, direct)
    corners = np.searchsorted(open_cells, corner_cells)
    onward = direct[corners]
    for via, cell in enumerate(corners):
        np.minimum(onward, onward[:, cell, None] + onward[via], out=onward)
    bends = np.full(direct.shape, NOBODY, np.int16)
    _first_bends(direct, corners, onward, bends)
    # A goal inside a wall stands for the open cell nearest to it.
    places = np.indices(passable.shape, np.int16).reshape(2, -1, 1)
    nearest_open = np.square(places - places[:, open_cells, 0][:, None]).sum(0, np.int16).argmin(1)
    waypoints = np.full((passable.size, passable.size), NOBODY, np.int16)
    waypoints[open_cells] = np.where(bends == NOBODY, NOBODY, corner_cells.astype(np.int16)[bends])[:, nearest_open]
    return waypoints


def survey(passable: NDArray[np.bool_]) -> tuple[NDArray[np.uint8], NDArray[np.int16]]:
    """The kind of each cell, and the cell to head for between each pair (empty if every route is straight)."""
    padded = np.pad(passable, 1)
    clear_all_round = np.pad(sliding_window_view(padded, (3, 3)).all((2, 3)), 1)
    cells = np.select([clear_all_round, padded], [OPEN, NEAR_WALL], BLOCKED).astype(np.uint8)
    return cells, _waypoints(padded)
