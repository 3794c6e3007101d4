"""Default runs through the command line, scored on fresh episodes.

python -m benchmarks.learning --maps so_many_baneling --seeds 0 1 2
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import emix_cli
from benchmarks.printing import heading, row
from emix_cli.evaluation.scores import evaluate_policy
from emix_cli.training.hardware import use_threads
from tests.support import RandomActor


def score(evaluation):
    return f"{evaluation.win_rate:.1%}" if evaluation.has_wins else f"{evaluation.mean_return:.3g}"


def measure(task, algo, seed, options, folder):
    naming = {"env": task} if ":" in task else {"map": task}
    settings = (
        naming | {"algo": algo, "seed": seed, "out": folder} | ({"threads": options.threads} if options.threads else {})
    )
    arguments = [f"--{key}={value}" for key, value in settings.items()]
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "emix_cli", "train", *arguments], check=True, capture_output=True)
    seconds = time.perf_counter() - started
    threads = json.loads((folder / "provenance.json").read_text())[0]["hardware"]["threads"]
    latest, best = (emix_cli.evaluate(folder / file, options.episodes, **naming) for file in ("ckpt.pt", "best.pt"))
    spec = emix_cli.make_spec(folder / "spec.yaml")
    with closing(emix_cli.make_env(spec, 32)) as env:
        random = evaluate_policy(env, RandomActor(), range(min(options.episodes, 256)), latest.has_wins)
    row(task, algo, seed, f"{spec.learner.steps:,}", threads, f"{seconds:.0f}", *map(score, (latest, best, random)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--maps", nargs="+", default=["so_many_baneling"], help="tasks, or MODULE:FACTORY")
    parser.add_argument("--algos", nargs="+", default=["emix"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--keep", type=Path, help="a folder to keep the runs in")
    options = parser.parse_args()
    use_threads(options.threads)
    heading("Task", "Method", "Seed", "Steps", "Threads", "Seconds", "`ckpt.pt`", "`best.pt`", "Random play")
    with tempfile.TemporaryDirectory() as scratch:
        for task, algo, seed in itertools.product(options.maps, options.algos, options.seeds):
            measure(task, algo, seed, options, Path(options.keep or scratch, f"{task.partition(':')[0]}-{algo}-{seed}"))
