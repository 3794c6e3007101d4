"""The real game's units, as scenes that the battle renderer can draw."""

from typing import Any

import numpy as np

from emix_cli.envs.battle.assembly import starting_units
from emix_cli.envs.battle.catalogue import unit_kinds
from emix_cli.envs.battle.records import HEAL, INSTANT, LOOPS_PER_STEP
from emix_cli.envs.battle.scenario import ACTIONS_BEFORE_ATTACKS, smac_map
from emix_cli.envs.scenes import BattleScene

STOCK_TYPES = {
    **{4: "colossus", 9: "baneling", 48: "marine", 51: "marauder", 54: "medivac", 73: "zealot", 74: "stalker"},
    **{98: "spine_crawler", 105: "zergling", 107: "hydralisk"},
}


class Camera:
    """The game is seen once a step. Motion in between is interpolated, and only the agents' shots are known."""

    def __init__(self, map_name: str, env: Any) -> None:
        self.scenario = smac_map(map_name)
        units, names = starting_units(self.scenario), list(unit_kinds())
        enemy_of_kind = {names[units["kind"][index]]: index for index in range(env.n_agents, len(units))}
        enemies = [enemy_of_kind[STOCK_TYPES[env.enemies[index].unit_type]] for index in range(env.n_enemies)]
        self.units = units[[*range(env.n_agents), *enemies]]
        self.units["effect"][self.units["missile_speed"] > 0] = INSTANT
        self.loop = 0

    def follow(self, env: Any) -> list[BattleScene]:
        before, now = self.units, self.units.copy()
        seen = [env.agents[index] for index in range(env.n_agents)] + [env.enemies[i] for i in range(env.n_enemies)]
        for field in "health", "shield", "energy":
            now[field] = [getattr(unit, field) for unit in seen]
        now["x"], now["y"] = [unit.pos.x for unit in seen], [unit.pos.y for unit in seen]
        now["facing_x"], now["facing_y"] = (side([unit.facing for unit in seen]) for side in (np.cos, np.sin))
        now["cooldown"], now["alive"] = [unit.weapon_cooldown for unit in seen], now["health"] > 0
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
