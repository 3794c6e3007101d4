"""A courier is flagged done at step 2, and the list of rewards pays it 10 at step 6, when its parcel is opened.
The other agent earns 1 a step. The team's return is the sum of the lists, as in EPyMARL: 16."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple


class make(gym.Env):
    observation_space, action_space = Tuple([Box(0, 1, (1,))] * 2), Tuple([Discrete(2)] * 2)

    def reset(self, seed=None, options=None):
        self.t = 0
        return [np.zeros(1, np.float32)] * 2, {}

    def step(self, actions):
        self.t += 1
        pay = [10.0 * (self.t == 6), 1.0]
        return [np.full(1, self.t / 6, np.float32)] * 2, pay, [self.t >= 2, self.t >= 6], False, {}
