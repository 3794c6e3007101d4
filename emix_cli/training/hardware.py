"""Choosing the device and the number of threads."""

import ctypes
import os
import platform

import numba
import psutil
import torch

from emix_cli.base.errors import UsageError
from emix_cli.kernels import threads
from emix_cli.spec.run_spec import checked_device
from emix_cli.training.gpus import why_no_mps, why_unusable

# The networks are small, so more threads than this only wait for each other.
MOST_DEFAULT_THREADS = 8
# Two of glibc's options, with the sizes up to which it should reuse blocks and keep what is free.
M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, LARGEST_REUSED_BLOCK, MOST_BYTES_KEPT = -3, -1, 2**25, 2**28


def pick_device(name: str) -> torch.device:
    """Playing is fastest on the CPU, so here `auto` means that. Training makes its own choice."""
    name = checked_device(name)
    device = torch.device("cpu" if name == "auto" else name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        found = torch.cuda.device_count() or "no"
        raise UsageError(f"device {name}: torch {torch.__version__} finds {found} CUDA devices; try --device cpu")
    reason = why_unusable(device.index or 0) if device.type == "cuda" else why_no_mps() if name == "mps" else None
    if reason:
        raise UsageError(f"device {name}: {reason}; try --device cpu")
    return device


def usable_cores() -> int:
    """Physical ones, within what this process is allowed."""
    return int(min(psutil.cpu_count(logical=False) or 1, numba.config.NUMBA_NUM_THREADS))


def keep_freed_memory() -> None:
    """Otherwise glibc hands an update's arrays back to the system, which has to clear them again for the next."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED_BLOCK)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, MOST_BYTES_KEPT)


def use_threads(count: int | None, is_wide: bool = False) -> int:
    """Divide the threads, at most one per available CPU, between torch and the kernels. Returns how many there are."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    default = (
        int(asked) if asked.isdecimal() else usable_cores() if is_wide else min(usable_cores(), MOST_DEFAULT_THREADS)
    )
    count = max(min(count or default, numba.config.NUMBA_NUM_THREADS), 1)
    # Torch's idle threads spin, so the kernels' helpers need cores of their own. Torch gains little from a second.
    for_torch = 1 if is_wide else max(count // 2, 1)
    torch.set_num_threads(for_torch)
    threads.set_helpers(count - for_torch)
    return int(count)
