import os
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from emix_cli.base.errors import UsageError
from emix_cli.experience import devices
from emix_cli.kernels import compiling as compiled
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.local import LocalLauncher
from emix_cli.sweep.runs import survey
from emix_cli.training import allowance
from emix_cli.training.device_choice import choose
from emix_cli.training.hardware import pick_device
from tests.support import QUICK, spec_of


def old_driver():
    warnings.warn("The NVIDIA driver on your system is too old\nPlease update", stacklevel=1)
    return False


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
@pytest.mark.parametrize(
    ("is_available", "reason"), [(old_driver, "driver on your system is too old"), (lambda: True, "")]
)
def test_a_listed_gpu_that_runs_no_kernel_is_used_nowhere(emix, refused, monkeypatch, is_available, reason):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    with pytest.warns(UserWarning, match=f"cuda:0 is not used: .*{reason}"):
        assert choose(spec_of(), spec_of().task.shapes(), 1).gpus == []
        launcher, [run] = LocalLauncher(None, None), survey(plan_runs({"map": ["3m"]}), None)
        launcher.check([run])
        assert launcher.shares_of(run)[1][0] == "cpu"
    assert "cuda:0 is not used" in emix("doctor", "--json").out
    assert reason in refused("train", "--map", "3m", *QUICK, "--device", "cuda")


def test_jobs_on_one_gpu_keep_to_their_shares(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (10e9, 10e9))
    assert devices.home_of_store(gpu := torch.device("cuda"), 2e9) == gpu
    monkeypatch.setattr(devices, "_sharers", 1)
    devices.share_gpu_among(4)
    assert [devices.home_of_store(gpu, size).type for size in (1.4e9, 2e9)] == ["cuda", "cpu"]


def test_mps_is_refused_where_torch_lacks_its_operations(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert pick_device("mps").type == "mps" or torch.__version__ < "2.8"
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.7.1"))
    with pytest.raises(UsageError, match=r"needs torch 2\.8"):
        pick_device("mps")


@pytest.mark.parametrize(
    ("membership", "files", "variables", "expected"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "3000"}, {}, (3000, "this container or job")),
        ("0::/gone", {"memory.max": "2000"}, {}, (2000, "this container or job")),
        ("4:memory:/a\n3:cpu:/", {"memory/a/memory.limit_in_bytes": "1000"}, {}, (1000, "this container or job")),
        ("0::/", {}, {"SLURM_MEM_PER_CPU": "2", "SLURM_CPUS_ON_NODE": "3"}, (6 * 2**20, "this Slurm job")),
        ("0::/", {"memory.max": "max"}, {"SLURM_MEM_PER_NODE": "0"}, (8e9, "the machine")),
    ],
)
def test_the_tightest_limit_on_memory_counts(monkeypatch, membership, files, variables, expected):
    for name, text in (files | {"membership": membership}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    monkeypatch.setattr(allowance, "MEMBERSHIPS", Path("membership"))
    monkeypatch.setattr(allowance, "GROUPS", Path())
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=8e9))
    monkeypatch.setattr(os, "environ", variables)
    assert allowance.memory_allowance() == expected


@pytest.mark.slow
def test_with_no_writable_cache_it_compiles_and_says_so():
    code = """
from numba.core import caching
def refuse(_):
    raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
import numpy as np
from emix_cli.play.living import are_available
print(are_available(np.zeros(1, int), np.ones((1, 1), bool)))
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "True\n" and "no cache folder is writable" in result.stderr


def test_a_kernels_fingerprint_follows_imports_across_folders(monkeypatch, tmp_path):
    monkeypatch.setattr(compiled, "_ROOT", tmp_path)
    files = {
        "a/top": "from emix_cli.b import (\n    middle,\n)",
        "b/middle": "from emix_cli.leaf import f",
        "leaf": "",
        "other": "",
    }
    paths = {name: tmp_path / "emix_cli" / f"{name}.py" for name in files}

    def fingerprint(**edits):
        for name, text in (files | edits).items():
            paths[name].parent.mkdir(parents=True, exist_ok=True)
            paths[name].write_text(text)
        compiled._source.cache_clear()
        return compiled.fingerprint.__wrapped__(paths["a/top"])

    assert fingerprint(leaf="f = 1") != fingerprint() == fingerprint(other="g = 1")
