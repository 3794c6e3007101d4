"""What made a run: versions, hardware and the command."""

import platform
import sys
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
import torch
from llvmlite.binding import get_host_cpu_name

from emix_cli import __version__
from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.errors import UsageError
from emix_cli.redaction import HIDDEN, redacted
from emix_cli.secrets import concealed
from emix_cli.spec.layers import parse_assignments
from emix_cli.threads import helpers


def _without_secrets(word: str) -> str:
    """A value is judged as it was parsed, since a short or a quoted secret would slip past a search for its text."""
    assignment = word.removeprefix("--set=")
    with suppress(UsageError):
        if concealed(setting := parse_assignments([assignment])) != setting:
            return f"{word.removesuffix(assignment.partition('=')[2])}{HIDDEN}"
    return redacted(word)


def without_secrets(start: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 kept the command whole."""
    command = start.get("command")
    return (
        start | {"command": [_without_secrets(str(word)) for word in command]} if isinstance(command, list) else start
    )


def describe_start(backend: str, backend_version: str, device: torch.device, step: int) -> dict[str, Any]:
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "step": step,
        "command": [Path(sys.argv[0]).name, *map(_without_secrets, sys.argv[1:])],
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
