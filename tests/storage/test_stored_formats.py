"""What a release stored must open in every later one. Never regenerate these files; add new ones beside them."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import emix_cli
from tests.support import DATA

RUN = DATA / "format_1" / "run"


@pytest.mark.parametrize("name", ["ckpt.pt", "best.pt", "."])
def test_format_1_checkpoints_evaluate(emix, name):
    assert len(json.loads(emix("evaluate", RUN / name, "--episodes", 2, "--json").out)["episodes"]) == 2


def test_a_format_1_policy_computes_what_it_did():
    outputs, _ = emix_cli.load_policy(RUN).agent.step(torch.ones(1, 42), torch.zeros(1, 16))
    assert outputs[0, :3].tolist() == pytest.approx([0.229811, 0.141745, -0.014799], abs=1e-5)


def test_a_format_1_run_resumes_with_its_history_and_replay_store(emix):
    shutil.copytree(RUN, "run")
    result = emix("train", "--resume", "run", "--steps", 300)
    assert result.status == 0 and "Resuming at step 112." in result.err
    history = Path("run/metrics.jsonl").read_text()
    assert history.startswith((RUN / "metrics.jsonl").read_text()) and history.count("\n") == 3


def test_a_format_1_spec_is_a_config():
    assert emix_cli.make_spec(RUN / "spec.yaml").flat().items() >= {"hidden_size": 16, "beta": 0.01, "envs": 2}.items()
