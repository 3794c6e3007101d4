"""What each hand-written kernel earns in whole training, on two threads. Run it on an idle machine.

python -m benchmarks.kernels [NAME ...]

Two equal runs take turns, and one of them does without the kernel.
"""

import sys
from contextlib import nullcontext
from statistics import median
from unittest import mock

from benchmarks.printing import heading, row
from benchmarks.speed import seconds_per_step, trainer_of
from emix_cli.networks import operations
from emix_cli.play import rounds
from emix_cli.training.hardware import keep_freed_memory, use_threads

ROUNDS = 30
EMIX = {"map": "8m_vs_9m", "agent": "gru", "epsilon_end": 1}


def in_plain_torch(*functions):
    """These functions are told that no kernel takes their tensors."""
    takes = operations.kernels_take

    def takes_unless_asked_by_them(tensor):
        return takes(tensor) and sys._getframe(1).f_code.co_name not in functions

    return mock.patch.object(operations, "kernels_take", takes_unless_asked_by_them)


KERNELS = {
    "gru agent": (EMIX, in_plain_torch("_weights_for", "run_packed")),
    "set agent": (EMIX | {"agent": "set"}, in_plain_torch("_weights_for")),
    "play": (EMIX, mock.patch.object(rounds, "why_not_compiled", lambda *_: "it is being measured")),
    "mixer": (EMIX, in_plain_torch("mix_monotonically")),
    "two layers": ({"map": "2s3z", "algo": "mappo"}, in_plain_torch("run_in_turn")),
    "muon": (
        EMIX | {"map": "5m_vs_6m"},
        mock.patch.object(operations, "fused_orthogonalise", lambda m: [*map(operations._plain_orthogonalise, m)]),
    ),
}


def one_turn(trainer, context):
    with context:
        return seconds_per_step(trainer, 1)


if __name__ == "__main__":
    use_threads(2)
    keep_freed_memory()
    heading("Kernel", "Method", "Map", "Time without it, over the time with it")
    for name in sys.argv[1:] or KERNELS:
        settings, switched_off = KERNELS[name]
        sides = (trainer_of(**settings), switched_off), (trainer_of(**settings), nullcontext())
        turns = [[one_turn(*side) for side in sides] for _ in range(ROUNDS + 2)][2:]
        row(
            name,
            settings.get("algo", "emix"),
            settings["map"],
            f"{median(without / with_it for without, with_it in turns):.2f}",
        )
