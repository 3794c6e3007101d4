"""COMA (Foerster et al., 2018): policy gradients with a central critic and a counterfactual baseline."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from emix_cli import (
    Batch,
    Count,
    EpsilonSettings,
    Formerly,
    Method,
    Optimiser,
    Rate,
    Shapes,
    Turn,
    Way,
    Weight,
    Width,
    frozen_copy,
    lambda_returns,
    living_mean,
)
from emix_cli.networks.critics import CounterfactualCritic

LEAST_PROBABILITY = 1e-20


def action_probabilities(logits: Tensor, avail: Tensor, epsilon: float | Tensor) -> Tensor:
    """A softmax over available actions, mixed with a uniform choice among them. All are [..., action]."""
    softmax = torch.where(avail, logits, -torch.inf).softmax(-1)
    return (1 - epsilon) * softmax + epsilon * avail / avail.sum(-1, keepdim=True)


def epsilon_after_masking(logits: Tensor, avail: Tensor, epsilon: float) -> Tensor:
    """The uniform choice's share, [..., 1], when it is mixed with a softmax over all actions and then masked."""
    uniform = epsilon * avail.sum(-1, keepdim=True) / avail.shape[-1]
    softmax = (1 - epsilon) * (logits.softmax(-1) * avail).sum(-1, keepdim=True)
    return uniform / (uniform + softmax).clamp(min=LEAST_PROBABILITY)


def counterfactual_advantage(values: Tensor, probabilities: Tensor, taken: Tensor) -> Tensor:
    """The taken action's value less the policy's average. All are [..., action], with `taken` one-hot."""
    return (values * (taken - probabilities)).sum(-1)


class Coma(Method):
    title = "COMA"
    defaults = {
        "all": {"epsilon_start": 0.5, "epsilon_end": 0.01, "epsilon_steps": 100_000},
        "paper": {"envs": 8, "batch_episodes": 8, "td_lambda": 0.8},
        "fast": {
            **{"envs": 16, "batch_episodes": 16, "learning_rate": 1e-3, "id_rate_factor": 10, "entropy_bonus": 0.01},
            **{"critic_rate": 1e-3, "critic_steps": 8, "target_every": 8},
            **{"duelling_critic": True, "shuffle_critic_steps": True, "mask_before_softmax": True},
        },
    }

    class Settings(EpsilonSettings):
        target_every: Count = Field(
            description="The critic's target is refreshed once in this many of the critic's steps"
        )
        critic_width: Width = Field(default=128, description="Units in the critic's layers")
        critic_rate: Rate = Field(default=5e-4, description="The critic's learning rate")
        critic_rate_falls: Annotated[bool, Formerly(True)] = Field(
            default=False, description="Whether the critic's learning rate falls as the actor's does"
        )
        critic_steps: Count | None = Field(
            default=None, description="The critic's optimiser steps on each batch; null means one for each time step"
        )
        shuffle_critic_steps: Annotated[bool, Formerly(False)] = Field(
            default=False, description="The critic's steps take random moments, and don't go backwards in time"
        )
        duelling_critic: Annotated[bool, Formerly(False)] = Field(
            default=False, description="The critic gives a common value, and each action's difference from it"
        )
        entropy_bonus: Weight = Field(default=0, description="The weight of entropy, which falls to 0 over the run")
        mask_before_softmax: Annotated[bool, Formerly(True)] = Field(
            default=False, description="The softmax and exploration range only over available actions"
        )
        id_rate_factor: Annotated[Weight, Formerly(1)] = Field(
            default=1, description="The weights that read an agent's id take steps this many times as large"
        )

    settings: Settings

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.critic = CounterfactualCritic(shapes, settings.critic_width, settings.duelling_critic)
        self.target_critic = frozen_copy(self.critic)
        self.critic_optimiser = Optimiser(self.critic.parameters(), settings, settings.critic_rate)
        self.target_clock = 0

    def schedules(self) -> dict[str, float]:
        return {"epsilon": self.settings.epsilon(self.step)}

    def uniform_share(self, logits: Tensor, avail: Tensor) -> float | Tensor:
        epsilon = self.settings.epsilon(self.step)
        return epsilon if self.settings.mask_before_softmax else epsilon_after_masking(logits, avail, epsilon)

    def explore(self, turn: Turn) -> Tensor:
        share = self.uniform_share(turn.outputs, turn.avail)
        return turn.sample(share.squeeze(1) if isinstance(share, Tensor) else share)

    def compiled_way(self) -> Way | None:
        way = Way(self.settings.epsilon(self.step), samples=True, masks_last=not self.settings.mask_before_softmax)
        return way if self.acts_as(Coma, "uniform_share") else None

    def one_hot(self, actions: Tensor) -> Tensor:
        return functional.one_hot(actions, self.shapes.n_actions).float()

    def previous_actions(self, batch: Batch, taken: Tensor) -> Tensor:
        return torch.where(batch.first.view(-1, 1, 1), 0, taken.roll(1, 0))

    def expected_return(self, batch: Batch) -> Tensor:
        taken = self.one_hot(batch.actions)
        values = self.critic(batch.state, batch.obs, taken, self.previous_actions(batch, taken))
        return living_mean((values * taken).sum(2), batch.alive)

    def fit_critic(self, batch: Batch, taken: Tensor) -> Tensor:
        """Returns values [step, agent, action] from before each part's fit."""
        settings = self.settings
        with torch.no_grad():
            next_taken = self.one_hot(batch.next_actions)
            next_value = (self.target_critic(batch.next_state, batch.next_obs, next_taken, taken) * next_taken).sum(2)
            targets = lambda_returns(
                batch.reward, next_value, batch.terminal, batch.last, settings.discount, settings.td_lambda
            )
        previous, values = self.previous_actions(batch, taken), torch.empty_like(taken)
        parts = batch.latest_first(settings.critic_steps)
        if settings.shuffle_critic_steps:
            parts = list(batch.draw(torch.randperm).tensor_split(len(parts)))
        for part in parts:
            estimates = self.critic(batch.state[part], batch.obs[part], taken[part], previous[part])
            loss = ((estimates * taken[part]).sum(2) - targets[part]).square().mean()
            self.critic_optimiser.minimise(loss, self.step if settings.critic_rate_falls else 0)
            values[part] = estimates.detach()
            self.target_clock += 1
        if self.target_clock >= settings.target_every:
            self.target_clock = 0
            self.refresh_targets()
        self.log(loss=((values * taken).sum(2) - targets).square())
        return values

    def move_actor(self, loss: Tensor) -> Tensor:
        """Like agents take on different roles only through their ids, so those weights may take larger steps."""
        starts = [(weight, weight.clone()) for weight in self.agent.id_weights()]
        grad_norm = self.optimiser.minimise(loss, self.step)
        # An untrained critic's noise would grow the ids until they drown the observations.
        warmed_up = min(self.step / self.settings.epsilon_steps, 1)
        for weight, start in starts:
            weight.add_(weight - start, alpha=warmed_up * (self.settings.id_rate_factor - 1))
        return grad_norm

    def update(self, batch: Batch) -> None:
        taken = self.one_hot(batch.actions)
        values = self.fit_critic(batch, taken)
        logits = self.agent.unroll(batch).now
        policy = action_probabilities(logits, batch.avail, self.uniform_share(logits, batch.avail))
        advantage = counterfactual_advantage(values, policy.detach(), taken)
        actor_loss = -(advantage * (policy * taken).sum(2).clamp(min=LEAST_PROBABILITY).log()).mean()
        # Of the bare softmax: once that saturates, exploring by epsilon no longer moves it.
        softmax = action_probabilities(logits, batch.avail, 0)
        entropy = -(softmax * softmax.clamp(min=LEAST_PROBABILITY).log()).sum(2).mean()
        bonus = self.settings.entropy_bonus * max(1 - self.step / self.settings.steps, 0)
        grad_norm = self.move_actor(actor_loss - bonus * entropy)
        self.log(actor_loss=actor_loss, entropy=entropy, grad_norm=grad_norm)
