"""A task that a team can solve only by telling each other what they saw."""

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv


class SignalGame(ParallelEnv):
    """The scout sees one of three doors at the first step alone. At the second, the runner earns 1 for opening it."""

    metadata, possible_agents = {}, ["scout", "runner"]

    def observation_space(self, agent):
        return Box(0, 1, (3,))

    def action_space(self, agent):
        return Discrete(3)

    def each(self, value):
        return dict.fromkeys(self.possible_agents, value)

    def reset(self, seed=None, options=None):
        self.door, self.is_second, self.agents = np.random.default_rng(seed).integers(3), False, ["scout", "runner"]
        return self.each(np.zeros(3, np.float32)) | {"scout": np.eye(3, dtype=np.float32)[self.door]}, self.each({})

    def step(self, actions):
        is_over, self.is_second = self.is_second, True
        self.agents = [] if is_over else self.agents
        reward = float(is_over and actions["runner"] == self.door)
        return (
            self.each(np.zeros(3, np.float32)),
            self.each(reward),
            self.each(is_over),
            self.each(False),
            self.each({}),
        )
