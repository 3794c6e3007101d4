"""The real game's units, as scenes that the battle renderer can draw."""

from typing import Any

import numpy as np

from emix_cli.envs.battle.assembly import fresh_units
from emix_cli.envs.battle.rules.records import BEAMS, HEAL, INSTANT, LOOPS_PER_STEP, MISSILE
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.sensing.view import View
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.envs.scenes import BattleScene

STOCK_TYPES = {
    **{4: "colossus", 9: "baneling", 48: "marine", 51: "marauder", 54: "medivac", 73: "zealot", 74: "stalker"},
    **{98: "spine_crawler", 105: "zergling", 107: "hydralisk"},
}


class Camera:
    """The game is seen once a step. Motion in between is interpolated, and only the agents' shots are known."""

    def __init__(self, scenario: Scenario, agent_kinds: list[str], env: Any) -> None:
        self.scenario = scenario
        enemies = [(STOCK_TYPES[env.enemies[index].unit_type], False) for index in range(env.n_enemies)]
        self.units = fresh_units(scenario, View(), [(kind, True) for kind in agent_kinds] + enemies)
        self.units["effect"][np.isin(self.units["effect"], [MISSILE, BEAMS])] = INSTANT
        self.loop = 0

    def follow(self, env: Any) -> list[BattleScene]:
        before, now = self.units, self.units.copy()
        seen = [env.agents[index] for index in range(env.n_agents)] + [env.enemies[i] for i in range(env.n_enemies)]
        for field in "health", "shield", "energy":
            now[field] = [getattr(unit, field) for unit in seen]
        now["x"], now["y"] = [unit.pos.x for unit in seen], [unit.pos.y for unit in seen]
        now["facing_x"], now["facing_y"] = (side([unit.facing for unit in seen]) for side in (np.cos, np.sin))
        now["cooldown"], now["alive"] = [unit.weapon_cooldown for unit in seen], now["health"] > 0
        before = before if self.loop else now
        loops = LOOPS_PER_STEP if self.loop else 1
        for agent, action in enumerate(np.argmax(env.last_action, 1) - ACTIONS_BEFORE_ATTACKS):
            heals = now["effect"][agent] == HEAL
            used = (
                now["energy"] < before["energy"] if heals else now["cooldown"] > np.maximum(before["cooldown"] - 8, 0)
            )
            if action >= 0 and used[agent]:
                now["fired_at"][agent], now["fired_on"][agent] = (
                    self.loop + 2,
                    action + (0 if heals else env.n_agents),
                )
        scenes = []
        for loop in range(1, loops + 1):
            units = (now if loop > loops // 2 else before).copy()
            units["fired_at"], units["fired_on"] = now["fired_at"], now["fired_on"]
            for axis in "x", "y":
                units[axis] = before[axis] + (now[axis] - before[axis]) * loop / loops
            scenes.append(BattleScene(self.scenario, self.loop + loop, units))
        self.units, self.loop = now, self.loop + loops
        return scenes
