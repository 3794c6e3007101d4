"""What an opponent is given, and what it is asked. The built-in scripts are given and asked the same."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS


class Situation(NamedTuple):
    """One battle at one step, from the enemy's side. Dead units keep their places."""

    own: NDArray[Any]  # [unit]: records with x, y, alive, health, shield, cooldown and more
    foes: NDArray[Any]  # [agent]: likewise
    avail: NDArray[np.bool_]  # [unit, action]
    towards: NDArray[np.int64]  # [unit]: a move round any walls to its nearest foe, or for a healer to a friend
    orders: NDArray[np.int64]  # [unit]: the actions that earlier units have been given in this step


class Opponent:
    """Commands the enemy's units. A new one is made for each episode, so it may remember what it likes."""

    STOP, NORTH, SOUTH, EAST, WEST = range(1, ACTIONS_BEFORE_ATTACKS)
    # `ATTACK + n` attacks foe n. For a healer, it heals its own side's unit n.
    ATTACK = ACTIONS_BEFORE_ATTACKS

    # It follows the episode's seed, and is there from the first call of `act`.
    random: np.random.Generator

    def act(self, battle: Situation, unit: int) -> int:
        """An available action for this living unit. Each step asks for the units in their order."""
        raise NotImplementedError
