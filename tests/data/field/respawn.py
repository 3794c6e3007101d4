"""Agent 0 is flagged done on step 2 only, agent 1 on step 4 only, and each plays on. All are done at step 10.
Action 1 earns 1. A team that always takes it returns 20 in 10 steps. Or emix stops and says that an agent came back."""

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
        done = [self.t in (2, 10), self.t in (4, 10)]
        return [np.ones(1, np.float32)] * 2, [float(a) for a in actions], done, False, {}
