"""On a real Slurm, which the test starts inside a network of its own."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from emix_cli.base.errors import EmixError
from emix_cli.sweep.job import Job
from emix_cli.sweep.slurm import RequeuedJob
from emix_cli.training.stopping import Stopped
from tests.support import QUICK, wait_until

SWEEP = ["sweep", "--env", "gated:Gated", "--algo", "gated:Mine", "--seeds", "2", *QUICK, "--set", "worker_timeout=600"]
SLURM = ["--launcher", "slurm", "--partition", "low", "--time", "30", "--memory", "2", "--out", "my sweep"]
# Holds a job's first attempt in the middle of its run.
GATED = """
import os, pathlib, time
from tests.envs.zoo.toy import Toy

def __getattr__(name):
    # A method of the user's own, made on demand so that the environment's workers import no torch.
    if name != "Mine":
        raise AttributeError(name)
    import emix_cli
    return type("Mine", (emix_cli.Vdn,), {})

class Gated(Toy):
    episodes = 0

    def reset(self, seed=None, options=None):
        self.episodes += 1
        if self.episodes == 4 and not os.environ.get("SLURM_RESTART_COUNT"):
            # A stop while a user's method acts saves the latest mark, and marks are a moment apart.
            time.sleep(1.5)
        if self.episodes == 6 and not os.environ.get("SLURM_RESTART_COUNT"):
            pathlib.Path(os.environ["SLURM_ARRAY_TASK_ID"] + ".held").touch()
            time.sleep(600)
        return super().reset(seed, options)
"""


def can_start_slurm():
    tools = all(map(shutil.which, ["slurmctld", "slurmd", "sbatch", "ip", "unshare"]))
    return tools and subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def waiting_jobs():
    return slurm("squeue", "--noheader", "--array", "--states=PENDING", "--name=emix", "--format=%i").split()


def hurry_requeued_jobs():
    """Slurm holds a requeued job back for two minutes."""
    for job in waiting_jobs():
        subprocess.run(["scontrol", "update", f"JobId={job}", "StartTime=now"], capture_output=True)


def inside_the_cluster():
    emix = [sys.executable, "-m", "emix_cli", *SWEEP, *SLURM]
    refusal = subprocess.run([*emix, "--partition", "nowhere"], capture_output=True, text=True)
    assert refusal.returncode == 1 and "invalid partition" in refusal.stderr.splitlines()[-1]

    with subprocess.Popen(emix) as first:
        assert wait_until(lambda: len(list(Path().glob("*.held"))) == 2 or first.poll() is not None, 240)
        first.terminate()
    jobs = sorted(slurm("squeue", "--noheader", "--array", "--format=%i %P %l %m").splitlines())
    assert [job.partition("_")[2] for job in jobs] == ["0 low 30:00 2G", "1 low 30:00 2G"]

    with subprocess.Popen(emix) as second:
        # The warning of a time limit for one job. Then a job of higher priority pre-empts the other.
        slurm("scancel", "--signal=USR2", jobs[0].split()[0])
        assert wait_until(waiting_jobs)
        slurm("sbatch", "--cpus-per-task=2", "--mem=1G", "--wrap=true")
        assert wait_until(lambda: hurry_requeued_jobs() or second.poll() is not None, 240)
    assert second.returncode == 0


@pytest.mark.skipif(not can_start_slurm(), reason="Slurm is not installed, or this user can't start one")
@pytest.mark.slow
def test_warned_and_preempted_jobs_save_are_requeued_and_resume(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    Path("gated.py").write_text(GATED)
    cluster = ["unshare", "--net", "bash", Path(__file__).with_name("cluster.sh")]
    subprocess.run([*cluster, sys.executable, __file__], check=True, timeout=600)
    summaries = list(Path("my sweep").rglob("summary.json"))
    # One log each: the second sweep took over the jobs of the first, and submitted none.
    assert len(summaries) == len(list(Path("my sweep/slurm").glob("*.out"))) == 2
    for summary in summaries:
        first, second = json.loads(summary.with_name("provenance.json").read_text())
        assert first["step"] == 0 < second["step"] < 400


@pytest.mark.skipif(not hasattr(signal, "SIGUSR2"), reason="Slurm's signals")
def test_only_a_finished_job_returns_to_slurm(monkeypatch):
    monkeypatch.setattr("signal.signal", mock.Mock())
    monkeypatch.setattr("emix_cli.sweep.slurm.SECONDS_TO_AWAIT_THE_KILL", 0)
    assert RequeuedJob(mock.Mock(run=lambda: True))() is None
    for job in Job(".", {}, 1), mock.Mock(run=mock.Mock(side_effect=Stopped(signal.SIGTERM))):
        with pytest.raises(EmixError, match="didn't finish"):
            RequeuedJob(job)()
    assert "no run to resume" in Path("failure.txt").read_text()


def test_without_slurm(refused, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "sbatch or squeue is not on the PATH" in refused("sweep", "--map", "3m", *SLURM)


if __name__ == "__main__":
    inside_the_cluster()
