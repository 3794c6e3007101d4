"""Implicit constraint Q-learning (Yang et al., 2021), for teams. It values only the actions that the data has."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from emix_cli import Batch, Bc, Count, Shapes, Width, frozen_copy, lambda_returns, masked_mean, sums_so_far

Temperature = Annotated[float, Field(gt=0, le=10**6)]


def softmax_among_peers(scores: Tensor, time: Tensor, counted: Tensor) -> Tensor:
    """Weights with a mean of 1 over the `counted` steps of each `time` [step]. The others are [step, agent]."""
    peers, scores = time.unsqueeze(1).expand_as(scores), torch.where(counted, scores, -1e30)
    top = scores.new_full(scores.shape, -1e30).scatter_reduce(0, peers, scores, "amax").gather(0, peers)
    weights = (scores - top).exp() * counted
    total, number = (torch.zeros_like(each).scatter_add(0, peers, each) for each in (weights, counted.float()))
    return weights * (number / total.clamp(min=1)).gather(0, peers)


class LinearCritic(nn.Module):
    """The team's value is a weighted sum of the agents' own, and the weights and the bias follow from the state."""

    def __init__(self, shapes: Shapes, width: int) -> None:
        super().__init__()
        self.read_state = nn.Linear(shapes.state_size, 2 * width)
        self.read_obs = nn.Linear(shapes.obs_size, width, bias=False)
        self.ids = nn.Parameter(torch.zeros(shapes.n_agents, width))
        self.own = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1 + shapes.n_actions))
        self.mixing = nn.Sequential(nn.ReLU(), nn.Linear(width, 1 + shapes.n_agents))

    def forward(self, state: Tensor, obs: Tensor, actions: Tensor, alive: Tensor) -> tuple[Tensor, Tensor]:
        """The team's value [step], and each agent's weighted values [step, agent, action]."""
        for_agents, for_mixing = self.read_state(state).chunk(2, 1)
        own, mixing = self.own(for_agents.unsqueeze(1) + self.read_obs(obs) + self.ids), self.mixing(for_mixing)
        weighted = (mixing[:, 1:].softmax(1) * alive).unsqueeze(2) * (own[..., :1] + own[..., 1:])
        return weighted.gather(2, actions.unsqueeze(2)).sum((1, 2)) + mixing[:, 0], weighted


class Icq(Bc):
    title = "ICQ"
    capturable = True
    learns_from_play = True
    clipped_apart = ("critic",)
    defaults = {"all": {"td_lambda": 0.8}}

    class Settings(Bc.Settings):
        target_every: Count = Field(description="The target critic is refreshed once in this many updates")
        critic_width: Width = Field(default=64, description="Units in the critic's layers")
        value_temperature: Temperature = Field(
            default=1000, description="A lower one weighs good next actions more in the critic's targets"
        )
        policy_temperature: Temperature = Field(
            default=0.1, description="A lower one makes the policy copy only the data's best actions"
        )

    settings: Settings

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.critic = LinearCritic(shapes, settings.critic_width)
        self.target_critic = frozen_copy(self.critic)
        self.target_clock = 0

    def expected_return(self, batch: Batch) -> Tensor:
        value: Tensor = self.critic(batch.state, batch.obs, batch.actions, batch.alive)[0]
        return value

    def loss(self, batch: Batch) -> Tensor:
        settings, time = self.settings, sums_so_far((~batch.first).float(), batch.first).long()
        value, weighted = self.critic(batch.state, batch.obs, batch.actions, batch.alive)
        log_policy, taken = self.log_policy(batch), batch.actions.unsqueeze(2)
        with torch.no_grad():
            following = self.target_critic(batch.next_state, batch.next_obs, batch.next_actions, batch.next_alive)[0]
            scores, goes_on = following.unsqueeze(1) / settings.value_temperature, ~batch.terminal
            rho = softmax_among_peers(scores, time, goes_on.unsqueeze(1)).squeeze(1)
            # Each step's error has rho times the next value, where a plain lambda-return has that value alone.
            reward = batch.reward + settings.discount * goes_on * (rho - 1) * following
            steps = batch.terminal, batch.last, settings.discount, settings.td_lambda
            target = lambda_returns(reward, following, *steps)
            advantage = weighted.gather(2, taken).squeeze(2) - (log_policy.exp() * weighted).sum(2)
            weights = softmax_among_peers(advantage / settings.policy_temperature, time, batch.alive)
        actor_loss = -masked_mean(batch.weigh(weights * log_policy.gather(2, taken).squeeze(2)), batch.alive)
        self.log(actor_loss=actor_loss, team_value=batch.mean(value))
        return batch.mean((target - value).square()) + actor_loss

    def update(self, batch: Batch) -> None:
        super().update(batch)
        self.target_clock += 1
        if self.target_clock % self.settings.target_every == 0:
            self.refresh_targets()
