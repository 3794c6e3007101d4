"""SMACv2's permits to see an enemy: extended partial observability, and the rows that its package wipes."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.rules.geometry import distance
from emix_cli.envs.battle.rules.records import NOBODY, OBS_ENEMIES, Battle
from emix_cli.envs.chance import below, uniform
from emix_cli.kernels.compiling import kernel


@kernel
def forget_sightings(battle: Battle, everything: bool) -> None:
    """An enemy that has died, or whose spotter has, is nobody's to see until it is spotted again."""
    for enemy in range(battle.n_units - battle.n_agents):
        spotter = battle.sightings.spotter[enemy]
        orphaned = everything or (spotter != NOBODY and not battle.units[spotter].alive)
        if orphaned or not battle.units[battle.n_agents + enemy].alive:
            battle.sightings.spotter[enemy] = NOBODY
            for agent in range(battle.n_agents):
                battle.sightings.permit[enemy, agent] = False


@kernel
def shuffle_viewers(battle: Battle) -> None:
    viewers = battle.sightings.viewers
    for agent in range(battle.n_agents):
        place = below(battle.sightings, agent + 1)
        viewers[agent] = viewers[place]
        viewers[place] = agent


@kernel
def _spot(battle: Battle, agent: int, enemy: int) -> None:
    """Dead enemies are spotted too, where they fell."""
    sightings, unit = battle.sightings, battle.units[agent]
    if sightings.spotter[enemy] == NOBODY and distance(unit, battle.units[battle.n_agents + enemy]) < unit.sight:
        sightings.spotter[enemy] = agent
        for other in range(battle.n_agents):
            sightings.permit[enemy, other] = other == agent or uniform(sightings) < battle.permit_chance


@kernel
def hide_enemies(battle: Battle, obs: NDArray[np.float32]) -> None:
    """Each agent looks in its turn. A missing permit blanks that enemy's row, or when wiping, all rows up to it."""
    block = battle.blocks[OBS_ENEMIES]
    for place in range(battle.n_agents):
        agent, wiped_to = battle.sightings.viewers[place], block.start
        for enemy in range(battle.n_units - battle.n_agents if battle.units[agent].alive else 0):
            _spot(battle, agent, enemy)
            if not battle.sightings.permit[enemy, agent]:
                row = block.start + enemy * block.width
                for feature in range(wiped_to if battle.wipes_rows else row, row + block.width):
                    obs[agent, feature] = 0
                wiped_to = row + block.width
