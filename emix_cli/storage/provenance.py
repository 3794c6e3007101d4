"""What made a run: versions, hardware and the command."""

import platform
import sys
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
import torch
from llvmlite.binding import get_host_cpu_name

from emix_cli import __version__
from emix_cli.base.redaction import redacted
from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.kernels.threads import helpers


def _command() -> list[str]:
    """Only emix's own arguments are known to hold no secret, so those of the user's script are left out."""
    program = Path(sys.argv[0])
    is_ours = program.stem == "emix" or program.is_relative_to(Path(__file__).parents[1])
    return [program.name, *map(redacted, sys.argv[1:] if is_ours else [])]


def describe_start(backend: str, backend_version: str, device: torch.device, step: int) -> dict[str, Any]:
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "step": step,
        "command": _command(),
        "backend": backend,
        "backend_version": backend_version,
        "versions": {
            "emix": __version__,
            "simulator": SIMULATOR_VERSION,
            "python": platform.python_version(),
            **{package: version(package) for package in ("torch", "numba", "numpy")},
        },
        "hardware": {
            "system": platform.platform(),
            "processor": f"{platform.machine()} {get_host_cpu_name()}",
            "vector_instructions": torch.backends.cpu.get_cpu_capability(),
            "cores": psutil.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else str(device),
            "threads": torch.get_num_threads() + helpers(),
        },
    }
