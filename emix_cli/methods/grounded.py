"""Grounded EMIX, this project's own extension and not the paper's: QMIX that pays for measured surprise."""

import math
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from emix_cli import Batch, Formerly, Qmix, Shapes, Weight, Width, masked_mean, n_step_returns, run_layers
from emix_cli.methods.energy import free_energy
from emix_cli.methods.mastery import Mastery
from emix_cli.networks.moments import RecentMean
from emix_cli.networks.predictor import Predictor, with_action

# V forecasts the mean surprise of this many steps.
HORIZON = 5
FORECAST_WIDTH = 32
# V is fitted on a log scale, with this floor. Otherwise deaths, which are rare and huge, would be all that it learns.
LEAST_SURPRISE = 0.05
# Neighbouring steps teach much the same, so the two small models learn from one in this many.
STRIDE = 4


class GroundedEmix(Qmix):
    title = "Grounded EMIX (extension)"
    capturable = True
    shows_surprise = True
    # So a team that pays no price learns exactly as under QMIX.
    clipped_apart = "predictor", "forecast"

    class Settings(Qmix.Settings):
        beta: Weight = Field(default=1, description="The price of surprise, as a share of the usual reward")
        least_mastery: Annotated[Annotated[float, Field(ge=0, lt=1)] | None, Formerly(None)] = Field(
            default=0.8, description="The price starts once this share of the task is learnt; null charges it always"
        )
        temperature: Annotated[float, Field(ge=0.01, le=1000)] = Field(
            default=10, description="A low temperature prices the most surprised agent, and a high one the team's mean"
        )
        predictor_width: Width = Field(default=32, description="Units in the model of the next observation")

    settings: Settings

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.predictor = Predictor(shapes.obs_size, shapes.n_actions, settings.predictor_width)
        self.forecast = nn.Sequential(
            nn.Linear(shapes.obs_size + shapes.n_actions, FORECAST_WIDTH), nn.ReLU(), nn.Linear(FORECAST_WIDTH, 1)
        )
        self.usual_error, self.usual_energy, self.usual_reward = RecentMean(), RecentMean(), RecentMean()
        self.mastery = Mastery()
        self.price_share: Tensor
        self.register_buffer("price_share", torch.zeros(()), persistent=False)

    def note_episode(self, total_reward: float, won: bool | None, length: int) -> None:
        self.mastery.add(total_reward, won, length / self.settings.steps, self.step / self.settings.steps)

    def update(self, batch: Batch) -> None:
        # Dying ends the price, so a team that paid it from the start would learn to die early.
        least = self.settings.least_mastery
        self.price_share.fill_(1 if least is None else max(self.mastery.share - least, 0) / (1 - least))
        super().update(batch)

    def log_values(self, obs_and_action: Tensor) -> Tensor:
        """The logarithm of each agent's V, [step, agent]."""
        return run_layers(self.forecast, obs_and_action.flatten(0, 1)).view(obs_and_action.shape[:2])

    def pool(self, surprise: Tensor) -> Tensor:
        """[step, agent] to [step]: the energy operator, shifted so that no surprise costs nothing."""
        temperature = self.settings.temperature
        return temperature * (free_energy(surprise / temperature) - math.log(self.shapes.n_agents))

    def loss(self, batch: Batch) -> Tensor:
        counted = batch.alive & batch.real[:, None]
        with torch.no_grad():
            error = self.predictor.errors(batch.obs, batch.actions, batch.next_obs) * counted
            mean_error = masked_mean(error, counted)
            usual_error = self.usual_error(mean_error)
            surprise = error / usual_error
            energy = self.pool(surprise)
            # Beta is a share of what the team earns, so it needs no retuning, and a team that hides pays nothing
            # that it could save by hiding.
            price = self.settings.beta * self.price_share * self.usual_reward(batch.mean(batch.reward.abs()))
            cost = price * energy / self.usual_energy(batch.mean(energy))
            coming = n_step_returns(surprise, torch.zeros_like(surprise), batch.terminal, batch.last, 1, HORIZON)
        fields = batch.obs, batch.actions, batch.next_obs, coming / HORIZON, counted
        obs, actions, next_obs, coming, counted = (field[::STRIDE] for field in fields)
        seen = with_action(obs, actions, self.shapes.n_actions)
        prediction_loss = masked_mean(self.predictor(seen, next_obs - obs), counted) / usual_error
        forecast_loss = masked_mean((self.log_values(seen) - (coming + LEAST_SURPRISE).log()).square(), counted)
        self.log(price_share=self.price_share.clone())
        self.log(prediction_error=mean_error, surprise_cost=batch.mean(cost), forecast_loss=forecast_loss)
        loss: Tensor = self.td_loss(batch, batch.reward - cost) + prediction_loss + forecast_loss
        return loss

    def surprise_values(self, batch: Batch) -> Tensor:
        """The dead have none."""
        obs, actions, alive = (
            torch.cat([now, after[-1:]])
            for now, after in [
                (batch.obs, batch.next_obs),
                (batch.actions, batch.next_actions),
                (batch.alive, batch.next_alive),
            ]
        )
        return self.log_values(with_action(obs, actions, self.shapes.n_actions)).exp() * alive
