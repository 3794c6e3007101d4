"""An intrinsic reward: emix train --map 3m --algo intrinsic_reward:CuriousQmix --set curiosity=0.5"""

from torch import Tensor, nn

from emix_cli import Batch, Qmix, Shapes, Weight


class CuriousQmix(Qmix):
    """QMIX, paid extra for steps whose outcome a small model predicts badly."""

    title = "Curious QMIX"

    class Settings(Qmix.Settings):
        curiosity: Weight = 0.1

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        size = shapes.state_size
        self.predictor = nn.Sequential(nn.Linear(size, 32), nn.ReLU(), nn.Linear(32, size))

    def loss(self, batch: Batch) -> Tensor:
        error = (self.predictor(batch.state) - batch.next_state).square().mean(1)  # [step]
        bonus = self.settings.curiosity * error.detach()
        self.log(curiosity_bonus=batch.mean(bonus))
        return self.td_loss(batch, batch.reward + bonus) + batch.mean(error)
