"""Small staged fights, for testing one rule at a time."""

import numpy as np

from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.scenario.scenario import Scenario

STOP, NORTH, SOUTH, EAST, WEST, ATTACK = range(1, 7)


class Fight:
    """Units are (kind, x, y), and keep the indices in which they are listed."""

    def __init__(self, allies, enemies, terrain="open_field", order=None, seed=0, view=None, opponent=None):
        def army(units):
            return [{"unit": kind, "positions": [place]} for kind, *place in units]

        values = {"name": "test", "limit": 500, "terrain": terrain, "enemy_order": order or {"kind": "none"}}
        self.env = BattleEnv(
            Scenario.checked(values | {"allies": army(allies), "enemies": army(enemies)}), 1, True, view, opponent
        )
        self.env.reset([seed])
        units, self.n_agents = self.env.units[0], len(allies)

        def seat(kind, x, y, among):
            return min(among, key=lambda index: np.hypot(units["x"][index] - x, units["y"][index] - y))

        self.seats = [seat(*unit, range(len(allies))) for unit in allies]
        self.seats += [seat(*unit, range(len(allies), len(units))) for unit in enemies]
        self.film = self.env.film[0, :0]

    def __getitem__(self, index):
        return self.env.units[0, self.seats[index]]

    def attack(self, index):
        """The action that attacks, or for a medivac heals, the unit listed at `index`."""
        return ATTACK + self.seats[index] - (self.n_agents if index >= self.n_agents else 0)

    def target_of(self, index):
        return self.seats.index(self[index]["target"]) if self[index]["target"] >= 0 else None

    def disarm(self, *indices):
        for index in indices:
            self[index]["damage"] = self[index]["bonus_light"] = self[index]["bonus_armored"] = 0
        return self

    def freeze(self, *indices):
        """The unit neither moves nor fires."""
        for index in indices:
            self[index]["cooldown"], self[index]["speed"] = 1e6, 0
        return self

    def step(self, *actions, times=1):
        joint = np.zeros((1, self.n_agents), np.int64)
        for _ in range(times):
            for index, action in enumerate(actions):
                joint[0, self.seats[index]] = action if self[index]["alive"] else 0
            self.env.step(joint)
            self.film = np.concatenate([self.film, self.env.film[0]])
        return self

    def track(self, index, field):
        """A field after each loop so far."""
        return self.film[field][:, self.seats[index]]

    def hits(self, index):
        """The loops, counted from 1, in which a unit was hurt, and by how much."""
        first = self[index]["max_health"] + self[index]["max_shield"]
        drops = -np.diff(self.track(index, "health") + self.track(index, "shield"), prepend=first)
        return {int(loop) + 1: round(drops[loop]) for loop in np.flatnonzero(drops > 0.4)}
