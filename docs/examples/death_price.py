"""A price on each death: emix train --map 2s3z --algo death_price:DeathPriceQmix --set death_price=0.25"""

from torch import Tensor

from emix_cli import Batch, Qmix, Weight


class DeathPriceQmix(Qmix):
    title = "QMIX + death price"

    class Settings(Qmix.Settings):
        death_price: Weight = 0.25

    def loss(self, batch: Batch) -> Tensor:
        deaths = (batch.alive & ~batch.next_alive).sum(1)  # [step]
        return self.td_loss(batch, batch.reward - self.settings.death_price * deaths)
