"""Bad input gets one line that names the cause, and leaves nothing behind."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.support import QUICK


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "name a command"),
        ("train", "name one task with --map"),
        ("train --map so_many_banelings", "did you mean 'so_many_baneling'?"),
        ("train --map 3m --algo qmx", "did you mean 'qmix'?"),
        ("train --map 3m --preset papr", "did you mean 'paper'?"),
        ("train --map 3m --set learning_rte=1", "did you mean 'learning_rate'?"),
        ("train --map 3m --bta 1", "--beta"),
        ("train --map 3m --beta x", "--beta"),
        ("train --map 3m --beta -1", "beta: input should be greater than or equal to 0"),
        ("train --map 3m --beta nan", "beta: input should be a finite number"),
        ("train --map 3m --algo qmix --beta 0.01", "qmix doesn't use beta"),
        ("train --map 3m --steps 0", "steps:"),
        ("train --map 3m --steps 1.5", "steps:"),
        ("train --map 3m --seed -1", "seed:"),
        ("train --map 3m --device gpu", "unknown device 'gpu'"),
        ("train --map 3m --backend simm", "did you mean 'sim'?"),
        ("train --map 3m --set envs", "--set takes KEY=VALUE"),
        ("train --map 3m --set envs=2 --set envs=3", "gives envs twice"),
        ("train --map 3m --set envs=yes", "envs can't be true"),
        ("train --map 3m --set batch_episodes=64 --set buffer_episodes=8", "over buffer_episodes"),
        ("train --map 3m --config nowhere.yaml", "can't read nowhere.yaml"),
        ("train --map nowhere.yaml", "can't read nowhere.yaml"),
        ("train --map 3m --init nowhere.pt", "no checkpoint at nowhere.pt"),
        ("train --map 27m_vs_30m --preset paper --steps 1e10 --set buffer_episodes=1e8", "lower buffer_episodes"),
        ("evaluate nowhere.pt", "no checkpoint at nowhere.pt"),
        ("evaluate .", "no checkpoint at ckpt.pt"),
        ("evaluate RUN --episodes 0", "--episodes"),
        ("evaluate RUN --map 8m", "3 agents, 30 observation features and 9 actions (3m), but 8m has 8 agents"),
        ("replay nowhere.pt", "no checkpoint at nowhere.pt"),
        ("replay RUN --out video.avi", "must end in .html, .gif, .mp4, .png, .pdf or .SC2Replay"),
        ("replay RUN --out nowhere/video.gif", "no folder nowhere"),
        ("train --map 3m --out RUN", "already holds"),
        ("train --map 8m --init RUN", "but 8m has 8 agents"),
        ("train --map 3m --init RUN --set hidden_size=32", "add --set hidden_size=64"),
    ],
)
def test_one_line_names_the_cause(refused, tiny_run, line, cause):
    assert cause in refused(*(tiny_run.path if word == "RUN" else word for word in shlex.split(line)))
    assert list(Path().iterdir()) == []


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_cuda_without_a_gpu(refused):
    assert "finds no CUDA devices" in refused("train", "--map", "3m", *QUICK, "--device", "cuda")


@pytest.mark.parametrize("line", ["--help", "train --help", "train --map 3m --algo qmx", "train --map x", "maps"])
def test_help_and_misspelt_names_import_neither_torch_nor_numba(line):
    code = f"import sys; from emix_cli.cli.app import run; run({line.split()}); print('MODULES', *sys.modules)"
    modules = (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
        .stdout.partition("MODULES")[2]
        .split()
    )
    assert "emix_cli.cli.train" in modules and not {"torch", "numba"} & set(modules)
