"""MAVEN (Mahajan et al., 2019): emix train --map 3m --algo maven:Maven

The policy over latents reads the team's first observations, where the paper's reads the first state, so that a
checkpoint plays without one. The discriminator averages over an episode's steps, where the paper's has a GRU.
"""

from dataclasses import replace
from types import SimpleNamespace

import torch
from torch import Tensor, nn
from torch.nn import functional

from emix_cli import Agent, Batch, EmixError, Memory, MonotonicMixer, Qmix, Shapes, Weight, Width


class LatentAgent(Agent):
    """The team picks one latent for an episode. That picks one of several heads, which is added to a common one."""

    def __init__(self, shapes: Shapes, hidden_size: int, latents: int) -> None:
        super().__init__(shapes)
        self.latents = latents
        self.pick = nn.Sequential(nn.Linear(shapes.n_agents * shapes.obs_size, 64), nn.ReLU(), nn.Linear(64, latents))
        self.encode = nn.Linear(shapes.input_size, hidden_size)
        self.gru = nn.GRU(hidden_size, hidden_size)
        self.common_head = nn.Linear(hidden_size, shapes.n_actions)
        self.latent_heads = nn.Linear(hidden_size, latents * shapes.n_actions)

    def start_episode(self, obs: Tensor) -> dict[str, Tensor]:
        chances = self.pick(obs.flatten().to(self.encode.weight.device)).softmax(0).cpu()
        latent = functional.one_hot(torch.multinomial(chances, 1)[0], self.latents).float()
        return {"latent": latent, "chance": chances @ latent}

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        hidden = memory(self.gru, self.encode(inputs).relu())
        by_latent = self.latent_heads(hidden).unflatten(1, (self.latents, -1))  # [row, latent, action]
        return self.common_head(hidden) + (memory.episode["latent"].unsqueeze(2) * by_latent).sum(1)


class Maven(Qmix):
    """QMIX for each latent, a loss that makes behaviour reveal the latent, and a policy that picks the best latents."""

    title = "MAVEN"

    class Settings(Qmix.Settings):
        latents: Width = 4
        information_weight: Weight = 0.001
        latent_entropy_bonus: Weight = 0.1

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        if not settings.share_parameters:
            raise EmixError("MAVEN's agents share one policy over latents, so it needs share_parameters=true")
        super().__init__(shapes, settings)
        self.describe = nn.Sequential(nn.Linear(shapes.state_size + shapes.n_agents * shapes.n_actions, 64), nn.ReLU())
        self.guess = nn.Linear(64, settings.latents)

    def make_agent(self) -> Agent:
        return LatentAgent(self.shapes, self.settings.hidden_size, self.settings.latents)

    def make_mixer(self) -> nn.Module:
        with_latent = replace(self.shapes, state_size=self.shapes.state_size + self.settings.latents)
        return MonotonicMixer(with_latent, self.settings.mixer_embedding, self.settings.hypernet_width)

    def choices(self, batch: Batch) -> tuple[SimpleNamespace, ...]:
        """The mixers read the latent as part of the state."""
        latent = batch.episode_state["latent"]  # [step, latent]
        return tuple(
            SimpleNamespace(values=c.values, action_values=c.action_values, state=torch.cat([c.state, latent], dim=1))
            for c in super().choices(batch)
        )

    def picking_loss(self, batch: Batch, latent: Tensor) -> Tensor:
        """A policy gradient on whole episodes' returns. Replayed latents were picked with earlier chances."""
        first = batch.first.float().unsqueeze(1)
        lengths = 1 / batch.episode_means(first)  # [episode, 1]
        log_chances = self.agent.pick(batch.episode_means(first * batch.obs.flatten(1)) * lengths).log_softmax(1)
        ratio = (log_chances * latent).sum(1).exp() / batch.episode_means(batch.episode_state["chance"])
        returns = batch.episode_means(batch.reward) * lengths.squeeze(1)
        advantage = (returns - returns.mean()) / (returns.std(correction=0) + 1e-3)
        entropy = -(log_chances.exp() * log_chances).sum(1).mean()
        self.log(latent_entropy=entropy)
        return -(ratio * advantage).mean() - self.settings.latent_entropy_bonus * entropy

    def loss(self, batch: Batch) -> Tensor:
        taken, greedy = self.choices(batch)
        value, next_value = self.team_values(taken, greedy)
        td_loss = batch.mean((self.returns(batch, batch.reward, next_value) - value).square())
        policy = taken.action_values.masked_fill(~batch.avail, -torch.inf).softmax(2)  # [step, agent, action]
        behaviour = batch.episode_means(self.describe(torch.cat([batch.state, policy.flatten(1)], dim=1)))
        latent = batch.episode_means(batch.episode_state["latent"])  # [episode, latent]
        guessing_loss = functional.cross_entropy(self.guess(behaviour), latent)
        self.log(guessing_loss=guessing_loss)
        return td_loss + self.settings.information_weight * guessing_loss + self.picking_loss(batch, latent)
