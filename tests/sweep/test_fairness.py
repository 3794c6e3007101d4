"""A sweep plans the experiment that was asked for, with equal budgets for whatever it compares."""

import shutil
import sys
from pathlib import Path

import pytest

import emix_cli
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.sweep import stored_runs as stored_runs
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.runs import _prepared, survey
from emix_cli.sweep.studies import read_study, study_like
from tests.support import DATA, EXAMPLES, TINY, spec_of, stop_halfway

pytestmark = pytest.mark.filterwarnings("ignore:the budgets on")


class Brief(emix_cli.Qmix):
    defaults = {"all": {"steps": 1000}}


@pytest.mark.parametrize(
    ("axis", "steps"),
    [
        ({"algo": ["qmix", "lstm_agent:LstmQmix"]}, {"MMM2": 2_000_000, "2s3z": 400_000, "3m": 400_000}),
        ({"agent": ["gru", "set"]}, {"MMM2": 2_000_000, "2s3z": 400_000, "3m": 400_000}),
        ({"algo": ["qmix", Brief]}, {"MMM2": 600_000, "2s3z": 250_000, "3m": 400_000}),
        ({"algo": ["qmix", "mappo"]}, {"MMM2": 600_000, "2s3z": 250_000, "3m": 400_000}),
    ],
)
def test_the_runs_of_a_task_get_equal_steps(monkeypatch, axis, steps):
    monkeypatch.syspath_prepend(EXAMPLES)
    runs = plan_runs({"map": list(steps)} | axis)
    assert len(runs) == 6 and {(run.spec.map, run.spec.learner.steps) for run in runs} == set(steps.items())


def test_a_chosen_budget_stays_and_its_rivals_follow_it():
    Path("s.yaml").write_text("map: 3m\nconfigurations:\n  Ours: {algo: emix, steps: 90k}\n  Theirs: {algo: qmix}")
    assert [run.spec.learner.steps for run in plan_runs(read_study("s.yaml"))] == [90_000, 90_000]
    assert [run.spec.learner.steps for run in plan_runs({"map": ["3m"], "steps": [100, 200]})] == [100, 200]


def test_a_sweep_says_when_it_changes_a_budget(emix):
    result = emix("sweep", "--map", "MMM2", "--agent", "gru,set", "--dry-run")
    assert result.out.count("2,000,000 steps") == 2 and "budgets on MMM2 would differ" in result.err


def test_a_sweep_takes_no_seed_of_tuning(refused):
    assert "reports leave out" in refused("sweep", "--map", "3m", "--set", "seed=1000000000", "--dry-run")


@pytest.mark.parametrize("name", ["ckpt.pt", "run", "./run/best.pt", "../study/ckpt.pt"])
@pytest.mark.parametrize("key", ["init", "opponent"])
def test_every_path_in_a_file_is_relative_to_it(tiny_run, key, name):
    for folder in Path("study"), Path():
        shutil.copytree(tiny_run.path, folder / "run")
        shutil.copy(tiny_run.latest, folder / "ckpt.pt")
    Path("study/plain.yaml").write_text(f"map: 3m\n{key}: {name}")
    Path("study/named.yaml").write_text(f"map: 3m\nconfigurations:\n  Ours: {{{key}: {name}}}")
    specs = [plan_runs(read_study(f"study/{file}.yaml"))[0].spec for file in ("plain", "named")]
    for spec in *specs, emix_cli.make_spec("study/plain.yaml"):
        assert Path(getattr(spec, key)).resolve().is_relative_to(Path("study").resolve())


def test_each_of_several_configs_has_its_own_folder(emix, tiny_run):
    for folder in "a", "b":
        Path(folder).mkdir()
    shutil.copy(DATA / "pincer.yaml", "a")
    Path("a/task.yaml").write_text("map: pincer.yaml\nopponent: kite")
    Path("b/start.yaml").write_text("init: gone.pt")
    result = emix("train", "--config", "a/task.yaml", "--config", "b/start.yaml")
    assert result.status == 2 and str(Path("b/gone.pt")) in result.err


@pytest.mark.parametrize("key", ["init", "opponent"])
def test_like_refuses_a_run_whose_weights_have_changed(emix, refused, tiny_run, key):
    shutil.copy(tiny_run.latest, "start.pt")
    run = emix_cli.train(spec_of(**TINY | {"steps": 50, key: "start.pt"}), "run")
    assert emix("sweep", "--like", run, "--dry-run").status == 0
    shutil.copy(run / "ckpt.pt", "start.pt")
    assert "start.pt has changed" in refused("sweep", "--like", run, "--dry-run")
    assert emix("sweep", "--like", run, "--set", f"{key}=start.pt", "--dry-run").status == 0


def test_like_refuses_a_run_whose_code_has_changed(emix, refused):
    code = Path("repeated.py")
    code.write_text("from emix_cli import Vdn\nclass Mine(Vdn):\n    bonus = 1\n")
    run = emix_cli.train(spec_of(**TINY | {"steps": 50}, algo="repeated:Mine"), "run")
    assert emix("sweep", "--like", run, "--trust", "--dry-run").status == 0
    code.write_text(code.read_text().replace("1", "22"))
    del sys.modules["repeated"]
    assert "repeated:Mine has changed" in refused("sweep", "--like", run, "--trust", "--dry-run")


def test_a_search_reads_each_stored_run_a_few_times(monkeypatch):
    read, spec_in, kept = [], stored_runs.spec_in, stored_runs.StoredRuns(Path("trials"))
    monkeypatch.setattr(stored_runs, "spec_in", lambda folder: read.append(folder) or spec_in(folder))
    for trial in range(1, 21):
        with _prepared(survey(plan_runs({"map": ["3m"], "learning_rate": [trial / 100]}), kept), kept.out):
            pass
    assert len(list(kept.out.rglob("spec.yaml"))) == 20 and len(read) <= 40


@pytest.mark.filterwarnings("ignore:read PyMARL's keys")
def test_a_later_layer_wins_under_either_name_of_a_setting():
    study = {"map": ["3m"], "algo": ["mappo"], "lr": [0.1, 0.2], "t_max": [500], "batch_episodes": [64]}
    [run] = plan_runs(study, {"learning_rate": [0.3], "batch_size": [32], "buffer_size": [32]}, {"steps": [700]})
    assert (run.spec.learner.learning_rate, run.spec.learner.steps, run.spec.learner.batch_episodes) == (0.3, 700, 32)


def test_a_run_keeps_its_opponent_whatever_becomes_of_the_file(emix, tiny_run):
    shutil.copy(tiny_run.latest, "rival.pt")
    spec = spec_of(**TINY, opponent="rival.pt")
    whole, cut = emix_cli.train(spec, "whole"), stop_halfway(spec, "cut")
    before = emix_cli.evaluate(whole, 4).episodes
    shutil.copy(whole / "ckpt.pt", "rival.pt")
    assert load_checkpoint(emix_cli.resume(cut)).digest == load_checkpoint(whole).digest
    Path("rival.pt").unlink()
    assert emix_cli.evaluate(whole, 4).episodes == before
    assert "can't be played" not in (result := emix("report", whole, "--episodes", 2)).err and result.status == 0


def test_a_stored_run_that_is_swept_brings_no_stale_value():
    frozen, started = (DATA / "format_3" / "finished" / name for name in ("default_warm_up", "init"))
    for study in read_study(str(frozen / "spec.yaml")), study_like([frozen]):
        [run] = plan_runs(study, {"steps": [1_800_000]})
        assert (run.spec.learner.agent_rate_share, run.spec.learner.warm_up_map_steps) == (0.2, 1_500_000)
    [run] = plan_runs(read_study(str(started / "spec.yaml")), {"init": [None]})
    assert (run.spec.learner.agent_rate_share, run.spec.learner.epsilon_start) == (1, 1)


@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_sweep_says_which_runs_trained_nothing(emix):
    result = emix("sweep", "--map", "3m", "--steps", 20, "--set", "envs=1", "--episodes", 1, "--out", "study")
    assert result.status == 0 and "seed0: the run made no update" in " ".join(result.err.split())
