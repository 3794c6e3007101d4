"""What `--device auto` means for a run: the device on which its updates are faster, as a trial found and remembered."""

import json
import math
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import torch
from llvmlite.binding import get_host_cpu_name

from emix_cli import __version__
from emix_cli.base.errors import EmixError
from emix_cli.base.files import cache_folder, write_atomically
from emix_cli.base.status import doing, note
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.devices import CPU
from emix_cli.learner.declarations import is_capturable
from emix_cli.spec.presets import digest
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import read_starts
from emix_cli.training.device_trial import Timing
from emix_cli.training.gpus import survey_gpus
from emix_cli.training.hardware import pick_device

TRIAL_MODULE, MOST_TRIAL_SECONDS = "emix_cli.training.device_trial", 300
# A GPU costs seconds to start and a copy of the agent each round, so a narrow lead is none.
LEAST_SPEED_UP = 1.2


class Choice(NamedTuple):
    gpus: list[int]  # those that are worth using
    speed_up: float = 0  # of an update, over the CPU
    reason: str | None = None


def _memory_of(spec: RunSpec, shapes: Shapes, gpu: int, threads: int) -> Path:
    """A file for each kind of run on this machine. Fractions, such as a rate, and budgets cost an update nothing."""
    sizes = {
        key: value
        for key, value in spec.learner.model_dump(mode="json").items()
        if not isinstance(value, float)
        and not (key == "steps" or (key.endswith("_steps") and key not in ("critic_steps", "window_steps")))
    }
    code = [spec.origin.made_from.get(key) for key in spec.own_code]
    machine = get_host_cpu_name(), torch.cuda.get_device_name(gpu), torch.__version__, __version__
    kind = digest([spec.algo, code, sizes, shapes.sizes, spec.cuda_graphs, threads, machine])
    return cache_folder("devices", f"{kind}.json")


def _run_trial(spec: RunSpec, shapes: Shapes, gpu: int, threads: int) -> tuple[Timing, Timing]:
    asked = {"spec": spec.flat(), "sizes": shapes.sizes, "gpu": f"cuda:{gpu}", "threads": threads, "path": sys.path}
    command = [sys.executable, "-P", "-m", TRIAL_MODULE]
    with doing("Timing the CPU and the GPU, which later runs remember"):
        ended = subprocess.run(
            command, input=json.dumps(asked), capture_output=True, text=True, check=True, timeout=MOST_TRIAL_SECONDS
        )
    on_the_cpu, on_the_gpu = json.loads(ended.stdout.splitlines()[-1])
    return Timing(*on_the_cpu), Timing(*on_the_gpu)


def _timings(spec: RunSpec, shapes: Shapes, gpu: int, threads: int) -> tuple[Timing, Timing]:
    """A trial that fails is not remembered, since the GPU may only have been full."""
    file = _memory_of(spec, shapes, gpu, threads)
    with suppress(OSError, ValueError, TypeError):
        on_the_cpu, on_the_gpu = (Timing(float(seconds), fault) for seconds, fault in json.loads(file.read_text()))
        return on_the_cpu, on_the_gpu
    try:
        timings = _run_trial(spec, shapes, gpu, threads)
    except subprocess.TimeoutExpired:
        return Timing(0), Timing(math.inf, f"its trial took over {MOST_TRIAL_SECONDS} seconds")
    except subprocess.CalledProcessError as error:
        cause = (error.stderr.strip().splitlines() or [f"status {error.returncode}"])[-1]
        return Timing(0), Timing(math.inf, f"its trial failed ({cause})")
    with suppress(OSError, EmixError):
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, json.dumps(timings).encode())
    return timings


def _usable_gpus() -> list[int]:
    survey = survey_gpus()
    for number, reason in survey.items():
        if reason:
            note(f"cuda:{number} is not used: {reason}")
    return [number for number, reason in survey.items() if not reason]


def choose(spec: RunSpec, shapes: Shapes, threads: int) -> Choice:
    """The first usable GPU is tried, and stands for the others of its model."""
    if not (gpus := _usable_gpus()):
        return Choice([])
    if spec.own_code and not is_capturable(spec.method, spec.own_code):
        return Choice([], reason=f"{spec.algo} with this agent is not marked as capturable")
    if any(name.startswith("__main__:") for name in spec.own_code.values()):
        return Choice([], reason="the GPU's trial can't import a class that a script defines")
    on_the_cpu, on_the_gpu = _timings(spec, shapes, gpus[0], threads)
    if on_the_gpu.fault:
        return Choice([], reason=f"cuda:{gpus[0]} was tried, and {on_the_gpu.fault}")
    speed_up, name = on_the_cpu.seconds / on_the_gpu.seconds, torch.cuda.get_device_name(gpus[0])
    alike = [gpu for gpu in gpus if torch.cuda.get_device_name(gpu) == name]
    reason = (
        f"an update takes {1e3 * on_the_cpu.seconds:.1f} ms on the CPU and {1e3 * on_the_gpu.seconds:.1f} on {name}"
    )
    return Choice(alike if speed_up >= LEAST_SPEED_UP else [], speed_up, reason)


def earlier_device(folder: RunFolder) -> torch.device | None:
    """The one that a run last trained on, if this machine has it."""
    with suppress(EmixError, LookupError, TypeError):
        if (name := read_starts(folder)[-1]["hardware"]["device"]) == "cpu":
            return CPU
        for gpu in _usable_gpus():
            if torch.cuda.get_device_name(gpu) == name:
                return torch.device("cuda", gpu)
    return None


def device_for(spec: RunSpec, shapes: Shapes, threads: int, folder: RunFolder) -> torch.device:
    if spec.device != "auto":
        return pick_device(spec.device)
    if device := earlier_device(folder):
        return device
    gpus, _, reason = choose(spec, shapes, threads)
    device = torch.device("cuda", gpus[0]) if gpus else CPU
    if reason:
        note(f"the run trains on {device if gpus else 'the CPU'}, since {reason}. --device overrides that.")
    return device
