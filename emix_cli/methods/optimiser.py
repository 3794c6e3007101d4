"""Adam or RMSprop, with the run's clipping and schedule."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

from emix_cli.methods.settings import MethodSettings

# Each optimiser's running averages, under the names that torch's classes store them by.
AVERAGES = {"adam": ["exp_avg", "exp_avg_sq"], "rmsprop": ["square_avg"]}


class Optimiser:
    """Calls torch's optimisers as functions. Their classes import its compiler, which takes seconds.

    Its tensors are made at first use, when the parameters have reached their device.
    """

    def __init__(self, parameters: Iterable[Tensor], settings: MethodSettings, rate: float) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.settings, self.rate = settings, rate

    @cached_property
    def _is_fused(self) -> bool:
        return self.settings.optimiser == "adam" and not self.parameters[0].is_meta

    @cached_property
    def _state(self) -> dict[str, list[Tensor]]:
        state = {name: list(map(torch.zeros_like, self.parameters)) for name in AVERAGES[self.settings.optimiser]}
        device = self.parameters[0].device if self._is_fused else "cpu"
        return state | {"step": [torch.zeros((), device=device) for _ in self.parameters]}

    def minimise(self, loss: Tensor, step: int) -> Tensor:
        """Move down `loss` once, `step` steps into the run. Returns the gradient's norm before clipping."""
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward()  # type: ignore[no-untyped-call]
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in self.parameters]
        # Summed in order, so that a later network with zero gradients leaves every bit of the norm alone.
        norm = torch.stack(torch._foreach_norm(gradients)).square().cumsum(0)[-1].sqrt()
        factor = (self.settings.grad_clip / (norm + 1e-6)).clamp(max=1)
        # Only on the CPU is it free to look.
        if not factor.is_cpu or factor != 1:
            torch._foreach_mul_(gradients, factor)
        with torch.no_grad():
            self._move(gradients, self.rate * self.settings.rate_share(step))
        return norm

    def _move(self, gradients: list[Tensor], rate: float) -> None:
        *averages, steps = self._state.values()
        shared: dict[str, Any] = {"lr": rate, "weight_decay": 0, "maximize": False}
        if self.settings.optimiser == "adam":
            own: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "fused": self._is_fused}
            adam(self.parameters, gradients, averages[0], averages[1], [], steps, **shared, **own)
        else:
            own = {"alpha": 0.99, "eps": 1e-5, "momentum": 0, "centered": False, "foreach": True}
            rmsprop(self.parameters, gradients, averages[0], [], [], steps, **shared, **own)

    def state_dict(self) -> dict[str, Any]:
        numbers = range(len(self.parameters))
        return {"state": {number: {name: self._state[name][number] for name in self._state} for number in numbers}}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for number, values in saved["state"].items():
            for name, tensors in self._state.items():
                tensors[number].copy_(values[name].view_as(tensors[number]))
