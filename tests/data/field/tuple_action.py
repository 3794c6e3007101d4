"""The action space is a Tuple, and the environment relies on getting a tuple, as `action_space.sample()` gives.
Both taking 1 earns the team 1. Four steps return 4."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple


class make(gym.Env):
    observation_space, action_space = Tuple([Box(0, 1, (1,))] * 2), Tuple([Discrete(2)] * 2)

    def reset(self, seed=None, options=None):
        self.t = 0
        return (np.ones(1, np.float32),) * 2, {}

    def step(self, action):
        self.t += 1
        return (np.ones(1, np.float32),) * 2, float(action == (1, 1)), self.t == 4, False, {}
