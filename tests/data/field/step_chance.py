"""A scripted rival picks its moves with its space's own `sample()`. Every start is the same.
One --seed must give the same episodes each time.
Where no generator can be reached, emix says that they can't be repeated."""

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv


class make(ParallelEnv):
    metadata, possible_agents = {}, ["a", "b"]

    def __init__(self):
        self.rivals_moves = Discrete(1000)

    def observation_space(self, agent):
        return Box(0, 1, (1,))

    def action_space(self, agent):
        return Discrete(2)

    def each(self, value):
        return dict.fromkeys(self.possible_agents, value)

    def reset(self, seed=None, options=None):
        self.t, self.agents = 0, list(self.possible_agents)
        return self.each(np.ones(1, np.float32)), self.each({})

    def step(self, actions):
        self.t += 1
        self.agents = self.agents if self.t < 4 else []
        pay = self.each(-float(self.rivals_moves.sample()))
        return self.each(np.ones(1, np.float32)), pay, self.each(self.t == 4), self.each(False), self.each({})
