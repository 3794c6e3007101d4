"""Finding enemies that would never fight, against whom a win means nothing."""

import numpy as np

from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.rules.orders import STOP
from emix_cli.envs.battle.rules.records import HEAL, NOBODY
from emix_cli.envs.battle.scenario.scenario import Scenario

EPISODES = 4
# Several crossings of the largest map.
MOST_STEPS = 400
UNKILLABLE = 1e12


def idle_enemy_warning(scenario: Scenario) -> str | None:
    """The agents stand still, hold their fire and can't die.

    Each enemy that strikes leaves the field, so that none waits behind another.
    """
    env = BattleEnv(scenario, EPISODES)
    now, n_agents = env.reset(range(EPISODES)), scenario.layout.n_agents
    agents, enemies = env.units[:, :n_agents], env.units[:, n_agents:]
    agents["health"] = agents["max_health"] = UNKILLABLE
    agents["turret"] = False
    expected = (enemies["effect"] != HEAL) & (enemies["speed"] > 0) & enemies["alive"]
    for _ in range(MOST_STEPS):
        waiting = expected & (enemies["fired_on"] == NOBODY)
        if now.over.all() or not waiting.any():
            break
        enemies["alive"] &= waiting
        now = env.step(np.where(now.alive, STOP, 0))
    idle = expected & (enemies["fired_on"] == NOBODY)
    # One unlucky draw says little about the scenario.
    best = int(idle.sum(1).argmin())
    if not idle[best].any():
        return None
    stuck = (enemies["target"][best][idle[best]] != NOBODY).any()
    cause = "they can't reach them" if stuck else "they never come near enough; check enemy_order and the terrain"
    count = f"{idle[best].sum()} of the {enemies.shape[1]} enemies"
    return f"in {scenario.name}, {count} don't attack agents that stand still: {cause}."
