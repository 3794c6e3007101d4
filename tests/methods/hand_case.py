"""Two agents, two steps and stand-in networks that read their outputs from tables, for sums worked by hand."""

import numpy as np
import torch
from torch import nn

from emix_cli import Agent
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from tests.support import CPU, learner_of

SHAPES = Shapes(n_agents=2, n_actions=2, obs_size=2, state_size=1, episode_limit=2)


class Table(nn.Module):
    """Gives the same values whatever it is asked."""

    def __init__(self, values):
        super().__init__()
        self.values = nn.Parameter(torch.tensor(values, dtype=torch.float32))
        self.asked = []

    def forward(self, *inputs):
        self.asked.append(inputs)
        return self.values


class TableAgent(Agent):
    """Its rows are the two agents at each of the three moments."""

    def __init__(self, values):
        super().__init__(SHAPES)
        self.values = nn.Parameter(torch.tensor(values, dtype=torch.float32))

    def forward(self, inputs, memory):
        return self.values


class ScaledSum(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def forward(self, choices):
        return self.scale * choices.values.sum(1)


def hand_batch(terminal=True, avail=None):
    """Rewards are 1 and 2. The agents take actions (0, 1), then (1, 1). The states are 0, 1 and 3."""
    obs = np.array([[[0, 2], [1, 1]], [[0, 4], [3, 1]], [[0, 6], [2, 1]]], np.float32)
    avail = np.ones((3, 2, 2), bool) if avail is None else avail
    state, actions = np.array([[0], [1], [3]], np.float32), np.array([[0, 1], [1, 1], [0, 0]])
    episode = Episode.from_moments(obs, avail, np.ones((3, 2), bool), state, actions, np.array([1, 2]), terminal)
    return Batch([episode], False, CPU)


def hand_learner(algo, **settings):
    """The team's values are 3 and 4. Double Q gives the next moments 4 and 10, and a plain maximum 17 and 13."""
    learner = learner_of(algo, SHAPES, **{"preset": "paper", "discount": 0.5} | settings)
    learner.agent = TableAgent([[1, 0], [0, 2], [5, 3], [0, 1], [1, 0], [1, 0]])
    learner.target_agent = TableAgent([[7, 7], [7, 7], [3, 9], [8, 1], [4, 7], [6, 0]])
    learner.mixer, learner.target_mixers = ScaledSum(1), nn.ModuleList([ScaledSum(1)])
    return learner
