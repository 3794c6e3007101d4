"""Checking actions against their masks, before a kernel trusts them as indices."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.kernels.compiling import entry_point


@entry_point()
def _first_illegal(avail: NDArray[np.bool_], actions: NDArray[np.int64], running: NDArray[np.intp]) -> tuple[int, int]:
    for env in running:
        for agent in range(avail.shape[1]):
            action = actions[env, agent]
            if not (0 <= action < avail.shape[2] and avail[env, agent, action]):
                return env, agent
    return -1, -1


def check_actions(avail: NDArray[np.bool_], actions: NDArray[np.int64], running: NDArray[np.intp]) -> None:
    if actions.shape != avail.shape[:2]:
        raise ValueError(f"actions must have the shape {avail.shape[:2]}, not {actions.shape}")
    env, agent = _first_illegal(avail, actions, running)
    if env >= 0:
        raise ValueError(f"action {actions[env, agent]} is not available to agent {agent} in environment {env}")
