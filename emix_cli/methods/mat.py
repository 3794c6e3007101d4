"""The Multi-Agent Transformer (Wen et al., 2022): PPO for a team whose agents choose in turn."""

import torch
from pydantic import Field
from torch import Tensor

from emix_cli import (
    Batch,
    Ppo,
    RunningMoments,
    SequentialAgent,
    Shapes,
    UsageError,
    Weight,
    clipped_huber,
    lambda_returns,
    living_mean,
    log_policy,
    masked_mean,
    standardised,
)
from emix_cli.networks.critics import CodeCritic

LEAST_VALUE_VARIANCE = 0.01


class Mat(Ppo):
    title = "MAT"
    capturable = True
    reads_state = False
    defaults = {
        "all": {"agent": "transformer", "previous_action": False},
        "paper": {"clip": 0.05},
        "fast": {
            "envs": 32,
            "batch_episodes": 32,
            "epochs": 4,
            "learning_rate": 1e-3,
            "td_lambda": 0.8,
            "optimiser": "muon",
        },
    }

    class Settings(Ppo.Settings):
        value_weight: Weight = Field(default=1, description="The weight of the encoder's loss on values")

    settings: Settings
    agent: SequentialAgent

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        if not isinstance(self.agent, SequentialAgent):
            raise UsageError(f"MAT needs an agent that chooses in turn, such as transformer, and not {settings.agent}")
        self.critic, self.value_moments = CodeCritic(settings.hidden_size), RunningMoments(LEAST_VALUE_VARIANCE)

    def team_value(self, codes: Tensor, alive: Tensor) -> Tensor:
        """[step]: the mean of the living agents' values."""
        return living_mean(self.value_moments.restore(self.critic(codes)), alive)

    def expected_return(self, batch: Batch) -> Tensor:
        return self.team_value(self.agent.encode(batch).now, batch.alive)

    def gradient_step(self, batch: Batch) -> None:
        settings, alive = self.settings, batch.alive
        with torch.no_grad():
            codes = self.agent.encode(batch)
            old_value, following = self.critic(codes.now), self.team_value(codes.next, batch.next_alive)
            returns = lambda_returns(
                batch.reward, following, batch.terminal, batch.last, settings.discount, settings.td_lambda
            )
            advantage = standardised(returns - self.team_value(codes.now, alive), batch.real).unsqueeze(1)
            self.value_moments.fit(returns, batch.real)
            target = self.value_moments.standardise(returns).unsqueeze(1).expand_as(old_value)
        for _ in range(settings.epochs):
            now = self.agent.encode(batch).now
            policy = log_policy(self.agent.score(now, batch.avail, batch.actions * alive), batch.avail)
            actor_loss = self.actor_loss(policy, batch.actions, batch.recorded["log_probability"], advantage, alive)
            loss = masked_mean(clipped_huber(self.critic(now), old_value, target, settings.clip), alive)
            self.log(loss=loss, grad_norm=self.optimiser.minimise(actor_loss + settings.value_weight * loss, self.step))
