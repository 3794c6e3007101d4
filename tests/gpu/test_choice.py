"""What `--device auto` picks, on pretend GPUs and with given timings."""

import json
import math
import subprocess
from pathlib import Path

import pytest
import torch

import emix_cli
from emix_cli.networks.operations import plain_torch
from emix_cli.storage.folder import RunFolder
from emix_cli.sweep import local
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.runs import survey
from emix_cli.training import device_choice, device_trial
from emix_cli.training.device_choice import device_for
from emix_cli.training.device_trial import Timing, time_devices
from tests.gpu import plugins
from tests.pretend_gpu import GpusWithGraphs
from tests.support import TINY, spec_of, stop_halfway

SMALL = TINY | {"device": "auto", "hidden_size": 8}
SHAPES = spec_of().task.shapes()


@pytest.fixture(autouse=True)
def gpus(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    monkeypatch.setattr(device_trial, "SECONDS", 0)
    with plain_torch(), GpusWithGraphs().installed():
        yield


@pytest.fixture
def trials(monkeypatch):
    """Each trial gives the next of the GPU's seconds in this list, where the CPU takes 6."""
    seconds = []
    monkeypatch.setattr(device_choice, "_run_trial", lambda *_: (Timing(6), Timing(seconds.pop(0))))
    return seconds


def chosen(**settings):
    with pytest.warns(UserWarning, match="the run trains on") as notes:
        device = device_for(spec_of(**SMALL | settings), SHAPES, 1, RunFolder(Path("new")))
    return str(device), str(notes[0].message)


@pytest.mark.parametrize(("seconds", "device"), [(2, "cuda:0"), (5.5, "cpu"), (9, "cpu")])
def test_the_faster_device_is_taken_and_remembered_for_that_kind_of_run(trials, seconds, device):
    trials += [seconds, 1]
    assert chosen()[0] == device and "6000.0 ms on the CPU" in chosen(seed=3, steps=900, beta=0.5)[1]
    assert trials == [1] and chosen(batch_episodes=3)[0] == "cuda:0" and not trials


def test_a_named_device_and_undeclared_code_need_no_trial(trials):
    assert device_for(spec_of(device="cuda:1"), SHAPES, 1, RunFolder(Path("new"))) == torch.device("cuda:1")
    device, why = chosen(algo=plugins.Undeclared)
    assert device == "cpu" and "not marked as capturable" in why


def test_a_real_trial_that_fails_leaves_the_run_on_the_cpu_and_is_not_remembered(monkeypatch):
    """The trial's own process has no pretend GPU, and gets as far as asking for the real one."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    device, why = chosen()
    assert device == "cpu" and "its trial failed" in why and any(word in why for word in ("CUDA", "NVIDIA"))
    assert not Path("cache").exists()


def test_a_trial_that_hangs_is_given_up(monkeypatch):
    def hang(*_):
        raise subprocess.TimeoutExpired("trial", 1)

    monkeypatch.setattr(device_choice, "_run_trial", hang)
    assert chosen()[0] == "cpu"


class WrongOnAGpu(emix_cli.Vdn):
    capturable = True

    def loss(self, batch):
        return super().loss(batch) * (1.1 if batch.device.type == "cuda" else 1)


@pytest.mark.parametrize(("algo", "agrees"), [("emix", True), ("mappo", True), (WrongOnAGpu, False)])
@pytest.mark.parametrize("preset", ["fast", "wide"])
def test_a_trial_compares_the_first_losses(algo, agrees, preset):
    spec = spec_of(algo=algo, preset=preset, hidden_size=8, batch_episodes=2, envs=2)
    on_the_cpu, on_the_gpu = time_devices(spec, SHAPES, "cuda:0")
    assert on_the_cpu.fault is None and (on_the_gpu.fault is None) == math.isfinite(on_the_gpu.seconds) == agrees


@pytest.mark.filterwarnings("ignore:the run trains on")
@pytest.mark.parametrize(("first", "later", "name"), [(9, 1, "cpu"), (1, 9, "pretend")])
def test_a_resumed_run_keeps_its_device(trials, first, later, name):
    trials += [first, later]
    stop_halfway(spec_of(**SMALL), "run")
    next(Path("cache").rglob("*.json")).unlink()
    starts = json.loads((emix_cli.resume("run") / "provenance.json").read_text())
    assert [start["hardware"]["device"] for start in starts] == [name, name] and trials == [later]


@pytest.mark.filterwarnings("ignore:for .* each GPU takes")
@pytest.mark.parametrize(("seconds", "jobs_on_gpus"), [(9, 0), (4, 2), (2, 6), (0.1, 8)])
def test_a_sweep_gives_a_gpu_only_the_jobs_that_it_is_faster_for(trials, monkeypatch, seconds, jobs_on_gpus):
    monkeypatch.setattr(local, "usable_cores", lambda: 8)
    trials.append(seconds)
    launcher, runs = local.LocalLauncher(8, None), survey(plan_runs({"map": ["3m"], "seed": [*range(8)]}), None)
    launcher.check(runs)
    devices = [launcher.shares_of(run)[1][slot] for slot, run in enumerate(runs)]
    assert devices == ["cuda:0", "cuda:1"] * (jobs_on_gpus // 2) + ["cpu"] * (8 - jobs_on_gpus)
