"""MultiDiscrete([2, 2]) with its parts' masks laid end to end, as MaskablePPO and RLlib take them: [1, 0, 0, 1].
So the first part must be 0 and the second 1. That action earns 1 and any other -1: 5 steps return 5."""

import numpy as np
from gymnasium.spaces import Box, MultiDiscrete
from pettingzoo import ParallelEnv


class make(ParallelEnv):
    metadata, possible_agents = {}, ["crane", "truck"]

    def observation_space(self, agent):
        return Box(0, 1, (1,))

    def action_space(self, agent):
        return MultiDiscrete([2, 2])

    def each(self, value):
        return dict.fromkeys(self.possible_agents, value)

    def reset(self, seed=None, options=None):
        self.t, self.agents = 0, list(self.possible_agents)
        return self.each(np.ones(1, np.float32)), self.each({"action_mask": np.array([1, 0, 0, 1], np.int8)})

    def step(self, actions):
        self.t += 1
        pay = {agent: 1.0 if list(action) == [0, 1] else -1.0 for agent, action in actions.items()}
        self.agents = self.agents if self.t < 5 else []
        infos = self.each({"action_mask": np.array([1, 0, 0, 1], np.int8)})
        return self.each(np.ones(1, np.float32)), pay, self.each(self.t == 5), self.each(False), infos
