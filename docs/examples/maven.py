"""MAVEN (Mahajan et al., 2019): emix train --map 3m --algo maven:Maven

It needs latent_agent.py beside it. The discriminator averages over an episode's steps, where the paper's has a GRU."""

from dataclasses import replace
from types import SimpleNamespace

import torch
from latent_agent import LatentAgent
from torch import Tensor, nn
from torch.nn import functional

from emix_cli import Agent, Batch, EmixError, MonotonicMixer, Qmix, Shapes, Weight, Width


class Maven(Qmix):
    """QMIX for each latent, a loss that makes behaviour reveal the latent, and a policy that picks the best latents."""

    title = "MAVEN"
    capturable = True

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

    def loss(self, batch: Batch) -> Tensor:
        taken, greedy = self.choices(batch)
        value, next_value = self.team_values(taken, greedy)
        td_loss = batch.mean((self.returns(batch, batch.reward, next_value) - value).square())
        policy = taken.action_values.masked_fill(~batch.avail, -torch.inf).softmax(2)  # [step, agent, action]
        behaviour = batch.episode_means(self.describe(torch.cat([batch.state, policy.flatten(1)], dim=1)))
        latent = batch.episode_means(batch.episode_state["latent"])  # [episode, latent]
        guessing_loss = functional.cross_entropy(self.guess(behaviour), latent)
        picking_loss, entropy = self.agent.picking_loss_and_entropy(batch, latent)
        self.log(guessing_loss=guessing_loss, latent_entropy=entropy)
        picking_loss = picking_loss - self.settings.latent_entropy_bonus * entropy
        return td_loss + self.settings.information_weight * guessing_loss + picking_loss
