"""Keeping episodes' large arrays on an accelerator, so that a batch needs only indices from the host."""

import torch
from torch import Tensor

from emix_cli.experience.episode import Episode

LARGE_FIELDS = "obs", "avail", "state"
# The rest of the device's memory is for the update.
SHARE_OF_FREE_MEMORY = 0.6

_sharers = 1


def share_gpu_among(jobs: int) -> None:
    """Jobs that start together all see the memory as free, so each must keep to its part."""
    global _sharers
    _sharers = jobs


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """From the CPU. On CUDA the copy goes through pinned memory, so the host doesn't wait for it."""
    if device.type == "cuda":
        if torch.cuda.is_current_stream_capturing():
            raise RuntimeError("a graph would go on reading this one tensor from the host")
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def fits_on(device: torch.device, store_bytes: float) -> bool:
    """Apple's GPU shares the host's memory, which has been checked already."""
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        return store_bytes <= SHARE_OF_FREE_MEMORY * min(free, total / _sharers)
    return device.type != "cpu"


def make_resident(episode: Episode, device: torch.device) -> Episode:
    moved = {name: to_device(torch.from_numpy(getattr(episode, name)), device) for name in LARGE_FIELDS}
    return episode._replace(**moved)  # type: ignore[arg-type]
