"""Runs that are killed at random moments, and run folders with each file damaged in turn. Any fault is an error.

python -m benchmarks.mishaps [kills] [damage]
"""

import argparse
import itertools
import random
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.printing import heading, row
from tests import mishaps

STEPS = 12_000


def kills(scratch, chance, options):
    mishaps.emix("train", *mishaps.SETTINGS, "--steps", STEPS, "--out", scratch / "whole")
    heading("Command", "Kills", "Runs, each equal to an undisturbed one")
    for name, kill, share in ("train", mishaps.killed_train, 0.7), ("sweep", mishaps.killed_sweep, 0.3):
        done, wanted = [], round(share * options.kills)
        while sum(done) < wanted:
            count, folder = kill(scratch / f"{name}{len(done)}", STEPS, chance, 1, wanted - sum(done))
            assert mishaps.essence(folder) == mishaps.essence(scratch / "whole")
            done.append(count)
        row(name, sum(done), len(done))


def damage(scratch, chance, options):
    stopped, whole = scratch / "stopped", scratch / "finished"
    mishaps.stopped_run(stopped)
    mishaps.emix("train", *mishaps.SETTINGS, "--steps", 1000, "--out", whole)
    harms = ["deleted", *["truncated", "one bit"] * options.repeats]
    heading("Command", "Right result", "Went on, and said what was lost", "Refused")
    cases = itertools.product(mishaps.files_of(stopped), harms)
    counts = Counter(mishaps.resume_after_harm(stopped, whole, name, how, chance) for name, how in cases)
    row("train --resume", counts["exact"], counts["said"], counts["refused"])
    mishaps.emix("report", whole, "--episodes", 4)
    for name in "evaluate", "report":
        command, counts = [lambda folder, name=name: [name, folder, "--episodes", 4]], Counter()
        for file, how in itertools.product(mishaps.files_of(whole), harms):
            counts.update(mishaps.read_after_harm(whole, file, how, chance, command))
        row(name, counts["exact"], 0, counts["refused"])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kills, damage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=5, help="of each truncation and changed bit")
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](Path(folder), random.Random(0), arguments)
