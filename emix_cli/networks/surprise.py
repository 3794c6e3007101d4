"""The surprise mixer."""

import torch
from torch import Tensor, nn

from emix_cli.networks.operations import run_layers

CODE_SIZE = 4
LOG_STD_RANGE = -20.0, 2.0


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

    def forward(self, state: Tensor, values: Tensor, sigma: Tensor, noise: Tensor) -> Tensor:
        """`state` [step, feature], `sigma` [step, agent, feature]; the rest and the result [step, agent]."""
        codes = [
            run_layers(self.encode_state, state).unsqueeze(1).expand(*values.shape, -1),
            run_layers(self.encode_value, values.reshape(-1, 1)).view(*values.shape, -1),
            run_layers(self.encode_sigma, sigma.flatten(0, 1)).view(*values.shape, -1),
        ]
        mean, log_std = run_layers(self.head, torch.cat(codes, 2).flatten(0, 1)).view(*values.shape, 2).unbind(2)
        return mean + log_std.clamp(*LOG_STD_RANGE).exp() * noise
