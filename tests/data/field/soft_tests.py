"""With soft_tests.yaml. Two like agents earn 1 when their actions differ. An untrained softmax is near 50/50, so ten
sampled steps return about 5, which is EPyMARL's test figure under `soft_policies`. Greedy twins never differ: 0.
The first test must be 5 +- 1.5."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple


class Twins(gym.Env):
    observation_space, action_space = Tuple([Box(0, 1, (1,))] * 2), Tuple([Discrete(2)] * 2)

    def reset(self, seed=None, options=None):
        return [np.zeros(1, np.float32)] * 2, {}

    def step(self, actions):
        return [np.zeros(1, np.float32)] * 2, float(actions[0] != actions[1]), False, False, {}


gym.register("twins-v0", Twins)
