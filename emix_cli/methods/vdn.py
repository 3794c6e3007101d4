"""VDN (Sunehag et al., 2018): the team's value is the sum of the agents'."""

from torch import nn

from emix_cli import QLearning
from emix_cli.networks.mixers import SumMixer


class Vdn(QLearning):
    title = "VDN"
    capturable = True
    reads_state = False

    def make_mixer(self) -> nn.Module:
        return SumMixer()
