"""Letting a method that was written on a CPU run on a GPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from emix_cli.experience.resident import to_device

CPU = torch.device("cpu")
_IN_PLACE_OPERATORS = {
    "__setitem__",
    *(f"__i{name}__" for name in ("add", "sub", "mul", "div", "truediv", "or", "and")),
}


def move_in_place(tensors: Sequence[Tensor], device: torch.device) -> None:
    """Whatever holds one of them, such as an optimiser, goes on holding it."""
    for tensor in tensors:
        if tensor.device != device:
            tensor.data = tensor.data.to(device)


@contextmanager
def on_the_cpu(tensors: Sequence[Tensor]) -> Iterator[None]:
    """Afterwards each tensor is back at its old address, which a CUDA graph may hold, with any change made to it."""
    homes = [(tensor, tensor.data, tensor._version) for tensor in tensors if not tensor.is_cpu]
    try:
        move_in_place(tensors, CPU)
        yield
    finally:
        for tensor, home, version in homes:
            if tensor._version != version:
                home.copy_(tensor.data)
            tensor.data = home


class MixedDevices(TorchFunctionMode):
    """Torch refuses an operation whose tensors are on different devices. This brings them together and tries again.

    A loss that makes a tensor without naming a device, or that calls `.numpy()`, then gives what it gives on a CPU.
    """

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), named: dict[str, Any] | None = None
    ) -> Any:
        named = named or {}
        try:
            return function(*arguments, **named)
        except (RuntimeError, TypeError) as error:
            devices = [leaf.device for leaf in tree_leaves((arguments, named)) if isinstance(leaf, Tensor)]
            devices += [torch.device(named["device"])] if named.get("device") else []
            gpu = next((device for device in devices if device != CPU), None)
            name, generator = getattr(function, "__name__", ""), named.get("generator")
            needs_the_cpu = name in ("numpy", "__array__") or (generator is not None and generator.device == CPU)
            if gpu is None or isinstance(error, torch.OutOfMemoryError) or not (needs_the_cpu or CPU in devices):
                raise
        is_in_place = name in _IN_PLACE_OPERATORS or (name.endswith("_") and not name.endswith("__"))
        target = CPU if needs_the_cpu else devices[0] if is_in_place else gpu

        def moved(tensor: Tensor) -> Tensor:
            return to_device(tensor, target) if tensor.is_cpu else tensor.to(target)

        there, named_there = tree_map_only(Tensor, moved, (arguments, named))
        result = function(*there, **named_there | ({"device": target} if named.get("device") else {}))
        if generator is None or not needs_the_cpu:
            return result
        return arguments[0].copy_(result) if is_in_place else to_device(result, gpu)
