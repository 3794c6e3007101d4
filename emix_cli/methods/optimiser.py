"""Adam, RMSprop or Muon, with the run's clipping and schedule."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from emix_cli.methods.settings import MethodSettings
from emix_cli.networks.operations import orthogonalise

# Each optimiser's running averages, under the names that torch's classes store them by.
AVERAGES = {"adam": ["exp_avg", "exp_avg_sq"], "rmsprop": ["square_avg"], "muon": ["exp_avg", "exp_avg_sq"]}
# Muon moves matrices with at least this many rows and columns, and leaves the other weights to Adam.
MUON_LEAST_SIDE, MUON_MOMENTUM = 32, 0.9
# Times the root of a matrix's longer side, this gives the size of Muon's step for a rate of 1.
MUON_SCALE = 1.0
RMSPROP_ALPHA, RMSPROP_EPSILON = 0.99, 1e-5
ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "weight_decay": 0,
    "maximize": False,
}


def _muon(weights: list[Tensor], gradients: list[Tensor], momenta: list[Tensor], rate: float | Tensor) -> None:
    """A step along Nesterov's momentum, made orthogonal (Jordan et al., 2024)."""
    torch._foreach_lerp_(momenta, gradients, 1 - MUON_MOMENTUM)
    directions = orthogonalise(torch._foreach_lerp(gradients, momenta, MUON_MOMENTUM))
    torch._foreach_mul_(directions, [MUON_SCALE * max(weight.shape) ** 0.5 for weight in weights])
    _move_against(weights, directions, rate)


def _rmsprop(weights: list[Tensor], gradients: list[Tensor], squares: list[Tensor], rate: float | Tensor) -> None:
    """As torch's, which takes a rate on the device only in some releases and on some devices."""
    torch._foreach_mul_(squares, RMSPROP_ALPHA)
    torch._foreach_addcmul_(squares, gradients, gradients, 1 - RMSPROP_ALPHA)
    roots = torch._foreach_sqrt(squares)
    torch._foreach_add_(roots, RMSPROP_EPSILON)
    _move_against(weights, list(torch._foreach_div(gradients, roots)), rate)


def _move_against(weights: list[Tensor], directions: list[Tensor], rate: float | Tensor) -> None:
    if isinstance(rate, Tensor):
        torch._foreach_mul_(directions, rate)
    torch._foreach_sub_(weights, directions, alpha=1 if isinstance(rate, Tensor) else rate)


class Optimiser:
    """Calls torch's optimisers as functions. Their classes import its compiler, which takes seconds.

    Its tensors are made at first use, when the parameters have reached their device.
    """

    def __init__(
        self, parameters: Iterable[Tensor], settings: MethodSettings, rate: float, clipped_apart: Iterable[Tensor] = ()
    ) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.settings, self.rate = settings, rate
        apart = set(map(id, clipped_apart))
        self._is_apart = [id(parameter) in apart for parameter in self.parameters]
        self.rate_shares: dict[int, float] = {}  # for the weights with a rate of their own, by their ids
        self._held_rate: Tensor | None = None

    @cached_property
    def _is_fused(self) -> bool:
        return self.settings.optimiser != "rmsprop" and not self.parameters[0].is_meta

    @cached_property
    def _state(self) -> dict[str, list[Tensor]]:
        state = {name: list(map(torch.zeros_like, self.parameters)) for name in AVERAGES[self.settings.optimiser]}
        return state | {"step": [torch.zeros((), device="cpu" if w.is_meta else w.device) for w in self.parameters]}

    def minimise(self, loss: Tensor, step: int) -> Tensor:
        """Move down `loss` once, `step` steps into the run. Returns the gradient's norm before clipping."""
        return self.gradient_step(loss, self.rate_at(step) if self._held_rate is None else self._held_rate)

    @contextmanager
    def reading_its_rate_from(self, rate: Tensor) -> Iterator[None]:
        """For a CUDA graph, which would keep a plain number for ever."""
        self._held_rate = rate
        try:
            yield
        finally:
            self._held_rate = None

    def rate_at(self, step: int) -> float:
        return self.rate * self.settings.rate_share(step)

    def gradient_step(self, loss: Tensor, rate: float | Tensor) -> Tensor:
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward()  # type: ignore[no-untyped-call]
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in self.parameters]
        rest, apart = (
            [g for g, is_apart in zip(gradients, self._is_apart, strict=True) if is_apart == side]
            for side in (False, True)
        )
        norm = self._clip(rest, is_free_to_look=not isinstance(rate, Tensor))
        if apart:
            self._clip(apart, is_free_to_look=not isinstance(rate, Tensor))
        with torch.no_grad():
            self._move(gradients, rate)
        return norm

    def _clip(self, gradients: list[Tensor], is_free_to_look: bool) -> Tensor:
        # Summed in order, so that a later network with zero gradients leaves every bit of the norm alone.
        norm = torch.stack(torch._foreach_norm(gradients)).square().cumsum(0)[-1].sqrt()
        factor = (self.settings.grad_clip / (norm + 1e-6)).clamp(max=1)
        # Looking makes the host wait for any device but the CPU.
        if not (is_free_to_look and factor.is_cpu) or factor != 1:
            torch._foreach_mul_(gradients, factor)
        return norm

    @cached_property
    def _is_muons(self) -> list[bool]:
        shapes = [weight.shape if self.settings.optimiser == "muon" else () for weight in self.parameters]
        return [len(shape) == 2 and min(shape) >= MUON_LEAST_SIDE for shape in shapes]

    def _move(self, all_gradients: list[Tensor], usual_rate: float | Tensor) -> None:
        columns, groups = (self.parameters, all_gradients, *self._state.values()), defaultdict(list)
        for number, weight in enumerate(self.parameters):
            groups[self._is_muons[number], self.rate_shares.get(id(weight), 1)].append(number)
        for (is_muons, share), numbers in groups.items():
            weights, gradients, *averages, steps = ([column[number] for number in numbers] for column in columns)
            rate = usual_rate if share == 1 else usual_rate * share
            if is_muons:
                _muon(weights, gradients, averages[0], rate)
            elif self.settings.optimiser == "rmsprop":
                torch._foreach_add_(steps, 1)
                _rmsprop(weights, gradients, averages[0], rate)
            else:
                adam(weights, gradients, averages[0], averages[1], [], steps, fused=self._is_fused, lr=rate, **ADAM)

    def share_the_state_of(self, other: "Optimiser", pairs: Iterable[tuple[Tensor, Tensor]]) -> None:
        """For pairs of our weights and theirs that are the same numbers."""
        ours, theirs = ({id(weight): n for n, weight in enumerate(each.parameters)} for each in (self, other))
        for our, their in pairs:
            for name in self._state if id(our) in ours else ():
                self._state[name][ours[id(our)]] = other._state[name][theirs[id(their)]]

    def tensors(self) -> list[Tensor]:
        return [tensor for tensors in self._state.values() for tensor in tensors]

    def state_dict(self) -> dict[str, Any]:
        numbers = range(len(self.parameters))
        return {"state": {number: {name: self._state[name][number] for name in self._state} for number in numbers}}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for number, values in saved["state"].items():
            for name, tensors in self._state.items():
                tensors[number].copy_(values[name].view_as(tensors[number]))
