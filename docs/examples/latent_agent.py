"""The agent of maven.py, which has a state for each episode.

Its policy over latents reads the team's first observations, where the paper's reads the first state, so that a
checkpoint plays without one.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from emix_cli import Agent, Batch, Memory, Shapes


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

    def picking_loss_and_entropy(self, batch: Batch, latent: Tensor) -> tuple[Tensor, Tensor]:
        """A policy gradient on whole episodes' returns. Replayed latents were picked with earlier chances."""
        first = batch.first.float().unsqueeze(1)
        lengths = 1 / batch.episode_means(first)  # [episode, 1]
        log_chances = self.pick(batch.episode_means(first * batch.obs.flatten(1)) * lengths).log_softmax(1)
        ratio = (log_chances * latent).sum(1).exp() / batch.episode_means(batch.episode_state["chance"])
        returns = batch.episode_means(batch.reward) * lengths.squeeze(1)
        advantage = (returns - returns.mean()) / (returns.std(correction=0) + 1e-3)
        return -(ratio * advantage).mean(), -(log_chances.exp() * log_chances).sum(1).mean()
