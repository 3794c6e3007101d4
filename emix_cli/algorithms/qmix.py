"""QMIX (Rashid et al., 2018)."""

from torch import nn

from emix_cli.algorithms.q_learner import QLearner
from emix_cli.algorithms.settings import QmixSettings
from emix_cli.envs.base import Shapes
from emix_cli.networks.mixers import MonotonicMixer


class Qmix(QLearner):
    settings: QmixSettings

    def make_mixer(self, shapes: Shapes) -> nn.Module:
        return MonotonicMixer(
            shapes.n_agents, shapes.state_size, self.settings.mixer_embedding, self.settings.hypernet_width
        )
