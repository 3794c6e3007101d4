"""The speed of training with teammates or under attack, as a share of plain training's. The runs take turns.

python -m benchmarks.company
"""

import tempfile
import time
from pathlib import Path

import emix_cli
from benchmarks.printing import heading, row
from emix_cli.experience.devices import CPU
from emix_cli.training.hardware import keep_freed_memory, use_threads
from emix_cli.training.trainer import Trainer

MAP, WARM_ROUNDS, TURNS, ROUNDS_IN_A_TURN = "2s3z", 2, 4, 4


def shares(cases):
    # Exploring at random keeps the episodes alike in every run.
    specs = [emix_cli.make_spec(map=MAP, epsilon_end=1, **case) for case in ({}, *cases)]
    trainers = [Trainer(spec, spec.task.open(spec.envs), CPU) for spec in specs]
    totals = [[0, 0.0] for _ in trainers]
    for turn in range(1 + TURNS):
        for trainer, total in zip(trainers, totals, strict=True):
            first_step, started = trainer.step, time.perf_counter()
            for _ in range(ROUNDS_IN_A_TURN if turn else WARM_ROUNDS):
                trainer.play_and_learn()
            if turn:
                total[:] = total[0] + trainer.step - first_step, total[1] + time.perf_counter() - started
    plain, *others = (steps / seconds for steps, seconds in totals)
    return [rate / plain for rate in others]


if __name__ == "__main__":
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        partner = emix_cli.train(emix_cli.make_spec(map=MAP, steps=4000, test_episodes=1), Path(scratch, "run"))
        cases = {name: {"teammates": name} for name in ("idle", "nearest+focus+spread")}
        cases |= {"a checkpoint": {"teammates": str(partner)}}
        cases |= {f"the attack {name}": {"attack": name} for name in ("random", "worst")}
        heading("Threads", *cases)
        for threads in 1, 2:
            row(use_threads(threads), *(f"{share:.2f}" for share in shares(cases.values())))
