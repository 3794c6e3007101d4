"""Runs whose first steps are trained on a smaller battle."""

import shutil
import signal
from pathlib import Path

import pytest

import emix_cli
from emix_cli.base.errors import UsageError
from emix_cli.spec.origin import is_same_recipe
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import read_starts, read_tests
from emix_cli.storage.migrations.records import upgraded_spec
from emix_cli.study.reading import read_results
from emix_cli.training.launch import new_run
from emix_cli.training.resuming import spec_to_resume
from emix_cli.training.stopping import Stopped
from tests.support import DATA, QUICK, TINY, spec_of, train

WARMED = TINY | {"map": "5m_vs_6m", "warm_up_map": "3m", "warm_up_map_steps": 250, "steps": 600, "agent_hold_steps": 0}
# What 5m_vs_6m has by default, and 3m has not.
SAME = {"agent": "set", "epsilon_steps": 400_000, "updates_per_episode": 0.1}
LARGER = {"map": "protoss_20_vs_20", "steps": 1_600_000}


def stop_at(spec, out, step):
    def observe(progress):
        if progress.step >= step:
            raise Stopped(signal.SIGINT)

    with pytest.raises(Stopped), new_run(spec, Path(out)) as launch:
        launch.train(observe)
    return RunFolder(Path(out))


def test_the_warm_up_trains_as_the_smaller_battles_own_run():
    with pytest.warns(UserWarning, match="learnt nothing on 5m_vs_6m, since agent_hold_steps outlasts the run"):
        held = train(spec_of(**WARMED | {"agent_hold_steps": 10**6}), "held")
    plain = {"map": "3m", "warm_up_map": None, "warm_up_map_steps": 0, "steps": 250}
    first, last = load_checkpoint(train(spec_of(**WARMED | plain | SAME), "3m").path), load_checkpoint(held.path)
    assert all(weight.equal(first.agent_weights[name]) for name, weight in last.agent_weights.items())


def test_a_run_has_one_folder_and_one_curve_of_its_own_task(tmp_path):
    rows, spec = [], spec_of(**WARMED | {"test_every": 100, "steps": 900, "warm_up_map_steps": 500})
    folder = RunFolder(emix_cli.train(spec, "run", callback=rows.append))
    assert rows == read_tests(folder) and not [path for path in folder.path.iterdir() if path.is_dir()]
    for key in "step", "episodes", "seconds":
        assert [row[key] for row in rows] == sorted({row[key] for row in rows})
    assert rows[0]["step"] == 0 and rows[1]["step"] < 500 and len(read_starts(folder)) == 1
    unwarmed = train(spec_of(**WARMED | {"warm_up_map": None, "warm_up_map_steps": 0, "steps": 1}), "unwarmed")
    assert rows[0] | {"seconds": 0} == read_tests(unwarmed)[0] | {"seconds": 0}
    [result], left_out = read_results(folder.path, False, 2)
    assert (result.summary.curve.step, left_out) == ([row["step"] for row in rows], [])


def test_a_checkpoint_from_inside_the_warm_up_plays_the_runs_own_task():
    folder = stop_at(spec_of(**WARMED | {"test_every": 50, "warm_up_map_steps": 500}), "run", 300)
    checkpoint = load_checkpoint(folder.path)
    assert 0 < checkpoint.step < 500 and (checkpoint.spec.map, checkpoint.shapes.n_agents) == ("5m_vs_6m", 5)
    assert len(emix_cli.evaluate(folder.path, 2, trace=True).episodes) == 2


@pytest.mark.parametrize("stop", [100, 400, 750], ids=["during it", "at its end", "after it"])
@pytest.mark.parametrize("more", [{}, {"algo": "mappo"}, {"opponent": "self", "map": "8m", "agent": "set"}], ids=str)
def test_a_run_resumes_exactly(stop, more):
    spec = spec_of(**WARMED | {"warm_up_map_steps": 400, "steps": 1100} | more)
    whole, cut = train(spec, "whole"), stop_at(spec, "cut", stop)
    assert load_checkpoint(emix_cli.resume(cut.path)).digest == load_checkpoint(whole.path).digest
    ours, theirs = ([row | {"seconds": 0} for row in read_tests(folder)] for folder in (cut, whole))
    assert ours == theirs


def test_a_snapshot_that_is_lost_in_the_warm_up_marks_the_run():
    folder = stop_at(spec_of(**WARMED | {"test_every": 50, "warm_up_map_steps": 500}), "run", 300)
    folder.snapshot.unlink()
    step = load_checkpoint(folder.path).step
    with pytest.warns(UserWarning, match="goes on from ckpt.pt"):
        emix_cli.resume(folder.path)
    assert load_checkpoint(folder.path).spec.origin.breaks == (f"lost its snapshot at step {step}",)


@pytest.mark.filterwarnings("ignore:.*is missing")
def test_so_does_one_that_release_0_3_lost_or_left():
    lost = Path(shutil.copytree(DATA / "format_3/stopped/warmed", "lost"))
    for file in [*lost.glob("*.pt"), *lost.glob("*.json*"), lost / "warm_up/resume.pt"]:
        file.unlink()
    assert "lost its snapshot" in load_checkpoint(emix_cli.resume(lost)).spec.origin.breaks[0]
    [inner] = Path(shutil.copytree(DATA / "format_3/warmed_study", "study")).rglob("warm_up/spec.yaml")
    inner.write_text(inner.read_text() + "  breaks: [lost its snapshot at step 9]\n")
    [result], _ = read_results(Path("study"), False, None)
    assert result.spec.origin.breaks == ("lost its snapshot at step 9",)


def test_a_short_default_run_trains_its_agent_on_its_own_task(emix):
    result = emix("train", "--map", "protoss_10_vs_11", *QUICK, "--steps", 450, "--out", "run")
    assert result.status == 0 and "steps are a warm-up on protoss_5_vs_5" in result.err
    assert "on protoss_10_vs_11" in result.err and "Resuming" not in result.err and "learnt nothing" not in result.err
    emix("train", "--config", "run/spec.yaml", "--set", "agent_rate_share=0", "--out", "frozen")
    ours, frozen = (load_checkpoint(Path(name)).agent_weights for name in ("run", "frozen"))
    assert not any(weight.equal(frozen[name]) for name, weight in ours.items())


def test_an_extension_works_out_the_agents_rate_again():
    frozen = Path(shutil.copytree(DATA / "format_3/finished/default_warm_up", "run"))
    before, after = load_checkpoint(frozen), load_checkpoint(emix_cli.resume(frozen, steps=2400))
    assert (before.spec.learner.agent_rate_share, after.spec.learner.agent_rate_share) == (0, 0.02)
    assert after.spec.learner.warm_up_map_steps == before.spec.learner.warm_up_map_steps
    assert not before.agent_weights["fc1.weight"].equal(after.agent_weights["fc1.weight"])


def test_a_budget_that_changes_inside_a_default_warm_up_resizes_it():
    folder = stop_at(spec_of(**TINY | {"map": "protoss_20_vs_20", "steps": 200_000}), "run", 1)
    assert spec_to_resume(folder, {"steps": "1.6M"}).learner == spec_of(**TINY | LARGER).learner


def test_a_default_warm_up_keeps_its_share_and_gives_way_to_other_starts():
    usual, short = (spec_of(map="terran_20_vs_20", **more).learner for more in ({}, {"steps": "100k"}))
    assert short.warm_up_map_steps / short.steps == pytest.approx(usual.warm_up_map_steps / usual.steps, abs=1e-4)
    for other in {"init": "a.pt"}, {"agent": "gru"}, {"share_parameters": False}, {"warm_up_map": None}:
        assert spec_of(map="terran_20_vs_20", **other).learner.warm_up_map is None
    assert spec_of(map="terran_20_vs_20", preset="paper").learner.warm_up_map is None


class Brief(emix_cli.Qmix):
    defaults = {"all": {"steps": 1600}}


class Wrapping(emix_cli.Qmix):
    def make_agent(self):
        return super().make_agent()


def test_a_default_warm_up_suits_a_users_method():
    assert spec_of(map="terran_20_vs_20", algo=Brief).learner.warm_up_map_steps == 1500
    assert spec_of(map="terran_20_vs_20", algo=Wrapping).learner.warm_up_map is None


def test_a_stored_run_without_one_is_another_recipe():
    planned = spec_of(map="terran_20_vs_20").flat()
    stored = {key: value for key, value in planned.items() if not key.startswith("warm_up")}
    assert is_same_recipe(planned, upgraded_spec(planned)) and not is_same_recipe(planned, upgraded_spec(stored))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"warm_up_map_steps": 600}, "must be under steps"),
        ({"warm_up_map_steps": 0}, "together"),
        ({"warm_up_map": "3n"}, "unknown battle to warm up on"),
        ({"warm_up_map": "2s3z"}, "not other features"),
        ({"agent": "gru"}, "--agent set"),
        ({"init": "a.pt"}, "either from --init"),
    ],
)
def test_what_cannot_warm_up_is_refused_and_leaves_nothing(changes, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        train(spec_of(**WARMED | changes), "run")
    assert not list(tmp_path.iterdir())
