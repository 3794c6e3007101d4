"""SMiRL-QMIX: QMIX rewarded for staying in familiar states (Berseth et al., 2021)."""

from emix_cli.algorithms.learner import Figures
from emix_cli.algorithms.qmix import Qmix
from emix_cli.algorithms.settings import SmirlSettings
from emix_cli.envs.base import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.networks.density import StateDensity


class SmirlQmix(Qmix):
    settings: SmirlSettings

    def __init__(self, shapes: Shapes, settings: SmirlSettings) -> None:
        super().__init__(shapes, settings)
        self.density = StateDensity(shapes.state_size, settings.density_floor, settings.density_memory)

    def loss(self, batch: Batch) -> Figures:
        self.density.fit(batch.state)
        bonus = self.settings.alpha * self.density(batch.state)[batch.now + 1]
        errors = self.td_errors(batch, self.agent_values(batch), (batch.reward + bonus).unsqueeze(1))
        return {"loss": errors.square().mean(), "smirl_bonus": bonus.mean()}
