"""QMIX (Rashid et al., 2018)."""

from typing import Annotated

from pydantic import Field
from torch import nn

from emix_cli import Formerly, MonotonicMixer, QLearning, Width
from emix_cli.networks.mixers import ShallowMonotonicMixer


class Qmix(QLearning):
    title = "QMIX"
    capturable = True

    class Settings(QLearning.Settings):
        mixer_embedding: Annotated[int, Field(ge=1, le=512)] = Field(
            default=32, description="Units in the mixer's hidden layer"
        )
        hypernet_width: Width = Field(default=64, description="Units in the networks that give the mixer's weights")
        hypernet_layers: Annotated[int, Field(ge=1, le=2), Formerly(2)] = Field(
            default=2, description="The number of layers in the networks that give the mixer's weights"
        )

    settings: Settings

    def make_mixer(self) -> nn.Module:
        if self.settings.hypernet_layers == 1:
            return ShallowMonotonicMixer(self.shapes, self.settings.mixer_embedding)
        return MonotonicMixer(self.shapes, self.settings.mixer_embedding, self.settings.hypernet_width)
