"""Trying a method's claim that it can be captured, on the CPU, with a tape of torch's operations for a CUDA graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from emix_cli.experience.batch import Batch
from emix_cli.experience.devices import CPU
from emix_cli.experience.episode import Episode
from emix_cli.experience.global_streams import host_streams, seeded
from emix_cli.learner.graphs import Graphs
from emix_cli.methods.method import Method, state_of
from emix_cli.networks.operations import plain_torch

# These make the host wait for the device, which capturing forbids.
READ_BACKS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
UPDATES = 8


def _aliases(tree: Any) -> Any:
    return tree_map_only(Tensor, Tensor.detach, tree)


class Tape(TorchDispatchMode):
    """As a graph does, it repeats each operation on the same memory, and runs none of the Python between them."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[tuple[Any, ...]] = []

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), named: Any = None) -> Any:
        if READ_BACKS & set(operation.tags):
            raise RuntimeError(f"{operation} reads a value back")
        inputs = _aliases((arguments, named or {}))
        outputs = operation(*arguments, **named or {})
        if not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            self.calls.append((operation, *inputs, _aliases(outputs)))
        return outputs

    def replay(self) -> None:
        for operation, arguments, named, outputs in self.calls:
            for place, value in zip(tree_leaves(outputs), tree_leaves(operation(*arguments, **named)), strict=True):
                if isinstance(place, Tensor) and place.data_ptr() != value.data_ptr():
                    place.copy_(value)


def capture_on_tape(run: Callable[[], None]) -> Callable[[], None]:
    run()
    with (tape := Tape()):
        run()
    return tape.replay


def capture_fault(method: Method, episodes: list[Episode]) -> str | None:
    """It makes updates at steps that span the whole run, so that any schedule moves."""

    def capture(run: Callable[[], None]) -> Callable[[], None]:
        streams, prints = host_streams()[:2], state_of(method).fingerprints()
        replay = capture_on_tape(run)
        if host_streams()[:2] != streams:
            raise RuntimeError("its loss draws from Python's or NumPy's random stream")
        if changed := [place for place, now in state_of(method).fingerprints().items() if now != prints.get(place)]:
            raise RuntimeError(f"its loss changes {changed[0]}, which is not a buffer")
        return replay

    graphs, skips = Graphs(method, capture, patience=0), method.replay(method.settings).skip_dead_agents
    method.graphed_step = graphs.update
    method.set_learning(True)
    with plain_torch(), seeded(0):
        for number in range(UPDATES):
            method.learn(Batch(episodes, skips, CPU), method.settings.steps * number // UPDATES, agent_share=1)
    return graphs.failure
