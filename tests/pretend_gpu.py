"""Two pretend GPUs that a whole run can train on, with a tape for a graph. It shows nothing about a real GPU."""

import contextlib
import sys
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from emix_cli.checks.capture import Tape
from tests.device_rules import PretendGpus, gpu_of


class Generator:
    """As in torch 2.6, it stays marked as capturing when a capture fails."""

    is_capturing = False

    def clone_state(self):
        return Generator()

    def graphsafe_set_state(self, other):
        self.is_capturing = other.is_capturing


class GpusWithGraphs(PretendGpus):
    def __init__(self):
        super().__init__()
        self.is_capturing, self.used, self.replays, self.waits = False, set(), 0, 0
        self.generators = Generator(), Generator()

    def stand_ins(self):
        return {
            **{"device_count": lambda: 2, "is_available": lambda: True, "mem_get_info": lambda _=None: (8e10, 8e10)},
            **{"get_device_name": lambda _=None: "pretend", "manual_seed": lambda _: None, "_lazy_init": lambda: None},
            **{"get_rng_state": lambda _=None: None, "set_rng_state": lambda *_: None, "set_stream": lambda _: None},
            **{"is_current_stream_capturing": lambda: self.is_capturing, "stream": lambda _: contextlib.nullcontext()},
            **{"Stream": self.stream, "current_stream": self.stream, "CUDAGraph": self.empty_graph},
            **{"graph": self.graph, "device": self.device, "default_generators": self.generators},
            "Event": lambda: SimpleNamespace(record=lambda: None, synchronize=self.wait),
        }

    def wait(self):
        self.waits += 1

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

    def move(self, function, tensor, *arguments, **named):
        moved = super().move(function, tensor, *arguments, **named)
        if self.is_capturing and gpu_of(moved) != gpu_of(tensor) and sys._getframe(3).f_code.co_name != "_fused_adam":
            raise RuntimeError("a copy between the host and the device while capturing")
        return moved

    def __torch_function__(self, function, types, arguments=(), named=None):
        if self.is_capturing:
            self.used |= {gpu_of(leaf) for leaf in tree_leaves(arguments) if isinstance(leaf, Tensor)} - {None}
        return super().__torch_function__(function, types, arguments, named)
