"""A stand-in for a CUDA graph on the CPU: a tape of torch's operations, replayed on the same memory."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

# What makes the host wait for the device, which capturing forbids.
READ_BACKS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def _aliases(tree):
    return tree_map_only(torch.Tensor, torch.Tensor.detach, tree)


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        if READ_BACKS & set(operation.tags):
            raise RuntimeError(f"{operation} reads a value back")
        inputs = _aliases((arguments, named or {}))
        outputs = operation(*arguments, **named or {})
        if not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            self.calls.append((operation, *inputs, _aliases(outputs)))
        return outputs

    def replay(self):
        for operation, arguments, named, outputs in self.calls:
            for place, value in zip(tree_leaves(outputs), tree_leaves(operation(*arguments, **named)), strict=True):
                if isinstance(place, torch.Tensor) and place.data_ptr() != value.data_ptr():
                    place.copy_(value)


def capture_on_tape(run):
    run()
    with Tape() as tape:
        run()
    return tape.replay
