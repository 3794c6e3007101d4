"""TwinQMIX, the paper's ablation: EMIX with two surprise mixers in place of the energy operator."""

from torch import Tensor

from emix_cli.algorithms.emix import Emix


class TwinQmix(Emix):
    n_surprise_mixers = 2

    def pool(self, surprise: Tensor) -> Tensor:
        return surprise.mean(1)
