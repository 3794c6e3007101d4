"""What the enemy's scripts would do in the agents' seats."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.opponents.commanding import way_to_go
from emix_cli.envs.battle.opponents.interface import Situation
from emix_cli.envs.battle.opponents.names import SCRIPTS
from emix_cli.envs.battle.opponents.scripts import scripted
from emix_cli.envs.battle.rules.records import Records
from emix_cli.envs.battle.several_env import SeveralBattlesEnv
from emix_cli.envs.battle.variant_env import VariantEnv
from emix_cli.kernels.compiling import entry_point

Battles = BattleEnv | VariantEnv | SeveralBattlesEnv
Places = NDArray[np.intp]
Mask = NDArray[np.bool_]
Actions = NDArray[np.int64]


@entry_point()
def _advise(
    script: int,
    envs: Places,
    battles: Records,
    grounds: Records,
    avail: Mask,
    seats: Mask,
    towards: Actions,
    orders: Actions,
) -> None:
    for env in envs:
        battle = battles[env]
        own, foes = battle.units[: battle.n_agents], battle.units[battle.n_agents : battle.n_units]
        for agent in range(battle.n_agents):
            if seats[env, agent]:
                towards[agent] = way_to_go(battle, grounds[0], own[agent], avail[env, agent])
                orders[env, agent] = scripted(script, Situation(own, foes, avail[env], towards, orders[env]), agent)


def advice(script: str, env: Battles, places: Places, seats: Mask) -> Actions:
    """Actions for these `seats` [place, agent]. The script knows its own orders in this step, and nobody else's."""
    orders, towards = np.zeros(seats.shape, np.int64), np.zeros(seats.shape[1], np.int64)
    for battle, own in env.by_battle(places):
        _advise(
            SCRIPTS.index(script), own, battle.battles, battle.ground, battle.timestep.avail, seats, towards, orders
        )
    return orders
