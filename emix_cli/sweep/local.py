"""Running a sweep on this machine, with its cores and GPUs divided between the jobs."""

import json
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

from emix_cli.envs.shapes import Shapes
from emix_cli.evaluation.opponents import seat_checkpoint
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.sweep.job import thread_limits
from emix_cli.sweep.runs import Run, Status
from emix_cli.training.gpus import usable_gpus
from emix_cli.training.hardware import MOST_DEFAULT_THREADS, device_for, pick_device, usable_cores
from emix_cli.training.loop import refuse_unfit_start
from emix_cli.training.memory import refuse_what_cannot_fit, runs_that_fit, runs_that_fit_on

PAUSE, JOB_MODULE = 0.25, "emix_cli.sweep.job"


def _release(job: "subprocess.Popen[bytes]") -> None:
    """A job stops when its input closes."""
    if job.stdin:
        job.stdin.close()


class LocalLauncher:
    def __init__(self, jobs: int | None, episodes: int | None) -> None:
        self.jobs, self.episodes = jobs, episodes
        self.threads = 1
        self.gpus: list[int] = []
        self.slots: list[tuple[Run, subprocess.Popen[bytes]] | None] = []

    def check(self, runs: list[Run]) -> None:
        """By default there is a job for each core, as far as memory allows."""
        shapes: dict[tuple[str, str], Shapes] = {}
        most = usable_cores() // max(run.spec.threads or 1 for run in runs)
        devices = {name: pick_device(name) for name in {run.spec.device for run in runs}}
        self.gpus = usable_gpus() if any(device.type == "cuda" for device in devices.values()) else []
        for spec, task in ((run.spec, (run.name.partition("/")[0], run.spec.algo)) for run in runs):
            if task not in shapes:
                with closing(spec.training_task.open(1)) as env:
                    shapes[task] = env.shapes
            if not (at_once := runs_that_fit(spec, shapes[task])):
                refuse_what_cannot_fit(spec, shapes[task])
            most = min(most, at_once)
            if gpus := self._gpus_for(spec):
                most = min(most, len(gpus) * min(runs_that_fit_on(gpu, spec, shapes[task]) for gpu in gpus))
            if spec.opponent:
                with closing(spec.task.open(1)) as env:
                    seat_checkpoint(env, spec.task, spec)
            if spec.init:
                refuse_unfit_start(load_checkpoint(Path(spec.init)), spec, shapes[task])
        self.slots = [None] * min(self.jobs or max(most, 1), len(runs))
        self.threads = min(max(usable_cores() // len(self.slots), 1), MOST_DEFAULT_THREADS)

    def _gpus_for(self, spec: RunSpec) -> list[int]:
        if spec.device.startswith("cuda:"):
            return [int(spec.device[5:])]
        return self.gpus if self.gpus and device_for(spec).type == "cuda" else []

    def share_of(self, slot: int, run: Run) -> tuple[int, str]:
        """Threads and a device. Slots take the GPUs in turn."""
        gpus = self._gpus_for(run.spec)
        return run.spec.threads or self.threads, f"cuda:{gpus[slot % len(gpus)]}" if gpus else run.spec.device

    def _start(self, slot: int, run: Run) -> subprocess.Popen[bytes]:
        threads, device = self.share_of(slot, run)
        sharers = sum(self.share_of(other, run)[1] == device for other in range(len(self.slots)))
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
