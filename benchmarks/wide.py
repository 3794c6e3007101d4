"""Wide training: the time of each phase, and how stepping the battles grows with the cores.

python -m benchmarks.wide [phases] [stepping] [joined] [--device DEVICE]
"""

import argparse
import time
from contextlib import nullcontext
from statistics import median

import torch

import emix_cli
from benchmarks.printing import heading, row
from emix_cli.experience.devices import CPU
from emix_cli.kernels.calling import flushing_denormals
from emix_cli.play import streams
from emix_cli.play.choosing import Way
from emix_cli.training.hardware import keep_freed_memory, use_threads
from emix_cli.training.trainer import Trainer
from emix_cli.training.wide import WideTrainer

MAP, PHASES = "protoss_5_vs_5", ("playing", "acting", "learning")
WARM_ROUNDS, SECONDS, TURNS = 3, 6, 9
ALL_FEATURES = {f"obs_{name}": True for name in ("last_action", "pathing_grid", "timestep_number")}


def wide_trainer(device, **settings):
    spec = emix_cli.make_spec(map=MAP, preset="wide", steps=10**9, **settings)
    return WideTrainer(spec, spec.task.open(spec.envs), device)


def phases(device):
    """On a GPU, acting includes the wait for any update that is queued before it."""
    threads = use_threads(None, is_wide=True)
    heading(f"Method, on {threads} threads", "Steps/s", "Stepping, %", "Acting, %", "Learning, %", "Graphs")
    for algo in "pqn", "emix", "qmix", "vdn", "mappo", "ippo":
        trainer = wide_trainer(device, algo=algo)
        for _ in range(WARM_ROUNDS):
            trainer.advance(nullcontext)
        trainer.stopwatch.seconds.clear()
        first_step, started = trainer.step, time.perf_counter()
        while (seconds := time.perf_counter() - started) < SECONDS:
            trainer.advance(nullcontext)
        shares, graphs = trainer.stopwatch.shares(), trainer.updater.graphs
        verdict = (graphs.failure or "replayed") if graphs else "none"
        row(algo, f"{(trainer.step - first_step) / seconds:,.0f}", *(f"{100 * shares[p]:.0f}" for p in PHASES), verdict)


def stepping(_):
    """Of 1,024 battles under random play. The numbers of threads take turns."""
    trainer, kernel, in_kernel = wide_trainer(CPU), streams._step, []
    most = use_threads(None, is_wide=True)

    def timed_kernel(*arguments):
        started = time.perf_counter()
        kernel(*arguments)
        in_kernel.append(time.perf_counter() - started)

    def one_round(threads):
        use_threads(threads, is_wide=True)
        trainer.stopwatch.seconds.clear()
        in_kernel.clear()
        with flushing_denormals():
            list(trainer.play.round(Way(1.0), trainer.stopwatch))
        return trainer.stopwatch.seconds["playing"], sum(in_kernel)

    streams._step, counts = timed_kernel, sorted({1, 2, most})
    for _ in range(WARM_ROUNDS):
        one_round(most)
    turns = [[one_round(threads) for threads in counts] for _ in range(TURNS)]
    streams._step = kernel
    heading("Threads", "Moments/s", "Speed-up", "Python adds, %")
    for number, threads in enumerate(counts):
        seconds = median(turn[number][0] for turn in turns)
        speed_up = median(turn[0][0] / turn[number][0] for turn in turns)
        python = median(turn[number][0] / turn[number][1] - 1 for turn in turns)
        moments = trainer.env.size * trainer.spec.learner.window_steps
        row(threads, f"{moments / seconds:,.0f}", f"{speed_up:.2f}", f"{100 * python:.1f}")


def joined(_):
    """Compiled play of several battles and of optional features, beside a plain battle's. They take turns."""
    use_threads(1)
    plain_gru, plain_set = {"map": "8m", "agent": "gru"}, {"map": "8m", "agent": "set"}
    heading("Task", "Playing, against plain 8m", "Whole training, against plain 8m")
    for name, plain, changes in [
        ("3m+8m", plain_set, {"map": "3m+8m"}),
        ("8m with every optional feature", plain_gru, {"env_args": ALL_FEATURES}),
    ]:
        specs = [emix_cli.make_spec(**settings, epsilon_end=1) for settings in (plain, plain | changes)]
        trainers, ratios = [Trainer(spec, spec.task.open(spec.envs), CPU) for spec in specs], []
        for _ in range(8 * TURNS):
            rates = []
            for trainer in trainers:
                first_step = trainer.step
                trainer.stopwatch.seconds.clear()
                trainer.play_and_learn()
                steps, seconds = trainer.step - first_step, trainer.stopwatch.seconds
                rates.append((steps / seconds["playing"], steps / sum(seconds.values())))
            ratios.append([ours / theirs for theirs, ours in zip(*rates, strict=True)])
        row(name, *(f"{median(column):.2f}" for column in zip(*ratios, strict=True)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (phases, stepping, joined)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--device", type=torch.device, default=CPU)
    options = parser.parse_args()
    keep_freed_memory()
    for name in options.parts:
        parts[name](options.device)
