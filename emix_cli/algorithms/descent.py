"""Gradient descent, with the run's clipping and schedule."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

from emix_cli.algorithms.settings import LearnerSettings

# Each optimiser's running averages, under the names that torch's classes store them by.
AVERAGES = {"adam": ["exp_avg", "exp_avg_sq"], "rmsprop": ["square_avg"]}


class Descent:
    """Calls torch's optimisers as functions. Their classes import its compiler, which takes seconds."""

    def __init__(self, networks: Iterable[nn.Module], settings: LearnerSettings, rate: float) -> None:
        groups = [group for network in networks if (group := list(network.parameters()))]
        self.parameters: list[Tensor] = [parameter for group in groups for parameter in group]
        self.settings, self.rate = settings, rate
        # All gradients lie in one tensor, so that clearing, measuring and clipping them take few calls.
        self.gradient = self.parameters[0].new_zeros(sum(parameter.numel() for parameter in self.parameters))
        self.by_network = torch.split(self.gradient, [sum(map(Tensor.numel, group)) for group in groups])
        parts = torch.split(self.gradient, [parameter.numel() for parameter in self.parameters])
        self.gradients = [part.view_as(parameter) for parameter, part in zip(self.parameters, parts, strict=True)]
        for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
            parameter.grad = gradient
        self.is_fused = settings.optimiser == "adam" and not self.gradient.is_meta
        self.state = {name: list(map(torch.zeros_like, self.gradients)) for name in AVERAGES[settings.optimiser]}
        self.state["step"] = [torch.zeros((), device=self.gradient.device if self.is_fused else "cpu") for _ in parts]

    def descend(self, loss: Tensor, step: int) -> Tensor:
        """Take one step down `loss`, and return the gradient's norm before clipping."""
        self.gradient.zero_()
        loss.backward()  # type: ignore[no-untyped-call]
        # Summed network by network, so that one with zero gradients leaves every bit of the norm alone.
        squares = [part.square().sum() for part in self.by_network]
        norm: Tensor = sum(squares[1:], squares[0]).sqrt()
        self.gradient *= (self.settings.grad_clip / (norm + 1e-6)).clamp(max=1)
        with torch.no_grad():
            self._move(self.rate * self.settings.rate_share(step))
        return norm

    def _move(self, rate: float) -> None:
        *averages, steps = self.state.values()
        shared: dict[str, Any] = {"lr": rate, "weight_decay": 0, "maximize": False}
        if self.settings.optimiser == "adam":
            own: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "fused": self.is_fused}
            adam(self.parameters, self.gradients, averages[0], averages[1], [], steps, **shared, **own)
        else:
            own = {"alpha": 0.99, "eps": 1e-5, "momentum": 0, "centered": False, "foreach": True}
            rmsprop(self.parameters, self.gradients, averages[0], [], [], steps, **shared, **own)

    def state_dict(self) -> dict[str, Any]:
        numbers = range(len(self.parameters))
        return {"state": {number: {name: self.state[name][number] for name in self.state} for number in numbers}}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for number, values in saved["state"].items():
            for name, tensors in self.state.items():
                tensors[number].copy_(values[name].view_as(tensors[number]))
