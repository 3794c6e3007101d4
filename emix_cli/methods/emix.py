"""EMIX (Suri et al., 2022): QMIX with an energy-based surprise term."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from emix_cli import Batch, Qmix, Shapes, Weight, Width, frozen_copy, masked_mean
from emix_cli.methods.energy import deviation_across_features, deviation_over_history, free_energy
from emix_cli.networks.surprise import SurpriseMixer


class Emix(Qmix):
    title = "EMIX"
    capturable = True
    defaults = {"paper": {"surprise_width": 256}}
    shows_surprise = True
    n_surprise_mixers = 1

    class Settings(Qmix.Settings):
        beta: Weight = Field(default=0.01, description="The weight of the surprise term")
        target_mixers: Annotated[int, Field(ge=1, le=16)] = Field(
            default=2, description="The target value is the least that this many target mixers give"
        )
        surprise_width: Width = Field(default=32, description="Units in the surprise mixer's layers")
        sigma: Literal["features", "history"] = Field(
            default="features",
            description="Whether sigma is a deviation across an observation's features, or over their history",
        )

    settings: Settings

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.target_mixers.extend(frozen_copy(self.mixer) for _ in range(settings.target_mixers - 1))
        # Drawn after QMIX's weights, and sampled from a stream of its own, so that QMIX's numbers don't move.
        sigma_size = shapes.obs_size if settings.sigma == "history" else 1
        self.surprise_mixers = nn.ModuleList(
            SurpriseMixer(shapes.state_size, sigma_size, settings.surprise_width) for _ in range(self.n_surprise_mixers)
        )
        self.target_surprise_mixers = frozen_copy(self.surprise_mixers)
        self.noise = torch.Generator().manual_seed(int(torch.randint(2**62, (), device="cpu")))

    def pool(self, surprise: Tensor) -> Tensor:
        """The agents' V [step, agent] to the team's F [step]."""
        return free_energy(surprise)

    def deviations(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The paper's sigma before and after each step, [step, agent, feature]."""
        if self.settings.sigma == "history":
            return deviation_over_history(batch.obs, batch.next_obs, batch.first)
        sigma = batch.map_obs(deviation_across_features)
        return sigma.now, sigma.next

    def energies(self, batch: Batch, mixers: nn.ModuleList, state: Tensor, values: Tensor, sigma: Tensor) -> Tensor:
        """F by each surprise mixer, [step, mixer]."""
        count, agents = len(mixers), values.shape[1]
        noises = batch.draw(lambda steps: torch.randn(count, steps, agents, generator=self.noise).transpose(0, 1))
        samples = [mixer(state, values, sigma, noise) for mixer, noise in zip(mixers, noises.unbind(1), strict=True)]
        return torch.stack([self.pool(sample) for sample in samples], 1)

    def loss(self, batch: Batch) -> Tensor:
        # With a beta of 0 the surprise mixer would neither count nor learn, so it is not run.
        return self.loss_with_energy(batch) if self.settings.beta else super().loss(batch)

    def loss_with_energy(self, batch: Batch) -> Tensor:
        taken, greedy = self.choices(batch)
        value, next_value = (team_value.unsqueeze(1) for team_value in self.team_values(taken, greedy))
        (sigma, next_sigma), beta, goes_on = self.deviations(batch), self.settings.beta, ~batch.terminal
        energy = self.energies(batch, self.surprise_mixers, batch.state, taken.values.detach(), sigma)
        with torch.no_grad():
            next_energy = self.energies(batch, self.target_surprise_mixers, batch.next_state, greedy.values, next_sigma)
            ratio = (goes_on * next_energy.amin(1)).unsqueeze(1) - energy
            self.log(
                free_energy=masked_mean(energy.mean(1), goes_on), surprise_ratio=masked_mean(ratio.mean(1), goes_on)
            )
        # Later steps' E enter a lambda-return as plain rewards. This step's F also carries a gradient.
        target = self.returns(batch, batch.reward.unsqueeze(1) + beta * ratio, next_value)
        return batch.mean((target - value - beta * (energy - energy.detach())).square())

    def surprise_values(self, batch: Batch) -> Tensor:
        """Each V is its mean, not a sample."""
        outputs, (sigma, next_sigma) = self.agent.unroll(batch), self.deviations(batch)
        actions = torch.cat([batch.actions, batch.next_actions[-1:]]).unsqueeze(2)
        values = torch.cat([outputs.now, outputs.next[-1:]]).gather(2, actions).squeeze(2)
        inputs = batch.visited_states, values, torch.cat([sigma, next_sigma[-1:]]), torch.zeros_like(values)
        surprise: Tensor = self.surprise_mixers[0](*inputs)
        return surprise
