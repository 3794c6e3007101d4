"""Running a sweep as a Slurm job array, through submitit."""

import getpass
import importlib.util
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.base.files import write_atomically
from emix_cli.sweep.job import Job, thread_limits
from emix_cli.sweep.runs import Run, Status
from emix_cli.training.stopping import Stopped

MOST_REQUEUES_FOR_TIME = 100
LONGEST_PAUSE = 30.0
# After SIGTERM a job waits to be killed. One that exits by itself may count as finished, and not be requeued.
SECONDS_TO_AWAIT_THE_KILL = 300


@dataclass(frozen=True)
class Resources:
    """Of each job."""

    partition: str | None = None
    minutes: int = 240
    memory_gb: int = 8
    gpus: int = 0


@dataclass(frozen=True)
class RequeuedJob:
    job: Job

    def __call__(self) -> None:
        """Slurm warns of a time limit with SIGUSR2, on which submitit requeues at once. The run must save first."""
        warnings = []

        def stop(*_: object) -> None:
            warnings.append(True)
            signal.raise_signal(signal.SIGTERM)

        requeue = signal.signal(signal.SIGUSR2, stop)
        try:
            if self.job.run():
                return
        except Stopped:
            signal.signal(signal.SIGUSR2, requeue)
            if warnings:
                signal.raise_signal(signal.SIGUSR2)
            time.sleep(SECONDS_TO_AWAIT_THE_KILL)
        # Slurm takes a job that returns for one that has succeeded.
        raise EmixError(f"the run in {self.job.path} didn't finish; the lines above say why")

    def checkpoint(self) -> Any:
        """The run folder holds the state, so the next attempt is the same call."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def _queue() -> dict[str, str] | None:
    """The state of each of the user's jobs; None while the controller doesn't answer."""
    command = [
        "squeue",
        "--noheader",
        "--array",
        "--all",
        "--name=emix",
        "--format=%i %T",
        f"--user={getpass.getuser()}",
    ]
    listing = subprocess.run(command, capture_output=True, text=True)
    return None if listing.returncode else dict(line.split() for line in listing.stdout.splitlines())


class SlurmLauncher:
    def __init__(self, out: Path, resources: Resources, jobs: int | None, episodes: int | None) -> None:
        self.logs, self.resources, self.jobs, self.episodes = out.resolve() / "slurm", resources, jobs, episodes
        self.ids: dict[str, str] = {}  # by the run's name
        self.pause = 0.5

    def check(self, runs: list[Run]) -> None:
        """Memory, GPUs and the game are on the nodes, so the jobs check those."""
        if not importlib.util.find_spec("submitit"):
            raise UsageError("--launcher slurm needs the slurm extra: pip install submitit")
        if not (shutil.which("sbatch") and shutil.which("squeue")):
            raise UsageError("--launcher slurm needs Slurm, and sbatch or squeue is not on the PATH")
        if "%" in str(self.logs) or not str(self.logs).isprintable():
            raise UsageError(f"Slurm can't write logs to {self.logs}: the path has a % or a control character")
        if not self.resources.gpus and any(run.spec.device.startswith("cuda") for run in runs):
            raise UsageError("a cuda device needs --gpus 1")

    def _submit(self, runs: list[Run]) -> None:
        import submitit

        threads = max(run.spec.threads or 1 for run in runs)
        executor = submitit.SlurmExecutor(self.logs, max_num_timeout=MOST_REQUEUES_FOR_TIME)
        executor.update_parameters(
            job_name="emix",
            partition=self.resources.partition,
            time=self.resources.minutes,
            mem=f"{self.resources.memory_gb}G",
            gres=f"gpu:{self.resources.gpus}" if self.resources.gpus else None,
            cpus_per_task=threads,
            array_parallelism=self.jobs or len(runs),
            stderr_to_stdout=True,
            # Since Slurm 22.05, srun doesn't inherit this from sbatch.
            srun_args=[f"--cpus-per-task={threads}"],
            setup=[f"export {name}={value}" for name, value in thread_limits(threads).items()],
            additional_parameters={"requeue": True},
        )
        calls = [RequeuedJob(run.job(self.episodes, threads=run.spec.threads or threads)) for run in runs]
        try:
            submitted = executor.submit_array(calls)
        except submitit.core.utils.FailedJobError as error:
            raise EmixError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from None
        for run, job in zip(runs, submitted, strict=True):
            self.ids[run.name] = job.job_id
            write_atomically(run.folder.slurm_job, job.job_id.encode())

    def _adopt_or_submit(self, runs: list[Run]) -> None:
        """Jobs of an earlier call may still be in the queue."""
        if (queue := _queue()) is None:
            raise EmixError("Slurm's controller doesn't answer; try squeue")
        earlier = {run.name: run.folder.slurm_job.read_text().strip() for run in runs if run.folder.slurm_job.exists()}
        self.ids = {name: job_id for name, job_id in earlier.items() if job_id in queue}
        if new := [run for run in runs if run.name not in self.ids]:
            self._submit(new)

    def advance(self, runs: list[Run]) -> float:
        if not self.ids:
            self._adopt_or_submit(runs)
        if (queue := _queue()) is not None:
            for run in runs:
                if (job_id := self.ids[run.name]) in queue:
                    run.status = Status.WAITING if queue[job_id] == "PENDING" else Status.RUNNING
                else:
                    run.note_end(f"Slurm job {job_id} ended early; see its log in {self.logs}")
        self.pause = min(1.05 * self.pause, LONGEST_PAUSE)
        return self.pause

    def close(self) -> None:
        """The jobs go on without us."""
