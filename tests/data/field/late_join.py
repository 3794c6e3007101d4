"""PettingZoo. A shared reward of 1 goes to each agent that acted. A helper joins after steps 2 and 4, and is
listed with a reward of 0 on that step, on which it did not act. The team earned 1 on each of 6 steps: 6."""

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv


class make(ParallelEnv):
    metadata, possible_agents = {}, ["first", "second", "third"]

    def observation_space(self, agent):
        return Box(0, 1, (1,))

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.t, self.agents = 0, ["first"]
        return {"first": np.ones(1, np.float32)}, {"first": {}}

    def step(self, actions):
        self.t += 1
        here = self.possible_agents[: 1 + self.t // 2]
        self.agents = here if self.t < 6 else []

        def each(value):
            return dict.fromkeys(here, value)

        return (
            each(np.ones(1, np.float32)),
            {a: float(a in actions) for a in here},
            each(self.t == 6),
            each(False),
            each({}),
        )
