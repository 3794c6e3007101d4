"""The training speed of the general agent, and the cost of a set of battles. The runs take turns, on one thread.

python -m benchmarks.battles
"""

import time
from contextlib import nullcontext

import emix_cli
from benchmarks.printing import heading, row
from emix_cli.experience.devices import CPU
from emix_cli.training.hardware import keep_freed_memory, use_threads
from emix_cli.training.run import Run

TURNS, SET = 6, ["3m", "8m", "27m_vs_30m"]


def costs(cases):
    """Seconds and steps of each case, which is some settings and the rounds in a turn."""
    # Exploring at random keeps the episodes alike in every run.
    specs = [emix_cli.make_spec(epsilon_end=1, **settings) for settings, _ in cases]
    stages = [Run(spec, lambda part: part.training_task.open(part.envs), lambda *_: CPU).trainer for spec in specs]
    totals = [[0.0, 0] for _ in cases]
    for turn in range(-2, TURNS):
        for stage, (_, rounds), total in zip(stages, cases, totals, strict=True):
            first_step, started = stage.step, time.process_time()
            for _ in range(rounds):
                stage.advance(nullcontext)
            if turn >= 0:
                total[:] = total[0] + time.process_time() - started, total[1] + stage.step - first_step
    return totals


if __name__ == "__main__":
    keep_freed_memory()
    use_threads(1)
    heading("Map", "The general agent's speed, as a share of the set agent's")
    for name in "3m", "2s3z", "MMM2", "protoss_5_vs_5":
        usual, general = (n / s for s, n in costs([({"map": name, "agent": a}, 3) for a in ("set", "general")]))
        row(name, f"{general / usual:.2f}")
    heading("Set", "At own sizes, over the sum of its parts", "Filled up, over that sum")
    sets = [({"map": "+".join(SET), "own_sizes": own}, len(SET)) for own in (True, False)]
    own, padded, *parts = (s for s, _ in costs([*sets, *(({"map": name, "agent": "set"}, 1) for name in SET)]))
    row("+".join(SET), f"{own / sum(parts):.2f}", f"{padded / sum(parts):.2f}")
