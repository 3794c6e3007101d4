"""QMIX (Rashid et al., 2018)."""

from typing import Annotated

from pydantic import Field
from torch import nn

from emix_cli import MonotonicMixer, QLearning, Width


class Qmix(QLearning):
    title = "QMIX"

    class Settings(QLearning.Settings):
        mixer_embedding: Annotated[int, Field(ge=1, le=512)] = 32
        hypernet_width: Width = 64

    settings: Settings

    def make_mixer(self) -> nn.Module:
        return MonotonicMixer(self.shapes, self.settings.mixer_embedding, self.settings.hypernet_width)
