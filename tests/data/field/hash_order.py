"""`possible_agents` is made from a set, so its order follows Python's hash seed, which differs in each process.
An agent earns 1 for the action of its own name's rank, and sees nothing, so a policy must go by its seat.
One checkpoint and one --seed must give the same return in every command."""

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

NAMES = ["ash", "birch", "cedar", "elm", "fir", "oak"]


class make(ParallelEnv):
    metadata, possible_agents = {}, list(set(NAMES))

    def observation_space(self, agent):
        return Box(0, 1, (1,))

    def action_space(self, agent):
        return Discrete(6)

    def each(self, value):
        return dict.fromkeys(NAMES, value)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return self.each(np.zeros(1, np.float32)), self.each({})

    def step(self, actions):
        self.agents = []
        # The small term tells any two orders apart.
        pay = {a: (actions[a] == rank) + actions[a] * 6.0 ** -(rank + 2) for rank, a in enumerate(NAMES)}
        return self.each(np.zeros(1, np.float32)), pay, self.each(True), self.each(False), self.each({})
