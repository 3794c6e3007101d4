"""Moving tensors to a device, and deciding whether a store fits there."""

import torch
from torch import Tensor

CPU = torch.device("cpu")
# The rest of the device's memory is for the update.
SHARE_OF_FREE_MEMORY = 0.6

_sharers = 1


def share_gpu_among(jobs: int) -> None:
    """Jobs that start together all see the memory as free, so each must keep to its part."""
    global _sharers
    _sharers = jobs


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy from the CPU to CUDA goes through pinned memory, so the host doesn't wait for it."""
    if device.type == "cuda" and tensor.is_cpu:
        if torch.cuda.is_current_stream_capturing():
            raise RuntimeError("a graph would go on reading this one tensor from the host")
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def home_of_store(device: torch.device, store_bytes: float) -> torch.device:
    """The learner's device if the store fits there. Apple's GPU shares the host's memory, which is checked apart."""
    if device.type != "cuda":
        return device
    free, total = torch.cuda.mem_get_info(device)
    return device if store_bytes <= SHARE_OF_FREE_MEMORY * min(free, total / _sharers) else CPU
