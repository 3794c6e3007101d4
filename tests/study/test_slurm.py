"""On a real Slurm, which the test starts inside a network of its own."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import QUICK, wait_until

SWEEP = ["sweep", "--map", "3m", "--algo", "vdn", "--seeds", "2", *QUICK, "--steps", "40000", "--episodes", "2"]
SLURM = ["--launcher", "slurm", "--partition", "low", "--time", "30", "--memory", "2", "--out", "my sweep"]


def can_start_slurm():
    tools = all(map(shutil.which, ["slurmctld", "slurmd", "sbatch", "ip", "unshare"]))
    return tools and subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def starts():
    return [json.loads(file.read_text()) for file in sorted(Path("my sweep").rglob("provenance.json"))]


def are_training(attempts):
    tested = [json.loads(file.read_text().splitlines()[-1])["step"] for file in sorted(Path().rglob("metrics.jsonl"))]
    return [len(run) for run in starts()] == attempts and all(
        t > r[-1]["step"] for t, r in zip(tested, starts(), strict=True)
    )


def hurry_requeued_jobs():
    """Slurm holds a requeued job back for two minutes."""
    for job in slurm("squeue", "--noheader", "--array", "--states=PENDING", "--name=emix", "--format=%i").split():
        subprocess.run(["scontrol", "update", f"JobId={job}", "StartTime=now"], capture_output=True)


def inside_the_cluster():
    emix = [sys.executable, "-m", "emix_cli", *SWEEP, *SLURM]
    refusal = subprocess.run([*emix, "--partition", "nowhere"], capture_output=True, text=True)
    assert refusal.returncode == 1 and "invalid partition" in refusal.stderr and refusal.stderr.count("\n") == 1

    with subprocess.Popen(emix) as first:
        assert wait_until(lambda: are_training([1, 1]), 180)
        jobs = slurm("squeue", "--noheader", "--array", "--format=%i %P %l %m").splitlines()
        first.terminate()
    assert [job.partition("_")[2] for job in sorted(jobs)] == ["0 low 30:00 2G", "1 low 30:00 2G"]

    with subprocess.Popen(emix) as second:
        # The warning of a time limit for one job. Then a job of higher priority pre-empts the other.
        slurm("scancel", "--signal=USR2", jobs[0].split()[0])
        assert wait_until(lambda: slurm("squeue", "--noheader", "--states=PENDING"))
        slurm("sbatch", "--cpus-per-task=2", "--mem=1G", "--wrap=true")
        assert wait_until(lambda: hurry_requeued_jobs() or second.poll() is not None, 240)
    assert second.returncode == 0 and len(list(Path("my sweep/slurm").glob("*.sh"))) <= 2


@pytest.mark.skipif(not can_start_slurm(), reason="Slurm is not installed, or this user can't start one")
def test_warned_and_preempted_jobs_save_are_requeued_and_resume(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    cluster = ["unshare", "--net", "bash", Path(__file__).with_name("cluster.sh")]
    subprocess.run([*cluster, sys.executable, __file__], check=True, timeout=600)
    for first, second in starts():
        assert first["step"] == 0 < second["step"] < 40000
    ids = sorted(file.read_text() for file in Path("my sweep").rglob("slurm_job.txt"))
    assert len(list(Path("my sweep").rglob("summary.json"))) == len(starts()) == 2
    assert ids == [ids[0][:-1] + index for index in "01"] and len(list(Path("my sweep/slurm").glob("*.out"))) == 2


def test_without_slurm(refused, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "sbatch or squeue is not on the PATH" in refused(*SWEEP, *SLURM)


if __name__ == "__main__":
    inside_the_cluster()
