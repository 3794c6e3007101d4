"""SMiRL-QMIX: QMIX rewarded for staying in familiar states (Berseth et al., 2021)."""

from typing import Annotated

from pydantic import Field
from torch import Tensor

from emix_cli import Batch, Count, Qmix, Shapes, Weight
from emix_cli.networks.density import StateDensity


class SmirlQmix(Qmix):
    title = "SMiRL-QMIX"
    capturable = True

    class Settings(Qmix.Settings):
        alpha: Weight = Field(default=0.015, description="The weight of the state's log density in the reward")
        density_floor: Annotated[float, Field(ge=1e-6, le=1e6)] = Field(
            default=0.1, description="The least standard deviation that the density gives a feature"
        )
        density_memory: Count = Field(
            default=100, description="How many recent batches the density of states is fitted to"
        )

    settings: Settings

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.density = StateDensity(shapes.state_size, settings.density_floor, settings.density_memory)

    def loss(self, batch: Batch) -> Tensor:
        self.density.fit(batch.visited_states, batch.visited)
        bonus = self.settings.alpha * self.density(batch.next_state)
        self.log(smirl_bonus=batch.mean(bonus))
        return self.td_loss(batch, batch.reward + bonus)
