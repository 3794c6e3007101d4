"""QMIX (Rashid et al., 2018)."""

from typing import Annotated

from pydantic import Field
from torch import nn

from emix_cli import MonotonicMixer, QLearning, Width


class Qmix(QLearning):
    title = "QMIX"

    class Settings(QLearning.Settings):
        mixer_embedding: Annotated[int, Field(ge=1, le=512)] = Field(
            default=32, description="Units in the mixer's hidden layer"
        )
        hypernet_width: Width = Field(default=64, description="Units in the networks that give the mixer's weights")

    settings: Settings

    def make_mixer(self) -> nn.Module:
        return MonotonicMixer(self.shapes, self.settings.mixer_embedding, self.settings.hypernet_width)
