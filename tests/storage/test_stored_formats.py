"""What a release stored must open in every later one. Never regenerate these files; add new ones beside them."""

import json
import shutil
from pathlib import Path

import h5py
import pytest
import torch

import emix_cli
from emix_cli.base.validation import read_yaml
from emix_cli.report.assembly import Report
from emix_cli.spec.presets import Preset
from emix_cli.storage import migrations
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.study.reading import read_results
from tests.support import DATA

FORMAT_1 = DATA / "format_1"
RUN = FORMAT_1 / "run"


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


@pytest.mark.parametrize("algo", ["qmix", "coma"])
def test_a_stopped_format_1_battle_goes_on_and_says_that_the_rules_have_changed(emix, algo):
    shutil.copytree(FORMAT_1 / "stopped" / algo, "run")
    notice = "the rules have changed: trained on simulator 1; this is 2."
    for command in ("evaluate", "run"), ("replay", "run"), ("train", "--resume", "run"):
        result = emix(*command)
        assert result.status == 0 and notice in " ".join(result.err.split())
    ours, theirs = load_checkpoint(Path("run")), load_checkpoint(FORMAT_1 / "finished" / algo)
    assert ours.step >= 300 and ours.spec == theirs.spec and ours.networks.keys() == theirs.networks.keys()


@pytest.mark.parametrize("name", ["qmix_hunt", "coma_hunt"])
def test_a_stopped_format_1_run_under_unchanged_rules_ends_as_that_release_ended_it(name):
    shutil.copytree(FORMAT_1 / "stopped" / name, "run")
    ours, theirs = load_checkpoint(emix_cli.resume("run")), load_checkpoint(FORMAT_1 / "finished" / name)
    assert ours.step == theirs.step and ours.spec == theirs.spec
    torch.testing.assert_close(ours.networks, theirs.networks, atol=2e-5, rtol=0)


def test_a_stopped_format_1_run_of_emix_goes_on_with_all_its_networks(emix):
    shutil.copytree(FORMAT_1 / "stopped" / "emix", "run")
    assert emix("replay", "run", "--surprise").status == emix("train", "--resume", "run").status == 0
    assert load_checkpoint(Path("run")).networks.keys() == load_checkpoint(RUN).networks.keys()


def test_a_format_1_spec_keeps_its_behaviour_where_the_default_has_changed():
    assert emix_cli.make_spec(FORMAT_1 / "finished" / "coma" / "spec.yaml").flat()["mask_before_softmax"]
    assert not emix_cli.make_spec(map="3m", algo="coma", preset="paper").flat()["mask_before_softmax"]


def test_a_format_1_pettingzoo_run_has_its_true_back_end(emix):
    shutil.copytree(FORMAT_1 / "finished" / "pettingzoo", "run")
    assert load_checkpoint(Path("run")).spec.backend == emix_cli.make_spec("run/spec.yaml").backend == "pettingzoo"
    env = "--env", "mpe2.simple_spread_v4:parallel_env"
    assert emix("train", "--resume", "run", *env, "--backend", "sim", "--steps", 100).status == 0
    assert "backend: pettingzoo" in Path("run/spec.yaml").read_text()
    assert emix_cli.make_spec("run/spec.yaml", map="3m").backend == "sim"


def test_a_format_1_study_is_reported_by_what_was_swept(emix):
    [grid] = Report(*read_results(FORMAT_1 / "study", False, None), False).grids
    assert grid.methods == ["QMIX (td_lambda=0.7)", "QMIX (td_lambda=0.8)"] and len(grid.cells) == 4


def test_a_format_1_study_is_taken_up_by_the_command_that_made_it(emix, presets):
    presets["fast"] = Preset(
        *list(read_yaml(Path(migrations.__file__).with_name("format_1_presets.yaml"))["fast"].values())[:3]
    )
    shutil.copytree(FORMAT_1 / "study", "study")
    small = "envs=2 batch_episodes=2 test_every=100 test_episodes=2 hidden_size=4 mixer_embedding=2 hypernet_width=2"
    options = [word for setting in [*small.split(), "td_lambda=0.7,0.8"] for word in ("--set", setting)]
    result = emix(
        "sweep", "--map", "3m,3s_vs_3z", "--algo", "qmix", "--steps", 100, *options, "--out", "study", "--dry-run"
    )
    assert result.out.count("done") == 4


FORMAT_2 = DATA / "format_2"
# What release 0.2.0 scored on four episodes: the mean return and the mean length.
FORMAT_2_SCORES = {
    **dict.fromkeys(["gru", "mappo", "grounded", "init"], (0, 23.75)),
    **{"set_agent": (0, 51.25), "own_agent": (1.3151, 60)},
}


@pytest.mark.parametrize("name", FORMAT_2_SCORES)
def test_a_format_2_run_plays_and_resumes_as_that_release_did(emix, monkeypatch, name):
    monkeypatch.syspath_prepend(FORMAT_2)
    finished = FORMAT_2 / "finished" / name
    played = emix_cli.evaluate(finished, 4, trust=True)
    assert (played.mean_return, played.mean_length) == pytest.approx(FORMAT_2_SCORES[name], abs=1e-3)
    shutil.copytree(FORMAT_2 / "stopped" / name, "run")
    ours, theirs = load_checkpoint(emix_cli.resume("run", trust=True)), load_checkpoint(finished)
    assert ours.step == theirs.step and ours.spec.flat().items() >= theirs.spec.flat().items()
    torch.testing.assert_close(ours.networks, theirs.networks, atol=1e-4, rtol=0)
    again = emix_cli.make_spec(finished / "spec.yaml", trust=True).learner.model_dump()
    # A new run of a method that builds its own agent says so, which format 2 had no word for.
    renamed = {"agent": "own"} if name == "own_agent" else {}
    assert again == ours.trusting([ours.spec.algo]).spec.learner.model_dump() | renamed


def test_a_format_2_run_in_an_outside_environment_goes_on(emix):
    shutil.copytree(FORMAT_2 / "finished" / "pettingzoo", "run")
    assert emix("train", "--resume", "run", "--trust", "--steps", 150).status == 0


def test_a_format_2_study_is_reported_and_only_runs_of_known_code_are_reused(emix, monkeypatch):
    monkeypatch.syspath_prepend(FORMAT_2)
    shutil.copytree(FORMAT_2 / "study", "study")
    [grid] = Report(*read_results(Path("study"), False, None), False).grids
    assert {method: len(cell.results) for (_, method), cell in grid.cells.items()} == {"QMIX": 2, "LstmQmix": 2}
    small = "envs=2 batch_episodes=2 test_every=100 test_episodes=2 hidden_size=4 mixer_embedding=2 hypernet_width=2"
    options = [word for setting in small.split() for word in ("--set", setting)]
    line = "sweep", "--map", "3m", "--algo", "qmix,lstm_agent:LstmQmix", "--seeds", 2, "--steps", 100, *options
    listed = emix(*line, "--out", "study", "--dry-run").out.splitlines()
    assert ["done" in run for run in listed] == [True, False, True, False]


def test_a_run_that_format_2_extended_is_kept_apart():
    shutil.copytree(FORMAT_2 / "extended", "runs/old")
    Path("runs/old/resume.pt").unlink()
    starts = json.loads(Path("runs/old/provenance.json").read_text())
    starts[1]["command"] += ["train", "--resume", "old", "--steps", "500"]
    Path("runs/old/provenance.json").write_text(json.dumps(starts))
    emix_cli.train(emix_cli.make_spec("runs/old/spec.yaml", seed=1), "runs/new")
    [grid] = Report(*read_results(Path("runs"), False, 2), False).grids
    assert grid.methods == ["EMIX", f"EMIX (extended at step {starts[1]['step']})"]


FORMAT_3 = DATA / "format_3"
# What release 0.3.0 scored on four episodes: the mean return and the mean length.
FORMAT_3_SCORES = {
    **dict.fromkeys(["warmed", "in_warm_up"], (0, 70)),
    **dict.fromkeys(["self_play", "own_state", "coma"], (0, 60)),
    **{"several": (0, 65), "init": (0, 57.25)},
}


@pytest.mark.parametrize("name", FORMAT_3_SCORES)
def test_a_format_3_run_plays_and_resumes_as_that_release_did(monkeypatch, name):
    monkeypatch.syspath_prepend(FORMAT_3)
    finished = FORMAT_3 / "finished" / name
    played = emix_cli.evaluate(finished, 4, trust=True)
    assert (played.mean_return, played.mean_length) == pytest.approx(FORMAT_3_SCORES[name], abs=1e-3)
    if name == "several":
        # That release played several battles through Python, which explores by other random draws.
        monkeypatch.setattr("emix_cli.play.rounds.why_not_compiled", lambda *_: "as that release did")
    shutil.copytree(FORMAT_3 / "stopped" / name, "run")
    ours, theirs = load_checkpoint(emix_cli.resume("run", trust=True)), load_checkpoint(finished)
    assert ours.step == theirs.step and ours.spec.flat() == theirs.spec.flat()
    expected = theirs.networks
    if ours.spec.learner.agent_rate_share < 1:
        # That release let a slowed agent's target copy a step before part of it was undone.
        # These are its weights with the copy made afterwards.
        expected = torch.load(FORMAT_3 / "slowed" / f"{name}.pt", weights_only=True)
    torch.testing.assert_close(ours.networks, expected, atol=1e-4, rtol=0)


def test_a_format_3_run_with_a_secret_goes_on_with_its_variable(monkeypatch):
    monkeypatch.syspath_prepend(FORMAT_3)
    monkeypatch.setenv("EMIX_SECRET_API_KEY", "hunter2hunter2")
    shutil.copytree(FORMAT_3 / "stopped" / "secret", "run")
    ours, theirs = load_checkpoint(emix_cli.resume("run", trust=True)), load_checkpoint(FORMAT_3 / "finished/secret")
    torch.testing.assert_close(ours.networks, theirs.networks, atol=1e-4, rtol=0)


def test_a_format_3_study_is_reported_and_reused(emix, monkeypatch):
    monkeypatch.syspath_prepend(FORMAT_3)
    shutil.copytree(FORMAT_3 / "study", "study")
    [grid] = Report(*read_results(Path("study"), False, None), False).grids
    assert {method: len(cell.results) for (_, method), cell in grid.cells.items()} == {"QMIX": 2, "Counting": 2}
    small = "envs=2 batch_episodes=2 test_every=100 test_episodes=2 hidden_size=4 mixer_embedding=2 hypernet_width=2"
    options = [word for setting in small.split() for word in ("--set", setting)]
    line = "sweep", "--map", "3m", "--algo", "qmix,counting:Counting", "--seeds", 2, "--steps", 100, *options
    assert emix(*line, "--out", "study", "--dry-run").out.count("done") == 4


def test_a_format_3_dataset_holds_its_episodes():
    with h5py.File(FORMAT_3 / "dataset.h5") as file:
        assert file["obs"].shape == (3, 61, 3, 30) and file["filled"][:].sum() == 183
