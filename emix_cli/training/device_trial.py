"""Timing a run's updates on each device, on made-up episodes. It has a process of its own, which a GPU may crash."""

import json
import math
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np
import torch

from emix_cli.envs.shapes import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from emix_cli.experience.global_streams import seeded
from emix_cli.experience.store import ReplayStore
from emix_cli.experience.window_batch import WindowBatch
from emix_cli.experience.windows import FACTS, WindowStore
from emix_cli.kernels.calling import flushing_denormals
from emix_cli.play.choosing import Way
from emix_cli.spec.run_spec import RunSpec
from emix_cli.training.hardware import keep_freed_memory, use_threads
from emix_cli.training.offline import as_if_played
from emix_cli.training.updater import Updater

# A battle usually lasts about a third of its limit.
SHARE_OF_THE_LIMIT, MOST_STEPS = 1 / 3, 100
# A graph is captured in the first update and checked in the second, so the third is its first replay.
COMPARED_UPDATES, TOLERANCE = 3, 0.01
SECONDS, LEAST_TIMED_UPDATES = 0.5, 3


class Timing(NamedTuple):
    seconds: float  # of an update, and infinite if the device can't be used
    fault: str | None = None


def _made_up_episode(shapes: Shapes, random: np.random.Generator) -> Episode:
    steps = min(math.ceil(shapes.episode_limit * SHARE_OF_THE_LIMIT), MOST_STEPS)
    seats = steps + 1, shapes.n_agents
    obs, state = random.random((*seats, shapes.obs_size), np.float32), random.random((steps + 1, shapes.state_size))
    avail, actions = np.ones((*seats, shapes.n_actions), np.bool_), random.integers(shapes.n_actions, size=seats)
    alive = np.ones(seats, np.bool_)
    episode = Episode.from_moments(obs, avail, alive, state.astype(np.float32), actions, random.random(steps), True)
    return episode._replace(accounts={"own_reward": random.random((steps, shapes.n_agents), np.float32)})


def _batches_of_episodes(updater: Updater, shapes: Shapes, random: np.random.Generator) -> Callable[[], Batch]:
    size = updater.spec.learner.batch_episodes
    store = ReplayStore(size * (MOST_STEPS + 1), device=updater.device)
    for _ in range(size):
        with torch.no_grad():
            store.add(as_if_played(_made_up_episode(shapes, random), updater.method, updater.device, random))
        updater.method.note_episode(0, None, store.episodes[-1].steps)
    return partial(updater.pick_batch, store.episodes, 0, random)


def _batches_of_windows(updater: Updater, shapes: Shapes, random: np.random.Generator) -> Callable[[], Batch]:
    method, settings = updater.method, updater.spec.learner
    sizes = settings.batch_episodes, settings.window_steps or 0, 1, method.agent.memory_size
    store = WindowStore(shapes, *sizes, (method.compiled_way() or Way()).record, updater.device)
    rows = random.random(store.rows.shape, np.float32)
    # All agents live, and no episode starts or ends.
    rows[..., 1 - FACTS :] = 0
    store.rows.copy_(torch.from_numpy(rows))
    store.recorded.fill_(-math.log(shapes.n_actions))
    return partial(WindowBatch, store, store.numbers(1), method.replay(settings).skip_dead_agents)


def _first_losses_and_seconds(spec: RunSpec, shapes: Shapes, device: torch.device) -> tuple[list[float], float]:
    updater, seconds = Updater(spec, shapes, device), list[float]()
    with seeded(0), updater.on_its_device(), flushing_denormals():
        updater.method.set_learning(False)
        batches = _batches_of_windows if spec.learner.window_steps else _batches_of_episodes
        next_batch = batches(updater, shapes, np.random.default_rng(0))
        updater.method.set_learning(True)
        while len(timed := seconds[COMPARED_UPDATES:]) < LEAST_TIMED_UPDATES or sum(timed) < SECONDS:
            started = time.perf_counter()
            # Reading the figures waits for the device.
            updater.read([updater.update(next_batch(), 0)], 0)
            seconds.append(time.perf_counter() - started)
            if len(seconds) == COMPARED_UPDATES:
                losses = [figure for name in updater.recent if "loss" in name for figure in updater.recent[name]]
    return losses, median(timed)


def time_devices(spec: RunSpec, shapes: Shapes, gpu: str) -> tuple[Timing, Timing]:
    """Of the CPU, and of the GPU."""
    true_losses, on_the_cpu = _first_losses_and_seconds(spec, shapes, torch.device("cpu"))
    losses, on_the_gpu = _first_losses_and_seconds(spec, shapes, torch.device(gpu))
    agrees = np.allclose(losses, true_losses, TOLERANCE, TOLERANCE * np.abs(true_losses).max(initial=0))
    return Timing(on_the_cpu), Timing(on_the_gpu) if agrees else Timing(math.inf, "its losses differ from the CPU's")


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    sys.path[:] = asked["path"]
    run = RunSpec.from_flat(asked["spec"], trusted=True)
    use_threads(asked["threads"], is_wide=bool(run.learner.window_steps))
    keep_freed_memory()
    timings = time_devices(run, Shapes(**asked["sizes"], layout=run.training_task.layout), asked["gpu"])
    sys.stdout.write(f"\n{json.dumps(timings)}")
