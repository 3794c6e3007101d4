"""MAVEN (Mahajan et al., 2019) with a uniform latent: emix train --map 3m --algo maven:Maven"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from emix_cli import Agent, Batch, Memory, Qmix, Shapes, Weight, Width


class LatentAgent(Agent):
    """The team shares one latent for an episode. It picks one of several heads, which is added to a common one."""

    def __init__(self, shapes: Shapes, hidden_size: int, latents: int) -> None:
        super().__init__(shapes)
        self.latents = latents
        self.encode = nn.Linear(shapes.input_size, hidden_size)
        self.gru = nn.GRU(hidden_size, hidden_size)
        self.common_head = nn.Linear(hidden_size, shapes.n_actions)
        self.latent_heads = nn.Linear(hidden_size, latents * shapes.n_actions)

    def start_episode(self, obs: Tensor) -> dict[str, Tensor]:
        return {"latent": functional.one_hot(torch.randint(self.latents, ()), self.latents).float()}

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        hidden = memory(self.gru, self.encode(inputs).relu())
        by_latent = self.latent_heads(hidden).unflatten(1, (self.latents, -1))  # [row, latent, action]
        return self.common_head(hidden) + (memory.episode["latent"].unsqueeze(2) * by_latent).sum(1)


class Maven(Qmix):
    """QMIX, and a loss that makes an episode's behaviour reveal its latent, so that the latents explore differently."""

    title = "MAVEN"

    class Settings(Qmix.Settings):
        latents: Width = 4
        information_weight: Weight = 0.001

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.describe = nn.Sequential(nn.Linear(shapes.state_size + shapes.n_agents * shapes.n_actions, 64), nn.ReLU())
        self.guess = nn.Linear(64, settings.latents)

    def make_agent(self) -> Agent:
        return LatentAgent(self.shapes, self.settings.hidden_size, self.settings.latents)

    def loss(self, batch: Batch) -> Tensor:
        taken, greedy = self.choices(batch)
        value, next_value = self.team_values(taken, greedy)
        td_loss = batch.mean((self.returns(batch, batch.reward, next_value) - value).square())
        policy = taken.action_values.masked_fill(~batch.avail, -torch.inf).softmax(2)  # [step, agent, action]
        behaviour = batch.episode_means(self.describe(torch.cat([batch.state, policy.flatten(1)], dim=1)))
        latent = batch.episode_means(batch.episode_state["latent"])  # [episode, latent]
        guessing_loss = functional.cross_entropy(self.guess(behaviour), latent)
        self.log(guessing_loss=guessing_loss)
        return td_loss + self.settings.information_weight * guessing_loss
