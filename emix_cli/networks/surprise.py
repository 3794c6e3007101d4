"""The surprise mixer."""

import torch
from torch import Tensor, nn

from emix_cli.networks.fused.products import LANES
from emix_cli.networks.fused.surprise import CODE_SIZE, LOG_STD_RANGE, fused_surprise


def _two_layers(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(inplace=True), nn.Linear(width, outputs))


class SurpriseMixer(nn.Module):
    """Each agent's surprise value V, as a reparameterised sample. All agents share the weights."""

    def __init__(self, state_size: int, sigma_size: int, width: int) -> None:
        super().__init__()
        self.encode_state = _two_layers(state_size, width, CODE_SIZE)
        self.encode_value = _two_layers(1, width, CODE_SIZE)
        self.encode_sigma = _two_layers(sigma_size, width, CODE_SIZE)
        self.head = _two_layers(3 * CODE_SIZE, width, 2)
        self.fused = width % LANES == 0

    def forward(self, state: Tensor, values: Tensor, sigma: Tensor, noise: Tensor) -> Tensor:
        """`state` [moment, feature], `sigma` [moment, agent, feature]; the rest and the result [moment, agent]."""
        if self.fused and state.is_cpu and not any(part.requires_grad for part in (state, values, sigma, noise)):
            return fused_surprise(list(self.parameters()), state, values, sigma, noise)
        codes = [
            self.encode_state(state).repeat_interleave(values.shape[1], 0),
            self.encode_value(values.reshape(-1, 1)),
            self.encode_sigma(sigma.flatten(0, 1)),
        ]
        mean, log_std = self.head(torch.cat(codes, 1)).view(*values.shape, 2).unbind(2)
        sample: Tensor = mean + log_std.clamp(*LOG_STD_RANGE).exp() * noise
        return sample
