"""MAPPO (Yu et al., 2022): PPO for each agent, with a critic that sees the state."""

from typing import Annotated, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from emix_cli import (
    Batch,
    Count,
    Formerly,
    Fraction,
    Optimiser,
    Ppo,
    Rate,
    RunningMoments,
    Shapes,
    Width,
    clipped_huber,
    frozen_copy,
    lambda_returns,
    living_mean,
    living_mean_for_the_dead,
    log_policy,
    masked_mean,
    n_step_returns,
    standardised,
)
from emix_cli.networks.critics import SeparateCritics, ValueCritic

# By `advantage_units`. A floor would keep the advantages of small returns below the critic's units.
LEAST_VALUE_VARIANCE = {"reward": 0.01, "critic": 1e-8}


class Assessment(NamedTuple):
    """What the critic made of a batch before any update. Each is [step, agent]."""

    returns: Tensor
    target: Tensor  # the returns on the critic's scale
    old_value: Tensor  # likewise
    advantage: Tensor
    counted: Tensor


class Mappo(Ppo):
    title = "MAPPO"
    capturable = True
    critic_sees_state = True
    defaults = {
        "paper": {"previous_action": False},
        "fast": {
            **{"envs": 32, "batch_episodes": 32, "epochs": 10, "entropy_bonus": 0.003, "clip_values": False},
            **{"learning_rate": 2e-3, "critic_rate": 1e-3, "final_rate_share": 0.1},
        },
        "wide": {
            **{"batch_episodes": 128, "window_passes": 3, "epochs": 1, "entropy_bonus": 0.003, "clip_values": False},
            **{"learning_rate": 2e-3, "critic_rate": 1e-3, "final_rate_share": 0.1},
            **{"td_lambda": 0.8, "value_after_death": "teammates"},
        },
    }

    class Settings(Ppo.Settings):
        critic_width: Width = Field(default=64, description="Units in the critic's layers")
        critic_rate: Rate = Field(default=5e-4, description="The critic's learning rate")
        agent_specific_state: bool = Field(
            default=True, description="The critic reads the agent's observation beside the state"
        )
        normalise_values: bool = Field(default=True, description="The critic predicts standardised returns")
        advantage_units: Annotated[Literal["reward", "critic"], Formerly("reward")] = Field(
            default="reward", description="Advantages are in the reward's units, or in the critic's standardised ones"
        )
        clip_values: bool = Field(
            default=True, description="The critic's loss is a clipped Huber loss, in place of a squared error"
        )
        standardise_advantages: bool = Field(
            default=True, description="Standardise the advantages to mean 0 and deviation 1 in each batch"
        )
        death_masks: bool = Field(default=True, description="Leave dead agents out of the actor's loss")
        value_after_death: Annotated[Literal["critic", "teammates"], Formerly("critic")] = Field(
            default="critic", description="A dead agent's value is the critic's, or the mean of its living teammates'"
        )
        return_steps: Count | None = Field(
            default=None, description="Use returns of this many steps and a target critic, in place of GAE"
        )
        target_share: Fraction = Field(
            default=0.01, description="The share of the way that the target critic moves to the critic after each batch"
        )
        critic_target_every: Annotated[Count | None, Formerly(None)] = Field(
            default=None,
            description="Copy the critic to its target once in this many batches, in place of target_share",
        )
        share_critic: Annotated[bool, Formerly(True)] = Field(
            default=True, description="False gives each agent a critic of its own"
        )

    settings: Settings

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        sees_obs = settings.agent_specific_state or not self.critic_sees_state
        make_critic = ValueCritic if settings.share_critic else SeparateCritics
        self.critic = make_critic(shapes, settings.critic_width, self.critic_sees_state, sees_obs)
        self.target_critic = frozen_copy(self.critic) if settings.return_steps else None
        least_variance = LEAST_VALUE_VARIANCE[settings.advantage_units]
        self.value_moments = RunningMoments(least_variance) if settings.normalise_values else None
        self.critic_optimiser = Optimiser(self.critic.parameters(), settings, settings.critic_rate)
        self.batches_learned = 0

    def counted(self, alive: Tensor) -> Tensor:
        return alive if self.settings.death_masks else torch.ones_like(alive)

    def restored(self, values: Tensor) -> Tensor:
        """From the critic's scale to the reward's."""
        return self.value_moments.restore(values) if self.value_moments else values

    def expected_return(self, batch: Batch) -> Tensor:
        return living_mean(self.restored(self.critic(batch.state, batch.obs, self.counted(batch.alive))), batch.alive)

    @torch.no_grad()
    def returns(self, batch: Batch) -> Tensor:
        """[step, agent]. Less the values, lambda-returns are GAE's advantages."""
        settings, critic = self.settings, self.target_critic or self.critic
        next_value = self.restored(critic(batch.next_state, batch.next_obs, self.counted(batch.next_alive)))
        if settings.value_after_death == "teammates":
            # The team's return goes on without an agent, and its own doesn't.
            alive = batch.next_alive
            next_value = next_value * alive if self.reads_rewards else living_mean_for_the_dead(next_value, alive)
        steps = (
            batch.rewards if self.reads_rewards else batch.reward,
            next_value,
            batch.terminal,
            batch.last,
            settings.discount,
        )
        if settings.return_steps:
            return n_step_returns(*steps, settings.return_steps)
        return lambda_returns(*steps, settings.td_lambda)

    def advantage(self, returns: Tensor, value: Tensor, counted: Tensor) -> Tensor:
        advantage = returns - value.detach()
        if self.value_moments and self.settings.advantage_units == "critic":
            advantage = advantage / self.value_moments.deviation
        return standardised(advantage, counted) if self.settings.standardise_advantages else advantage

    @torch.no_grad()
    def assess(self, batch: Batch) -> Assessment:
        """It also fits the scale of the values, so call it once for each batch."""
        counted, returns = self.counted(batch.alive) & batch.real[:, None], self.returns(batch)
        old_value = self.critic(batch.state, batch.obs, counted)
        baseline, target = self.restored(old_value), returns
        if self.value_moments:
            self.value_moments.fit(returns, batch.real)
            target = self.value_moments.standardise(returns)
        return Assessment(returns, target, old_value, self.advantage(returns, baseline, counted), counted)

    def update_critic(self, batch: Batch, assessed: Assessment) -> Tensor:
        """One step of its optimiser. Returns its values from before that step."""
        settings, value = self.settings, self.critic(batch.state, batch.obs, assessed.counted)
        if settings.clip_values:
            errors = clipped_huber(value, assessed.old_value, assessed.target, settings.clip)
        else:
            errors = (value - assessed.target).square()
        loss = masked_mean(errors, batch.alive) if settings.value_after_death == "teammates" else batch.mean(errors)
        self.critic_optimiser.minimise(loss, self.step)
        self.log(loss=loss)
        return self.restored(value.detach())

    def update_actor(self, batch: Batch, advantage: Tensor, counted: Tensor) -> None:
        policy = log_policy(self.agent.unroll(batch).now, batch.avail)
        loss = self.actor_loss(policy, batch.actions, batch.recorded["log_probability"], advantage, counted)
        self.log(grad_norm=self.optimiser.minimise(loss, self.step))

    def gradient_step(self, batch: Batch) -> None:
        assessed = self.assess(batch)
        advantage = assessed.advantage
        for _ in range(self.settings.epochs):
            value = self.update_critic(batch, assessed)
            if self.settings.return_steps:
                # The returns are the target critic's, so the baseline may follow the critic as it learns.
                advantage = self.advantage(assessed.returns, value, assessed.counted)
            self.update_actor(batch, advantage, assessed.counted)

    def update(self, batch: Batch) -> None:
        super().update(batch)
        settings = self.settings
        self.batches_learned += 1
        if not settings.critic_target_every:
            self.refresh_targets(settings.target_share)
        elif self.batches_learned % settings.critic_target_every == 0:
            self.refresh_targets()
