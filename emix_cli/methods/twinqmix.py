"""TwinQMIX, the paper's ablation: EMIX with two surprise mixers in place of the energy operator."""

from torch import Tensor

from emix_cli import Emix


class TwinQmix(Emix):
    title = "TwinQMIX"
    capturable = True
    shows_surprise = False
    n_surprise_mixers = 2

    def pool(self, surprise: Tensor) -> Tensor:
        return surprise.mean(1)
