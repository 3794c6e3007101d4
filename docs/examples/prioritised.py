"""Prioritised replay of episodes, after Schaul et al. (2016): emix train --map 3m --algo prioritised:PrioritisedQmix"""

import numpy as np
from torch import Tensor

from emix_cli import Batch, Fraction, Qmix, Shapes

LEAST_PRIORITY = 1e-3


class PrioritisedQmix(Qmix):
    """Episodes with larger errors are replayed more often, and weigh less to make up for it."""

    title = "Prioritised QMIX"

    class Settings(Qmix.Settings):
        priority_power: Fraction = 0.6
        correction_power: Fraction = 0.4

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.priorities: dict[int, float] = {}  # by the episode's number

    def pick_episodes(self, stored: range, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        # A new episode gets the highest priority, and one that has left the store is forgotten.
        highest = max(self.priorities.values(), default=1.0)
        self.priorities = {number: self.priorities.get(number, highest) for number in stored}
        chances = np.array(list(self.priorities.values())) ** self.settings.priority_power
        places = random.choice(len(stored), self.settings.batch_episodes, p=chances / chances.sum())
        weights = chances[places] ** -self.settings.correction_power
        return stored.start + places, weights / weights.max()

    def loss(self, batch: Batch) -> Tensor:
        value, next_value = self.team_values(*self.choices(batch))
        error = self.returns(batch, batch.reward, next_value) - value  # [step]
        priorities = batch.episode_means(error.detach().abs()) + LEAST_PRIORITY  # [episode]
        self.priorities.update(zip(batch.episode_numbers, priorities.tolist(), strict=True))
        return batch.mean(error.square())  # This mean applies the weights.
