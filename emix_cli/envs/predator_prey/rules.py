"""The compiled rules of predator-prey."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import Timestep
from emix_cli.envs.chance import below
from emix_cli.envs.predator_prey.hunt import WINDOW
from emix_cli.kernels.compiling import clear, entry_point, kernel

STAY, NORTH, SOUTH, EAST, WEST, CATCH = range(6)
STEP_X, STEP_Y = (0, 0, 0, 1, -1), (0, 1, -1, 0, 0)
CATCH_REWARD = 10
EMPTY, OUTSIDE = -1, -2
# The grid has a rim of OUTSIDE cells, so that no window or neighbour needs a bounds check.
RIM = WINDOW // 2

# Bodies are the predators, then the prey. x and y include the rim.
BODY = np.dtype([("x", np.int64), ("y", np.int64), ("present", np.bool_)], align=True)
ROUND = np.dtype([("random_state", np.uint64), ("steps", np.int64)], align=True)

Grid = NDArray[np.int16]  # [x, y]: a body's index, EMPTY or OUTSIDE
Records = NDArray[Any]


@kernel
def _beside(grid: Grid, body: Any, direction: int) -> int:
    return int(grid[body.x + STEP_X[direction], body.y + STEP_Y[direction]])


@kernel
def _move(grid: Grid, body: Any, direction: int) -> None:
    index = grid[body.x, body.y]
    grid[body.x, body.y] = EMPTY
    body.x += STEP_X[direction]
    body.y += STEP_Y[direction]
    grid[body.x, body.y] = index


@kernel
def _remove(grid: Grid, body: Any) -> None:
    grid[body.x, body.y] = EMPTY
    body.present = False


@kernel
def _scatter(episode: Any, grid: Grid, bodies: Records) -> None:
    size = len(grid) - 2 * RIM
    for index in range(len(bodies)):
        body = bodies[index]
        body.present = False
        while not body.present:
            body.x, body.y = RIM + below(episode, size), RIM + below(episode, size)
            body.present = grid[body.x, body.y] == EMPTY
        grid[body.x, body.y] = index


@kernel
def _move_predators(episode: Any, grid: Grid, bodies: Records, actions: NDArray[np.int64], order: Grid) -> None:
    """In a fresh random order. A predator whose way is taken stays."""
    for place in range(len(order)):
        other = below(episode, place + 1)
        order[place] = order[other]
        order[other] = place
    for index in order:
        action = actions[index]
        if NORTH <= action <= WEST and _beside(grid, bodies[index], action) == EMPTY:
            _move(grid, bodies[index], action)


@kernel
def _is_catcher(index: int, actions: NDArray[np.int64]) -> bool:
    return bool(0 <= index < len(actions) and actions[index] == CATCH)


@kernel
def _catch_or_flee(episode: Any, grid: Grid, bodies: Records, prey: Any, actions: NDArray[np.int64]) -> int:
    """Returns how many predators tried to catch this prey."""
    catchers = free = 0
    for direction in range(NORTH, CATCH):
        catchers += _is_catcher(_beside(grid, prey, direction), actions)
        free += _beside(grid, prey, direction) == EMPTY
    choice = below(episode, free)
    for direction in range(NORTH, CATCH):
        neighbour = _beside(grid, prey, direction)
        if catchers >= 2 and _is_catcher(neighbour, actions):
            _remove(grid, bodies[neighbour])
        elif catchers < 2 and neighbour == EMPTY:
            if choice == 0:
                _move(grid, prey, direction)
                break
            choice -= 1
    if catchers >= 2:
        _remove(grid, prey)
    return catchers


@kernel
def _observe(grid: Grid, body: Any, n_predators: int, obs: NDArray[np.float32], avail: NDArray[np.bool_]) -> None:
    clear(obs)
    clear(avail)
    avail[STAY] = True
    if body.present:
        for direction in range(NORTH, CATCH):
            avail[direction] = _beside(grid, body, direction) != OUTSIDE
            avail[CATCH] |= _beside(grid, body, direction) >= n_predators
        for x in range(WINDOW):
            for y in range(WINDOW):
                seen = grid[body.x - RIM + x, body.y - RIM + y]
                if seen >= 0:
                    obs[(seen >= n_predators) * WINDOW**2 + x * WINDOW + y] = 1


@kernel
def _play_one(
    episode: Any,
    grid: Grid,
    bodies: Records,
    order: Grid,
    penalty: float,
    actions: NDArray[np.int64],
    obs: NDArray[np.float32],
    state: NDArray[np.float32],
    avail: NDArray[np.bool_],
    alive: NDArray[np.bool_],
) -> tuple[float, bool]:
    """Start or step one episode. Returns the reward, and whether a side has left the grid."""
    n_predators, size, reward = len(actions), len(grid) - 2 * RIM, 0.0
    episode.steps += 1
    if episode.steps == 0:
        _scatter(episode, grid, bodies)
    else:
        _move_predators(episode, grid, bodies, actions, order)
        for index in range(n_predators, len(bodies)):
            if bodies[index].present:
                catchers = _catch_or_flee(episode, grid, bodies, bodies[index], actions)
                reward += CATCH_REWARD if catchers >= 2 else penalty * catchers
    clear(state)
    predators = prey = 0
    for index in range(len(bodies)):
        body = bodies[index]
        if body.present:
            state[(index >= n_predators) * size**2 + (body.x - RIM) * size + body.y - RIM] = 1
            predators, prey = predators + (index < n_predators), prey + (index >= n_predators)
        if index < n_predators:
            alive[index] = body.present
            _observe(grid, body, n_predators, obs[index], avail[index])
    return reward, predators == 0 or prey == 0


@entry_point()
def play(first: int, end: int, world: tuple[Any, ...], now: Timestep, actions: NDArray[np.int64]) -> None:
    episodes, grids, bodies, orders, penalty, limit = world
    for e in range(first, end):
        if not (now.terminated[e] or now.truncated[e]):
            obs, state, avail, alive = now.obs[e], now.state[e], now.avail[e], now.alive[e]
            now.reward[e], now.terminated[e] = _play_one(
                episodes[e], grids[e], bodies[e], orders[e], penalty, actions[e], obs, state, avail, alive
            )
            now.truncated[e] = episodes[e].steps >= limit and not now.terminated[e]
