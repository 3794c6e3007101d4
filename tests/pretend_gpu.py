"""Two pretend GPUs: the CPU's numbers under CUDA's rules about devices, with a tape for a graph.

It runs no CUDA, so it shows that emix keeps those rules, and nothing about a real GPU.
"""

import contextlib
import sys
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from tests.methods.tape import Tape

TAKE_NO_HOST_NUMBER = {"stack", "cat", "lerp_", "lerp", "index_select", "gather", "_foreach_copy_"}


def gpu_of(tensor):
    return getattr(tensor.untyped_storage(), "gpu", None)


def placed(tensor, gpu):
    tensor.untyped_storage().gpu = gpu
    return tensor


class Generator:
    """As in torch 2.6, it stays marked as capturing when a capture fails."""

    is_capturing = False

    def clone_state(self):
        return Generator()

    def graphsafe_set_state(self, other):
        self.is_capturing = other.is_capturing


class PretendGpus(TorchFunctionMode):
    def __init__(self, monkeypatch):
        super().__init__()
        self.current, self.is_capturing, self.used, self.replays = 0, False, set(), 0
        self.generators = Generator(), Generator()
        stand_ins = {
            **{"device_count": lambda: 2, "is_available": lambda: True, "mem_get_info": lambda _=None: (8e10, 8e10)},
            **{"get_device_name": lambda _=None: "pretend", "manual_seed": lambda _: None, "_lazy_init": lambda: None},
            **{"get_rng_state": lambda _=None: None, "set_rng_state": lambda *_: None, "set_stream": lambda _: None},
            **{"is_current_stream_capturing": lambda: self.is_capturing, "stream": lambda _: contextlib.nullcontext()},
            **{"Stream": self.stream, "current_stream": self.stream, "CUDAGraph": self.empty_graph},
            **{"graph": self.graph, "device": self.device, "default_generators": self.generators},
        }
        for name, stand_in in stand_ins.items():
            monkeypatch.setattr(torch.cuda, name, stand_in)
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)

    def index(self, device):
        device = torch.device(device)
        return None if device.type != "cuda" else self.current if device.index is None else device.index

    def stream(self):
        return SimpleNamespace(gpu=self.current, wait_stream=lambda _: None)

    def empty_graph(self):
        def replay():
            self.replays += 1
            with torch._C.DisableTorchFunction(), torch.no_grad():
                graph.tape.replay()

        return (graph := SimpleNamespace(tape=Tape(), replay=replay))

    @contextlib.contextmanager
    def graph(self, graph, stream):
        self.used, self.is_capturing, self.generators[stream.gpu].is_capturing = set(), True, True
        try:
            with Tape() as tape:
                yield
        finally:
            self.is_capturing = False
        self.generators[stream.gpu].is_capturing = False
        # Work on another device runs at once, and leaves the graph empty.
        if self.used == {stream.gpu}:
            graph.tape = tape

    @contextlib.contextmanager
    def device(self, device):
        before, self.current = self.current, self.index(device)
        try:
            yield
        finally:
            self.current = before

    def read_property(self, function, arguments):
        name, value = function.__self__.__name__, function(*arguments)
        if name not in ("device", "is_cpu", "is_cuda", "grad") or (gpu := gpu_of(arguments[0])) is None:
            return value
        if name == "grad":
            return value if value is None else placed(value, gpu)
        return {"device": torch.device("cuda", gpu), "is_cpu": False, "is_cuda": True}[name]

    def move(self, function, tensor, *arguments, copy=False, **named):
        is_home = function.__name__ == "cpu"
        device, dtype = (torch.device("cpu"), None) if is_home else torch._C._nn._parse_to(*arguments, **named)[:2]
        if device is not None and device.type == "meta":
            return function(tensor, *arguments, **named)
        gpu = gpu_of(tensor) if device is None else self.index(device)
        if self.is_capturing and gpu != gpu_of(tensor) and sys._getframe(2).f_code.co_name != "_fused_adam":
            raise RuntimeError("a copy between the host and the device while capturing")
        return placed(tensor.to(dtype=dtype or tensor.dtype, copy=copy or gpu != gpu_of(tensor)), gpu)

    def refuse_mixed_devices(self, name, tensors, gpus, generator):
        on_the_host = [t for t in tensors if gpu_of(t) is None and (t.dim() or name in TAKE_NO_HOST_NUMBER)]
        if name in ("__getitem__", "__setitem__") and gpu_of(tensors[0]) is not None:
            on_the_host = []
        if name.endswith("_") and not name.endswith("__") and gpu_of(tensors[0]) is None:
            on_the_host = tensors[:1]
        if on_the_host or len(gpus) > 1 or generator:
            raise RuntimeError(f"Expected all tensors to be on the same device, but found cuda and cpu ({name})")

    def __torch_function__(self, function, types, arguments=(), named=None):
        named, name = dict(named or {}), getattr(function, "__name__", "")
        if name == "__get__":
            return self.read_property(function, arguments)
        if name in ("__set__", "_parse_to", "device", "_has_compatible_shallow_copy_type"):
            return function(*arguments, **named)
        if name == "pin_memory":
            return arguments[0].clone()
        if name in ("to", "cpu"):
            return self.move(function, *arguments, **named)
        tensors = [leaf for leaf in tree_leaves((arguments, named)) if isinstance(leaf, Tensor)]
        gpus = {gpu_of(tensor) for tensor in tensors} - {None}
        gpu = next(iter(gpus), None)
        if named.get("device") is not None and (gpu := self.index(named["device"])) is not None:
            named["device"] = "cpu"
        if gpus:
            self.used |= gpus
            if name in ("numpy", "__array__"):
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
            if name in ("copy_", "view_as", "expand_as"):
                return function(*arguments, **named)
            self.refuse_mixed_devices(name, tensors, gpus, named.get("generator"))
        result = function(*arguments, **named)
        for leaf in tree_leaves(result) if gpu is not None else ():
            if isinstance(leaf, Tensor):
                placed(leaf, gpu)
        return result
