"""HAPPO (Kuba et al., 2022): the agents improve one after another, and each allows for those before it."""

import torch
from torch import Tensor

from emix_cli import Batch, Mappo, Optimiser, Shapes, log_policy, of_actions


class Happo(Mappo):
    title = "HAPPO"
    defaults = {"all": {"share_parameters": False}, "paper": {"epochs": 5}}

    def __init__(self, shapes: Shapes, settings: Mappo.Settings) -> None:
        super().__init__(shapes, settings)
        # In one optimiser, an agent's momentum would go on moving it during the others' turns.
        self.actor_optimisers = [
            Optimiser(self.agent.network_of(seat).parameters(), settings, settings.learning_rate)
            for seat in range(0 if settings.share_parameters else shapes.n_agents)
        ]

    def log_probabilities(self, batch: Batch, seat: int) -> Tensor:
        """[step, action]"""
        return log_policy(self.agent.unroll_seat(batch, seat), batch.avail[:, seat])

    def update_seat(self, batch: Batch, seat: int, advantage: Tensor, counted: Tensor) -> Tensor:
        """All but `seat` are [step]. Returns its new policy's ratio to its old one, at the actions that it took."""
        actions, old = batch.actions[:, seat], batch.recorded["log_probability"][:, seat]
        optimiser = self.actor_optimisers[seat] if self.actor_optimisers else self.optimiser
        for _ in range(self.settings.epochs):
            loss = self.actor_loss(self.log_probabilities(batch, seat), actions, old, advantage, counted)
            self.log(grad_norm=optimiser.minimise(loss, self.step))
        with torch.no_grad():
            return torch.where(
                batch.alive[:, seat], (of_actions(self.log_probabilities(batch, seat), actions) - old).exp(), 1
            )

    def gradient_step(self, batch: Batch) -> None:
        assessed, factor = self.assess(batch), torch.ones_like(batch.reward)
        for seat in torch.randperm(self.shapes.n_agents, device="cpu").tolist():
            factor = factor * self.update_seat(
                batch, seat, factor * assessed.advantage[:, seat], assessed.counted[:, seat]
            )
        for _ in range(self.settings.epochs):
            self.update_critic(batch, assessed)
