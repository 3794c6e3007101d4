"""With gymma_limit.yaml. The team earns 1 a step for ever, and EPyMARL's time_limit cuts it after one step.
EPyMARL stores that step as terminal, so IQL's value is 1. Bootstrapped at gamma 0.8, it tends to 5.
The learnt value must be 1 +- 0.5."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple


class Wage(gym.Env):
    observation_space, action_space = Tuple([Box(0, 1, (1,))] * 2), Tuple([Discrete(2)] * 2)

    def reset(self, seed=None, options=None):
        return [np.ones(1, np.float32)] * 2, {}

    def step(self, actions):
        return [np.ones(1, np.float32)] * 2, [0.5, 0.5], False, False, {}


gym.register("wage-v0", Wage)
