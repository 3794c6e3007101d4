"""PQN (Gallici et al., 2024): Q(lambda) on fresh experience, with normalised layers in place of a target network."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from emix_cli import Batch, EpsilonSettings, Method, Turn, Way, lambda_returns, of_actions


class Pqn(Method):
    """As in the paper's multi-agent experiments, the team's value is the sum of the agents'."""

    title = "PQN"
    capturable = True
    gives_logits = False
    reads_state = False
    defaults = {
        "all": {"normalised_agent": True, "grad_clip": 1},
        "paper": {"envs": 8, "batch_episodes": 8, "optimiser": "adam", "learning_rate": 2.5e-4, "td_lambda": 0.85},
        "fast": {"envs": 16, "batch_episodes": 16, "epochs": 4, "learning_rate": 7e-4},
        "wide": {"epochs": 1, "window_passes": 2, "batch_episodes": 32, "learning_rate": 7e-4},
    }

    class Settings(EpsilonSettings):
        epochs: Annotated[int, Field(ge=1, le=1000)] = Field(
            default=4, description="How many steps of the optimiser each batch earns"
        )

    settings: Settings

    def explore(self, turn: Turn) -> Tensor:
        return turn.epsilon_greedy(self.settings.epsilon(self.step))

    def record(self, turn: Turn, actions: Tensor) -> dict[str, Tensor]:
        """Targets come from the values at the time of acting. Ones that moved with each update would run away."""
        return {"best_value": torch.where(turn.avail, turn.outputs, -torch.inf).amax(1)}

    def compiled_way(self) -> Way | None:
        return Way(self.settings.epsilon(self.step), keeps_best_value=True) if self.acts_as(Pqn) else None

    def schedules(self) -> dict[str, float]:
        return {"epsilon": self.settings.epsilon(self.step)}

    def expected_return(self, batch: Batch) -> Tensor:
        return of_actions(self.agent.unroll(batch).now, batch.actions).sum(1)

    def loss(self, batch: Batch) -> Tensor:
        settings, best = self.settings, batch.next_recorded["best_value"].sum(1)
        target = lambda_returns(batch.reward, best, batch.terminal, batch.last, settings.discount, settings.td_lambda)
        return batch.mean((self.expected_return(batch) - target).square())

    def gradient_step(self, batch: Batch) -> None:
        for _ in range(self.settings.epochs):
            super().gradient_step(batch)
