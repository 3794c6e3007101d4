"""Pretend GPUs: the CPU's numbers under CUDA's rules about devices. They run no CUDA."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

TAKE_NO_HOST_NUMBER = {"stack", "cat", "lerp_", "lerp", "index_select", "gather", "_foreach_copy_"}


def gpu_of(tensor: Tensor) -> int | None:
    return getattr(tensor.untyped_storage(), "gpu", None)


def _placed(tensor: Tensor, gpu: int | None) -> Tensor:
    tensor.untyped_storage().gpu = gpu  # type: ignore[attr-defined]
    return tensor


def _refuse_mixed_devices(name: str, tensors: list[Tensor], generator: object) -> None:
    on_the_host = [t for t in tensors if gpu_of(t) is None and (t.dim() or name in TAKE_NO_HOST_NUMBER)]
    if name in ("__getitem__", "__setitem__") and gpu_of(tensors[0]) is not None:
        on_the_host = []
    if name.endswith("_") and not name.endswith("__") and gpu_of(tensors[0]) is None:
        on_the_host = tensors[:1]
    if on_the_host or len(set(map(gpu_of, tensors)) - {None}) > 1 or generator:
        raise RuntimeError(f"Expected all tensors to be on the same device, but found cuda and cpu ({name})")


class PretendGpus(TorchFunctionMode):
    current = 0  # the number of the device that "cuda" stands for

    def stand_ins(self) -> dict[str, Any]:
        """For members of `torch.cuda`."""
        return {"_lazy_init": lambda: None, "is_current_stream_capturing": lambda: False}

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        # cuDNN would be handed the CPU's memory.
        with (
            mock.patch.multiple(torch.cuda, **self.stand_ins()),
            mock.patch.object(torch.backends.cudnn, "is_acceptable", lambda _: False),
            self,
        ):
            yield

    def index(self, name: Any) -> int | None:
        device = torch.device(name)
        return None if device.type != "cuda" else self.current if device.index is None else device.index

    def _read_property(self, function: Any, tensor: Tensor) -> Any:
        name, value = function.__self__.__name__, function(tensor)
        if name not in ("device", "is_cpu", "is_cuda", "grad") or (gpu := gpu_of(tensor)) is None:
            return value
        if name == "grad":
            return value if value is None else _placed(value, gpu)
        return {"device": torch.device("cuda", gpu), "is_cpu": False, "is_cuda": True}[name]

    def move(self, function: Callable[..., Tensor], tensor: Tensor, *arguments: Any, **named: Any) -> Tensor:
        is_home, copy = function.__name__ == "cpu", named.pop("copy", False)
        device, dtype = (torch.device("cpu"), None) if is_home else torch._C._nn._parse_to(*arguments, **named)[:2]
        if device is not None and device.type == "meta":
            return function(tensor, *arguments, **named)
        gpu = gpu_of(tensor) if device is None else self.index(device)
        return _placed(tensor.to(dtype=dtype or tensor.dtype, copy=copy or gpu != gpu_of(tensor)), gpu)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), named: dict[str, Any] | None = None
    ) -> Any:
        named, name = dict(named or {}), getattr(function, "__name__", "")
        if name == "__get__":
            return self._read_property(function, arguments[0])
        if name in ("__set__", "_parse_to", "device", "_has_compatible_shallow_copy_type"):
            return function(*arguments, **named)
        if name == "pin_memory":
            return arguments[0].clone()
        if name in ("to", "cpu"):
            return self.move(function, *arguments, **named)
        tensors = [leaf for leaf in tree_leaves((arguments, named)) if isinstance(leaf, Tensor)]
        gpu = next((gpu for gpu in map(gpu_of, tensors) if gpu is not None), None)
        if gpu is not None:
            if name == "numpy" and named.get("force"):
                return function(arguments[0].detach().clone())
            if name in ("numpy", "__array__"):
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
            if name in ("copy_", "view_as", "expand_as"):
                return function(*arguments, **named)
            _refuse_mixed_devices(name, tensors, named.get("generator"))
        if named.get("device") is not None and (gpu := self.index(named["device"])) is not None:
            named["device"] = "cpu"
        result = function(*arguments, **named)
        for leaf in tree_leaves(result) if gpu is not None else ():
            if isinstance(leaf, Tensor):
                _placed(leaf, gpu)
        return result
