"""Whole commands, taking turns with another installed release of emix. Run it on an idle machine.

python -m benchmarks.against_release OTHER_VENV/bin/python [pairs] [cores] [on_policy] [equal_steps] [one_thread]
    [paper] [first_run] [evaluate]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import NamedTuple

import psutil

from benchmarks.printing import heading, row

PAPER_MAPS = "2s_vs_1sc", "3s_vs_4z", "8m_vs_9m", "10m_vs_11m", "so_many_baneling", "5m_vs_6m"
# Under `paper`, some 500 updates each.
PAPER_STEPS = {"so_many_baneling": 12_000, "5m_vs_6m": 12_000, "3s_vs_4z": 24_000}
# Release 0.2.0 has no --agent, and today's reads its setting from a file.
SET_AGENT = "--config", "set.yaml"
SHORT_RUNS = [
    ("The set agent", "protoss_5_vs_5", 200_000, ()),
    ("The set agent", "corridor", 100_000, SET_AGENT),
    ("The LSTM example", "2s3z", 150_000, ("--algo", "lstm_agent:LstmQmix")),
]


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def memory_of(process):
    """Resident, with its children. Pages that they share count twice."""
    with suppress(psutil.Error):
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    return 0


class Release(NamedTuple):
    python: str
    scratch: Path

    def run(self, *arguments, **variables):
        """Outside the checkout, from which `-m` would take the package."""
        started, peak, quiet = time.perf_counter(), 0, {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [self.python, *map(str, arguments)]
        with ThreadPoolExecutor(1) as waiter:
            process = psutil.Popen(command, cwd=self.scratch, env=os.environ | variables, **quiet)
            ending = waiter.submit(lambda: (os.waitpid(process.pid, 0)[1], time.perf_counter()))
            while not ending.done():
                peak = max(peak, memory_of(process))
                time.sleep(0.2)
        status, ended = ending.result()
        if status:
            raise SystemExit(f"{' '.join(command)} failed")
        return Cost(ended - started, peak / 1e9)

    def train(self, *flags, **variables):
        folder = Path(tempfile.mkdtemp(dir=self.scratch), "run")
        return self.run("-m", "emix_cli", "train", "--out", folder, *flags, **variables), folder

    def win_rate(self, folder):
        command = self.python, "-m", "emix_cli", "evaluate", folder / "ckpt.pt", "--episodes", "1000", "--json"
        scores = json.loads(subprocess.run(command, cwd=self.scratch, capture_output=True, check=True).stdout)
        return f"{100 * scores['win_rate']:.1f}"


def default_runs(releases, maps, seeds, *flags):
    """A release runs all the seeds at once, and then the other does."""
    heading("Map", "Other, s", "This, s", "Ratio", "Other, GB", "This, GB", "Other's `ckpt.pt`, %", "This one's")
    ratios = []
    for name in maps:
        seconds, memory, wins = [], [], []
        for release in releases:
            with ThreadPoolExecutor(len(seeds)) as pool:
                runs = [pool.submit(release.train, "--map", name, "--seed", seed, *flags) for seed in seeds]
            costs, folders = zip(*(run.result() for run in runs), strict=True)
            seconds.append(fmean(cost.seconds for cost in costs))
            memory.append(f"{max(cost.gigabytes for cost in costs):.2f}")
            wins.append(", ".join(map(release.win_rate, folders)))
        ratios.append(seconds[0] / seconds[1])
        row(name, *(f"{each:.0f}" for each in seconds), f"{ratios[-1]:.2f}", *memory, *wins)
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}")


def pairs(releases, maps):
    """Three seeds of each map's default run, one command at a time on all cores."""
    for seed in range(3):
        print(f"\nSeed {seed}")
        default_runs(releases, maps, [seed])


def cores(releases, maps):
    default_runs(releases, maps, [0], "--threads", 2)


def on_policy(releases, _):
    """Each release's own default."""
    for algo in "mappo", "ippo", "coma":
        print(f"\n{algo}")
        default_runs(releases, ["2s3z"], [0], "--threads", 2, "--algo", algo)


def equal_steps(releases, _):
    """Shortened runs of one recipe. Both spend a few seconds on starting, so whole runs gain more."""
    heading("What", "Map", "Steps", "Other, s", "This, s", "Ratio")
    for what, name, steps, flags in SHORT_RUNS:
        flags = "--map", name, "--steps", steps, "--threads", 2, *flags
        other, this = (release.train(*flags)[0].seconds for release in releases)
        row(what, name, f"{steps:,}", f"{other:.0f}", f"{this:.0f}", f"{other / this:.2f}")


def one_thread(releases, maps):
    default_runs(releases, maps, [1, 2], "--threads", 1)


def paper(releases, _):
    heading("Map", "Steps", "Threads", "Other, s", "This, s", "Ratio")
    for threads in 2, 1:
        for name, steps in PAPER_STEPS.items():
            flags = "--map", name, "--preset", "paper", "--steps", steps, "--threads", threads
            other, this = (release.train(*flags)[0].seconds for release in releases)
            row(name, f"{steps:,}", threads, f"{other:.0f}", f"{this:.0f}", f"{other / this:.2f}")


def first_run(releases, _):
    """A run with an empty cache of compiled code, and then the same run again."""
    heading("Map", "Release", "First run, s", "Warm, s", "More, s", "First run, GB")
    for task in "so_many_baneling", "protoss_5_vs_5":
        for name, release in zip(("Other", "This"), releases, strict=True):
            cache, flags = tempfile.mkdtemp(dir=release.scratch), ("--map", task, "--steps", 4000)
            cold, warm = (release.train(*flags, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
            seconds = cold.seconds, warm.seconds, cold.seconds - warm.seconds
            row(task, name, *(f"{each:.1f}" for each in seconds), f"{cold.gigabytes:.2f}")


def evaluate(releases, _):
    """Medians of five."""
    heading("Release", "`import torch`, s", "`emix evaluate --episodes 32`, s", "More, s")
    folders = [release.train("--map", "so_many_baneling", "--steps", 3000)[1] for release in releases]
    times = [[], []]
    for _turn in range(5):
        for release, folder, taken in zip(releases, folders, times, strict=True):
            commands = ("-c", "import torch"), ("-m", "emix_cli", "evaluate", folder / "ckpt.pt", "--episodes", 32)
            taken.append([release.run(*command).seconds for command in commands])
    for name, taken in zip(("Other", "This"), times, strict=True):
        importing, scoring = map(median, zip(*taken, strict=True))
        row(name, f"{importing:.1f}", f"{scoring:.1f}", f"{scoring - importing:.1f}")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (pairs, cores, on_policy, equal_steps, one_thread, paper, first_run, evaluate)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=os.path.abspath, help="the Python of the other release's virtual environment")
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--maps", nargs="+", default=PAPER_MAPS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "set.yaml").write_text("set_agent: true")
        shutil.copy(Path(__file__).parents[1] / "docs" / "examples" / "lstm_agent.py", scratch)
        both = [Release(python, Path(scratch)) for python in (options.other, sys.executable)]
        for each in both:
            # Compiles what the timed commands need.
            each.win_rate(each.train("--map", "so_many_baneling", "--steps", 3000)[1])
            each.train("--map", "protoss_5_vs_5", "--steps", 4000)
        for part in options.parts:
            parts[part](both, options.maps)
