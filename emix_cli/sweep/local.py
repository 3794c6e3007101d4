"""Running a sweep on this machine, with its cores and GPUs divided between the jobs."""

import json
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import torch

from emix_cli.envs.shapes import Shapes
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.sweep.job import thread_limits
from emix_cli.sweep.runs import Run, Status
from emix_cli.training.hardware import MOST_DEFAULT_THREADS, pick_device, usable_cores
from emix_cli.training.loop import refuse_unfit_start
from emix_cli.training.memory import refuse_what_cannot_fit, runs_that_fit

PAUSE = 0.25


class LocalLauncher:
    def __init__(self, jobs: int | None, episodes: int | None) -> None:
        self.jobs, self.episodes = jobs, episodes
        self.threads = 1
        self.slots: list[tuple[Run, subprocess.Popen[bytes]] | None] = []

    def check(self, runs: list[Run]) -> None:
        """By default there is a job for each core, as far as memory allows."""
        shapes: dict[str, Shapes] = {}
        most = usable_cores() // max(run.spec.threads or 1 for run in runs)
        for spec, task in ((run.spec, run.name.partition("/")[0]) for run in runs):
            pick_device(spec.device)
            if task not in shapes:
                with closing(spec.task.open(1)) as env:
                    shapes[task] = env.shapes
            if not (at_once := runs_that_fit(spec, shapes[task])):
                refuse_what_cannot_fit(spec, shapes[task])
            most = min(most, at_once)
            if spec.init:
                refuse_unfit_start(load_checkpoint(Path(spec.init)), spec, shapes[task])
        self.slots = [None] * min(self.jobs or max(most, 1), len(runs))
        self.threads = min(max(usable_cores() // len(self.slots), 1), MOST_DEFAULT_THREADS)

    def share_of(self, slot: int, run: Run) -> tuple[int, str]:
        """Threads and a device. Slots take the GPUs in turn."""
        n_gpus = torch.cuda.device_count()
        takes_turns = n_gpus > 0 and run.spec.device in ("auto", "cuda")
        return run.spec.threads or self.threads, f"cuda:{slot % n_gpus}" if takes_turns else run.spec.device

    def _start(self, slot: int, run: Run) -> subprocess.Popen[bytes]:
        threads, device = self.share_of(slot, run)
        job = json.dumps(asdict(run.job(self.episodes, threads=threads, device=device)))
        with run.folder.log.open("ab") as log:
            # -P keeps the working folder off the import path, as it is for the `emix` command.
            command = [sys.executable, "-P", "-m", "emix_cli.sweep.job", job]
            variables = os.environ | thread_limits(threads)
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=variables)

    def advance(self, runs: list[Run]) -> float:
        for slot, taken in enumerate(self.slots):
            if taken and (status := taken[1].poll()) is not None:
                taken[0].note_end(f"its process ended with status {status}; see {taken[0].folder.log}")
                self.slots[slot] = None
            if not self.slots[slot] and (run := next((run for run in runs if run.status == Status.WAITING), None)):
                self.slots[slot], run.status = (run, self._start(slot, run)), Status.RUNNING
        return PAUSE

    def close(self) -> None:
        """Jobs save before they end."""
        processes = [process for _, process in filter(None, self.slots)]
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait()
