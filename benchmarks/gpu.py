"""All that a machine with a GPU can tell, in one command: its tests, and whole commands on both devices.

python -m benchmarks.gpu [tests] [wide] [choice] [command] [sweep]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from benchmarks.against_release import Release
from benchmarks.printing import heading, row

COMMAND = "--map", "so_many_baneling", "--beta", 0.01
SWEEP = "--map", "3m", "--algo", "emix,qmix", "--seeds", 4, "--steps", 100_000
WIDE = "--map", "protoss_5_vs_5", "--preset", "wide", "--steps", "10M", "--device", "cuda"
DEVICES = "cpu", "cuda", "auto"


def tests(_):
    """A failure stops nothing, so that the figures are still measured."""
    command = sys.executable, "-m", "pytest", "-q", "--tb=short", "tests/gpu/test_cuda.py", "-k", "not print_speeds"
    subprocess.run(command, cwd=Path(__file__).parents[1], check=False)


def wide(emix):
    """Each method's phases, and then SMACv2's usual budget as a whole command."""
    command = sys.executable, "-m", "benchmarks.wide", "phases", "stepping", "--device", "cuda"
    subprocess.run(command, cwd=Path(__file__).parents[1], check=False)
    heading("Method", "10M steps of protoss_5_vs_5, s", "Win rate, %")
    for algo in "pqn", "emix":
        cost, folder = emix.train(*WIDE, "--algo", algo)
        row(algo, f"{cost.seconds:.0f}", emix.win_rate(folder))


def command(emix):
    heading("Device", "The README's command, s", "Win rate, %")
    for device in DEVICES:
        cost, folder = emix.train(*COMMAND, "--device", device)
        row(device, f"{cost.seconds:.0f}", emix.win_rate(folder))


def sweep(emix):
    heading("Device", "Eight short runs, s")
    for device in DEVICES:
        cost = emix.run("-m", "emix_cli", "sweep", *SWEEP, "--set", f"device={device}", "--out", f"sweep-{device}")
        row(device, f"{cost.seconds:.0f}")


def choice(emix):
    """What the trial of `auto` costs, with nothing remembered."""
    heading("Run", "Seconds")
    cache, flags = tempfile.mkdtemp(dir=emix.scratch), (*COMMAND, "--steps", 3000)
    for name in "With the trial", "Remembered":
        row(name, f"{emix.train(*flags, XDG_CACHE_HOME=cache)[0].seconds:.1f}")


if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no CUDA device")
    parts = {part.__name__: part for part in (tests, wide, choice, command, sweep)}
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        release = Release(sys.executable, Path(scratch))
        # This compiles what the timed commands need.
        release.train(*COMMAND, "--steps", 3000, "--device", "cpu")
        for name in sys.argv[1:] or parts:
            try:
                parts[name](release)
            except SystemExit as failure:
                # The other parts may still have something to tell.
                print(failure)
