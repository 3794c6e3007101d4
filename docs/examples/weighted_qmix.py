"""Optimistically weighted QMIX (Rashid et al., 2020): emix train --map 3m --algo weighted_qmix:WeightedQmix"""

import torch
from torch import Tensor, nn

from emix_cli import Agent, Batch, Fraction, Qmix, Shapes, Width, frozen_copy


class CentralValue(nn.Module):
    """The team's value for any joint action. Unlike QMIX's mixer, it need not be monotonic."""

    def __init__(self, agent: Agent, shapes: Shapes, width: int) -> None:
        super().__init__()
        self.agent = agent
        self.mix = nn.Sequential(
            nn.Linear(shapes.state_size + shapes.n_agents, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, 1),
        )

    def forward(self, action_values: Tensor, actions: Tensor, state: Tensor) -> Tensor:
        values = action_values.gather(2, actions.unsqueeze(2)).squeeze(2)  # [step, agent]
        return values.sum(1) + self.mix(torch.cat([state, values], dim=1)).squeeze(1)


class WeightedQmix(Qmix):
    """QMIX is fitted to the central value's targets, and an error counts less where QMIX is too high."""

    title = "OW-QMIX"

    class Settings(Qmix.Settings):
        overestimate_weight: Fraction = 0.5
        central_width: Width = 128

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.central = CentralValue(self.make_agent(), shapes, settings.central_width)
        self.target_central = frozen_copy(self.central)

    def loss(self, batch: Batch) -> Tensor:
        taken, greedy = self.choices(batch)
        with torch.no_grad():
            next_values = self.target_central.agent.unroll(batch).next
            next_value = self.target_central(next_values, greedy.actions, batch.next_state)
        target = self.returns(batch, batch.reward, next_value)
        error = self.mixer(taken) - target  # [step]
        weight = torch.where(error < 0, 1.0, self.settings.overestimate_weight)
        central_error = self.central(self.central.agent.unroll(batch).now, batch.actions, batch.state) - target
        return batch.mean(weight * error.square() + central_error.square())
