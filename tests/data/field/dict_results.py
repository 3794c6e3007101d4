"""A Gymnasium environment with tuples of spaces, whose `terminated` is RLlib's dict, with `__all__`.
It lasts 7 steps, and each of two agents earns 1 a step: 14. Or emix refuses flags that are a dict."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple


class make(gym.Env):
    observation_space, action_space = Tuple([Box(0, 1, (1,))] * 2), Tuple([Discrete(2)] * 2)

    def reset(self, seed=None, options=None):
        self.t = 0
        return [np.ones(1, np.float32)] * 2, {}

    def step(self, actions):
        self.t += 1
        over = self.t == 7
        return [np.ones(1, np.float32)] * 2, [1.0, 1.0], {0: over, 1: over, "__all__": over}, False, {}
