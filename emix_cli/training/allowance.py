"""How much memory this process may use: the machine's, or less within a container or a Slurm job."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _group_limits() -> Iterator[int]:
    """A limit on any group above ours counts too."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            root, name = (GROUPS / "memory", "memory.limit_in_bytes") if controllers else (GROUPS, "memory.max")
            own = Path(path.lstrip("/"))
            for group in own, *own.parents:
                with suppress(OSError, ValueError):
                    yield int((root / group / name).read_text())


def _slurm_limits() -> Iterator[int]:
    numbers = {name: int(text) for name, text in os.environ.items() if name.startswith("SLURM_") and text.isdecimal()}
    per_cpu = numbers.get("SLURM_MEM_PER_CPU", 0) * numbers.get("SLURM_CPUS_ON_NODE", 1)
    yield from (megabytes * 2**20 for megabytes in (numbers.get("SLURM_MEM_PER_NODE"), per_cpu) if megabytes)


def memory_allowance() -> tuple[int, str]:
    """In bytes, and whose limit that is."""
    limits = [(psutil.virtual_memory().total, "the machine"), *((size, "this Slurm job") for size in _slurm_limits())]
    return min([*limits, *((size, "this container or job") for size in _group_limits())], key=lambda limit: limit[0])
