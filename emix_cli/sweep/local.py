"""Running a sweep on this machine, with its cores and GPUs divided between the jobs."""

import json
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import torch

from emix_cli.base.status import note
from emix_cli.envs.shapes import Shapes
from emix_cli.evaluation.company import company_for
from emix_cli.evaluation.opponents import seat_checkpoint
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.sweep.job import thread_limits
from emix_cli.sweep.runs import Run, Status
from emix_cli.training.device_choice import Choice, choose, earlier_device
from emix_cli.training.gpus import usable_gpus
from emix_cli.training.hardware import MOST_DEFAULT_THREADS, pick_device, usable_cores
from emix_cli.training.loop import refuse_unfit_start
from emix_cli.training.memory import refuse_what_cannot_fit, runs_that_fit, runs_that_fit_on

PAUSE, JOB_MODULE = 0.25, "emix_cli.sweep.job"


def _release(job: "subprocess.Popen[bytes]") -> None:
    """A job stops when its input closes."""
    if job.stdin:
        job.stdin.close()


def _kind_of(run: Run) -> tuple[str, str]:
    return run.name.partition("/")[0], run.spec.algo


def _named_gpus(device: str) -> list[int]:
    return usable_gpus() if device == "cuda" else [int(device[5:])] if device.startswith("cuda:") else []


class LocalLauncher:
    def __init__(self, jobs: int | None, episodes: int | None) -> None:
        self.jobs, self.episodes = jobs, episodes
        self.threads = 1
        self._shapes: dict[tuple[str, str], Shapes] = {}
        self._choices: dict[str, Choice] = {}  # by the folder that a run shares with its other seeds
        self.slots: list[tuple[Run, subprocess.Popen[bytes]] | None] = []

    def check(self, runs: list[Run]) -> None:
        """By default there is a job for each core, as far as memory allows."""
        shapes, most = self._shapes, usable_cores() // max(run.spec.threads or 1 for run in runs)
        for name in {run.spec.device for run in runs}:
            pick_device(name)
        for spec, task in ((run.spec, _kind_of(run)) for run in runs):
            if task not in shapes:
                with closing(spec.training_task.open(1)) as env:
                    shapes[task] = env.shapes
            if not (at_once := runs_that_fit(spec, shapes[task])):
                refuse_what_cannot_fit(spec, shapes[task])
            most = min(most, at_once)
            if gpus := _named_gpus(spec.device):
                most = min(most, len(gpus) * min(runs_that_fit_on(gpu, spec, shapes[task]) for gpu in gpus))
            if spec.opponent or spec.teammates or spec.attack:
                with closing(spec.task.open(1)) as env:
                    seat_checkpoint(env, spec.task, spec)
                    company_for(spec.task, env, spec)
            if spec.init:
                refuse_unfit_start(load_checkpoint(Path(spec.init)), spec, shapes[task])
        self.slots = [None] * min(self.jobs or max(most, 1), len(runs))
        self.threads = min(max(usable_cores() // len(self.slots), 1), MOST_DEFAULT_THREADS)

    def _automatic_devices(self, run: Run, threads: int) -> list[str]:
        """A GPU that is n times as fast takes n jobs, which are then no slower than on a core, even if they queue."""
        slots = range(len(self.slots))
        if not torch.cuda.device_count():
            return [run.spec.device for _ in slots]
        if device := earlier_device(run.folder):
            return [str(device) for _ in slots]
        shapes, cell = self._shapes[_kind_of(run)], run.name.rpartition("/")[0]
        gpus, speed_up, reason = self._choices[cell] = self._choices.get(cell) or choose(run.spec, shapes, threads)
        each = min(int(speed_up), *(runs_that_fit_on(gpu, run.spec, shapes) for gpu in gpus)) if gpus else 0
        if reason:
            note(f"for {cell}, each GPU takes at most {each} jobs and the cores take the rest, since {reason}.")
        return [f"cuda:{gpus[slot % len(gpus)]}" if slot < each * len(gpus) else "cpu" for slot in slots]

    def shares_of(self, run: Run) -> tuple[int, list[str]]:
        """Its threads, and the device that it would get in each slot. Slots take the GPUs in turn."""
        threads = run.spec.threads or self.threads
        if run.spec.device == "auto":
            return threads, self._automatic_devices(run, threads)
        names = [f"cuda:{gpu}" for gpu in _named_gpus(run.spec.device)] or [run.spec.device]
        return threads, [names[slot % len(names)] for slot in range(len(self.slots))]

    def _start(self, slot: int, run: Run) -> subprocess.Popen[bytes]:
        threads, devices = self.shares_of(run)
        device, sharers = devices[slot], devices.count(devices[slot])
        job = json.dumps(
            asdict(replace(run.job(self.episodes, threads=threads, device=device), jobs_on_its_gpu=sharers))
        )
        with run.folder.log.open("ab") as log:
            # -P keeps the working folder off the import path, as it is for the `emix` command.
            command = [sys.executable, "-P", "-m", JOB_MODULE, job]
            variables = os.environ | thread_limits(threads)
            return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=variables)

    def advance(self, runs: list[Run]) -> float:
        for slot, taken in enumerate(self.slots):
            if taken and (status := taken[1].poll()) is not None:
                taken[0].note_end(f"its process ended with status {status}; see {taken[0].folder.log}")
                _release(taken[1])
                self.slots[slot] = None
            if not self.slots[slot] and (run := next((run for run in runs if run.status == Status.WAITING), None)):
                self.slots[slot], run.status = (run, self._start(slot, run)), Status.RUNNING
        return PAUSE

    def close(self) -> None:
        """Jobs save before they end."""
        processes = [process for _, process in filter(None, self.slots)]
        for process in processes:
            _release(process)
        for process in processes:
            process.wait()
