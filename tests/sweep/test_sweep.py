import json
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from llvmlite.binding import get_host_cpu_name
from rich.console import Console

import emix_cli
from emix_cli.cli.sweep_table import LINES_BESIDE_THE_ROWS, runs_table
from emix_cli.evaluation.summaries import SCORING_SEED
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.summary import stored_summary
from emix_cli.sweep import local
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.runs import Status, survey
from tests.support import QUICK, wait_until

FRAGILE = """
import os, pathlib
from tests.envs.zoo.toy import Toy

def make(breaks):
    if breaks and os.environ.get("NUMBA_NUM_THREADS") and pathlib.Path("broken").exists():
        raise RuntimeError("no luck")
    return Toy()
"""


def folders():
    return [RunFolder(file.parent) for file in sorted(Path("s").rglob("spec.yaml"))]


@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_sweep_scores_its_runs_skips_them_next_time_and_feeds_a_report(emix):
    line = "sweep", "--map", "3m", "--algo", "emix,qmix", *QUICK, "--episodes", 20, "--out", "s"
    first = emix(*line)
    assert first.status == 0 and "2 done" in first.out
    for folder in folders():
        fresh = emix_cli.evaluate(folder.best, 20, SCORING_SEED)
        assert stored_summary(folder).best.mean_return == pytest.approx(fresh.mean_return, rel=1e-4)
        assert stored_summary(folder).processor.endswith(get_host_cpu_name())
    written = {file: file.stat().st_mtime_ns for file in Path("s").rglob("*")}
    assert emix(*line).status == 0 and written == {file: file.stat().st_mtime_ns for file in Path("s").rglob("*")}

    assert emix(*line, "--episodes", 7).status == 0
    assert [stored_summary(folder).last.episodes for folder in folders()] == [7, 7]
    assert "on 9 fresh" in " ".join(emix("report", "s", "--episodes", 9).out.split())
    line = *line, "--episodes", 7

    report = emix("report", "s")
    assert report.status == 0 and "EMIX" in report.out and "built-in simulator" in report.out
    # A summary alone is enough, for a report and for the sweep.
    for file in [file for file in written if file.is_file() and file.name != "summary.json"]:
        file.unlink()
    assert emix("report", "s").out == report.out and emix(*line, "--dry-run").out.count("done") == 2
    summary = next(Path("s").rglob("summary.json"))
    summary.write_text(json.dumps(json.loads(summary.read_text())).replace('"discount": 0.99', '"discount": 0.5'))
    again = emix(*line, "--dry-run")
    assert again.out.count("done") == 1 and "the usual folder holds runs of other code" in again.err


def test_one_run_too_large_for_memory_refuses_the_whole_sweep(refused, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=4e9))
    assert "buffer_gb" in refused("sweep", "--map", "3m,27m_vs_30m", "--preset", "paper", "--out", "s")
    assert not Path("s").exists()


def test_a_failed_run_does_not_stop_the_rest_and_is_tried_again(emix, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    Path("fragile.py").write_text(FRAGILE)
    Path("broken").touch()
    line = "sweep", "--env", "fragile:make", "--set", "env_args.breaks=1,0", *QUICK, "--episodes", 2, "--out", "s"
    result = emix(*line, "--algo", "vdn", "--threads", 1)
    assert result.status == 1 and "1 failed, 1 done" in result.out and "no luck" in result.err
    assert "no luck" in emix("report", "s").err
    Path("broken").unlink()
    assert "2 done" in emix(*line, "--algo", "vdn", "--threads", 1).out and not list(Path("s").rglob("failure.txt"))


def test_a_stopped_sweep_saves_and_resumes(emix):
    line = ["sweep", "--map", "3m", "--algo", "vdn", *QUICK, "--steps", "8000", "--episodes", "2", "--out", "s"]
    line += ["--threads", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "tests.rough_command", *line], stderr=subprocess.PIPE, text=True
    ) as sweep:
        assert wait_until(
            lambda: any(len(f.read_text().splitlines()) > 1 for f in Path("s").rglob("metrics.jsonl")), 180
        )
        sweep.send_signal(signal.SIGTERM)
        assert "Stopped and saved" in sweep.stderr.read()
    [folder] = folders()
    assert sweep.returncode == 128 + signal.SIGTERM and folder.snapshot.exists() and not folder.summary.exists()
    assert emix(*line).status == 0
    first, second = json.loads(folder.starts.read_text())
    assert first["step"] == 0 < second["step"] < 8000 <= stored_summary(folder).curve.step[-1]


@pytest.mark.parametrize(
    ("cores", "gpus", "jobs", "seeds", "shares"),
    [
        (2, 0, None, 5, [(1, "auto")] * 2),
        (8, 0, None, 2, [(4, "auto")] * 2),
        (8, 2, 4, 9, [(2, "cuda:0"), (2, "cuda:1")] * 2),
        (8, 1, None, 9, [(2, "cuda:0")] * 3),
        (2, 0, 3, 9, [(1, "auto")] * 3),
    ],
)
def test_cores_and_gpus_are_divided_in_every_thread_pool(monkeypatch, cores, gpus, jobs, seeds, shares):
    started = []
    monkeypatch.setattr(local, "usable_cores", lambda: cores)
    monkeypatch.setattr(local, "pick_device", lambda _: torch.device("cuda" if gpus else "cpu"))
    monkeypatch.setattr(local, "usable_gpus", lambda: list(range(gpus)))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (4e9, 4e9))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    grid = {"map": ["3m"], "seeds": [seeds], "device": ["cuda" if gpus else "auto"]}
    launcher, runs = local.LocalLauncher(jobs, None), survey(plan_runs(grid), Path("s"))
    launcher.check(runs)
    for run in runs:
        run.folder.path.mkdir(parents=True)
    monkeypatch.setattr(subprocess, "Popen", lambda command, env, **_: started.append((json.loads(command[-1]), env)))
    launcher.advance(runs)
    assert [(job["changes"]["threads"], job["changes"]["device"]) for job, _ in started] == shares
    assert not gpus or {job["jobs_on_its_gpu"] for job, _ in started} == {len(shares) // gpus}
    for pool in "OMP", "MKL", "OPENBLAS", "NUMBA":
        assert {env[f"{pool}_NUM_THREADS"] for _, env in started} == {str(shares[0][0])}


def test_a_short_screen_shows_the_runs_that_need_watching():
    runs = survey(plan_runs({"map": ["3m"], "seeds": [9]}), None)
    runs[7].status, runs[7].tests = Status.RUNNING, [{"step": 100_000, "win_rate": 0.5, "mean_return": 1}]
    runs[5].status = Status.FAILED
    console = Console(width=100, record=True)
    console.print(runs_table(runs, 2))
    text = console.export_text()
    assert text.count("seed") == 2 and "seed7" in text and "seed5" in text
    assert "25%" in text and "50.0%" in text and "1 running, 1 failed, 7 waiting" in text


@pytest.mark.parametrize("width", [50, 80, 200])
def test_long_names_keep_to_one_line_and_cost_no_digits(width):
    grid = {"map": ["so_many_baneling"], "algo": ["smirl-qmix"], "learning_rate": [1e-3], "hidden_size": [32]}
    runs = survey(plan_runs(grid | {"seeds": [30], "steps": [300_000]}), None)
    runs[29].status, runs[29].tests = Status.RUNNING, [{"step": 300_000, "win_rate": 1.0, "mean_return": 1}] * 21
    console = Console(width=width, record=True)
    console.print(runs_table(runs, 12, width))
    lines = console.export_text().splitlines()
    assert any(line.split()[1:4] == ["scoring", "100%", "100.0%"] for line in lines)
    assert sum("seed" in line for line in lines) == 12 and any("seed29" in line and "100.0%" in line for line in lines)
    assert len(lines) <= 12 + LINES_BESIDE_THE_ROWS
