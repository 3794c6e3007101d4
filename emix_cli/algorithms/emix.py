"""EMIX (Suri et al., 2022): QMIX with an energy-based surprise term."""

from typing import Any

import torch
from torch import Tensor, nn

from emix_cli.algorithms.energy import deviation, free_energy
from emix_cli.algorithms.learner import Figures, frozen_copy
from emix_cli.algorithms.qmix import Qmix
from emix_cli.algorithms.settings import EmixSettings
from emix_cli.envs.base import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.experience.resident import to_device
from emix_cli.networks.surprise import SurpriseMixer


class Emix(Qmix):
    settings: EmixSettings
    n_surprise_mixers = 1

    def __init__(self, shapes: Shapes, settings: EmixSettings) -> None:
        super().__init__(shapes, settings)
        self.target_mixers.extend(frozen_copy(self.mixer) for _ in range(settings.target_mixers - 1))
        # Drawn after QMIX's weights, and sampled from a stream of its own, so that QMIX's numbers don't move.
        sigma_size = settings.sigma_size(shapes.obs_size)
        self.surprise_mixers = nn.ModuleList(
            SurpriseMixer(shapes.state_size, sigma_size, settings.surprise_width) for _ in range(self.n_surprise_mixers)
        )
        self.target_surprise_mixers = frozen_copy(self.surprise_mixers)
        self.noise = torch.Generator().manual_seed(int(torch.randint(2**62, (), device="cpu")))

    def pool(self, surprise: Tensor) -> Tensor:
        """The agents' V [moment, agent] to the team's F [moment]."""
        return free_energy(surprise)

    def _energies(self, mixers: nn.ModuleList, batch: Batch, values: Tensor, sigma: Tensor) -> Tensor:
        """F by each mixer, [moment, mixer]."""
        noises = to_device(torch.randn((len(mixers), *values.shape), generator=self.noise), values.device)
        samples = [mixer(batch.state, values, sigma, noise) for mixer, noise in zip(mixers, noises, strict=True)]
        return torch.stack([self.pool(sample) for sample in samples], 1)

    def loss(self, batch: Batch) -> Figures:
        values, beta = self.agent_values(batch), self.settings.beta
        sigma = deviation(batch, self.settings.sigma)
        energy = self._energies(self.surprise_mixers, batch, values.taken.detach(), sigma).index_select(0, batch.now)
        with torch.no_grad():
            ahead = self._energies(self.target_surprise_mixers, batch, values.greedy, sigma).amin(1)
            ratio = (batch.continues * ahead[batch.now + 1]).unsqueeze(1) - energy
        # Later steps' E enter a lambda-return as plain rewards. This step's F also carries a gradient.
        errors = self.td_errors(batch, values, batch.reward.unsqueeze(1) + beta * ratio)
        errors = errors - beta * (energy - energy.detach())
        share = batch.continues / batch.continues.sum().clamp(min=1)
        return {
            "loss": errors.square().mean(),
            "free_energy": share @ energy.detach().mean(1),
            "surprise_ratio": share @ ratio.mean(1),
        }

    def refresh_targets(self, count: int) -> None:
        super().refresh_targets(count)
        self.target_surprise_mixers.load_state_dict(self.surprise_mixers.state_dict())

    def training_state(self) -> dict[str, Any]:
        return super().training_state() | {"noise": self.noise.get_state()}

    def load_training_state(self, state: dict[str, Any]) -> None:
        super().load_training_state(state)
        self.noise.set_state(state["noise"])
