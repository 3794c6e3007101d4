"""Masks come from SMAC's `get_avail_actions()`, and an action outside them is an error, as in SMAClite.
Action 2 is never available. The policy likes 2 best and then 1, which earns the team 1: 5 steps return 5."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple


class make(gym.Env):
    observation_space, action_space = Tuple([Box(0, 1, (1,))] * 2), Tuple([Discrete(3)] * 2)

    def get_avail_actions(self):
        return [np.array([1, 1, 0])] * 2

    def reset(self, seed=None, options=None):
        self.t = 0
        return [np.ones(1, np.float32)] * 2, {}

    def step(self, actions):
        if 2 in actions:
            raise ValueError("that order can't be given now")
        self.t += 1
        return [np.ones(1, np.float32)] * 2, float(min(actions)), self.t == 5, False, {}
