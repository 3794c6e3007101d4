"""The space says int, but the observation is a fraction: 0.2 or 0.8 in turn. Action 1 is right at 0.8, and 0 at 0.2.
The policy takes 1 when it sees over 0.5, so each of two agents is right on all 6 steps: 12.
Or emix refuses the observation."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple


class make(gym.Env):
    observation_space, action_space = Tuple([Box(0, 1, (1,), int)] * 2), Tuple([Discrete(2)] * 2)

    def seen(self):
        return [np.array([0.8 if self.t % 2 else 0.2], np.float32)] * 2

    def reset(self, seed=None, options=None):
        self.t = 0
        return self.seen(), {}

    def step(self, actions):
        pay = [float(a == self.t % 2) for a in actions]
        self.t += 1
        return self.seen(), pay, self.t == 6, False, {}
