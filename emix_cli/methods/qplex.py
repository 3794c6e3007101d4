"""QPLEX (Wang et al., 2021), with the duplex duelling mixer as PyMARL2 has it."""

from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from emix_cli import Batch, QLearning, Width
from emix_cli.networks.mixers import DuplexMixer


class Qplex(QLearning):
    title = "QPLEX"
    capturable = True
    # With four heads, its values diverge on so_many_baneling at the preset's rate.
    defaults = {"fast": {"mixer_heads": 1}}

    class Settings(QLearning.Settings):
        hypernet_width: Width = Field(default=64, description="Units in each of the mixer's networks")
        mixer_heads: Annotated[int, Field(ge=1, le=32)] = Field(
            default=4, description="The number of attention heads that weigh the agents' advantages"
        )

    settings: Settings

    def make_mixer(self) -> nn.Module:
        return DuplexMixer(self.shapes, self.settings.mixer_heads, self.settings.hypernet_width)

    def loss(self, batch: Batch) -> Tensor:
        return super().loss(batch) / 2
