"""VDN (Sunehag et al., 2018): the team's value is the sum of the agents'."""

from torch import nn

from emix_cli.algorithms.q_learner import QLearner
from emix_cli.envs.base import Shapes
from emix_cli.networks.mixers import SumMixer


class Vdn(QLearner):
    def make_mixer(self, shapes: Shapes) -> nn.Module:
        return SumMixer()
