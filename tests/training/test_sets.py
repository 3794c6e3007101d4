"""Sets of battles, each at its own size."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch

import emix_cli
from emix_cli.envs.battle.scenario.catalogue import DATA
from emix_cli.play.outcomes import Outcome
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.studies import read_study
from emix_cli.training.run import TOTALS, Run
from tests.support import CPU, QUICK, TINY, spec_of, stop_halfway
from tests.training.test_resume import assert_same_run, spec_for

MIXED = "2s3z+3m"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return emix_cli.train(
        spec_of(map=MIXED, threads=1, **TINY | {"steps": 1200}), tmp_path_factory.mktemp("set") / "run"
    )


@pytest.fixture
def folder():
    Path("my maps").mkdir()
    for name, copy in ("3m", "few"), ("2s3z", "mixed"):
        shutil.copy(DATA / "maps" / f"{name}.yaml", f"my maps/{copy}.yaml")
    Path("my maps/notes.txt").touch()
    return "my maps"


def stage_of(**settings):
    spec = spec_of(**TINY | {"steps": 10**6} | settings)
    return Run(spec, lambda part: part.training_task.open(part.envs), lambda *_: CPU).trainer


def advance(stage, rounds):
    for _ in range(rounds):
        stage.advance(torch.enable_grad)


def test_each_battle_is_stored_at_its_own_size_and_all_train_one_agent():
    stage = stage_of(map="3m:3+MMM", updates_per_episode=0.5)
    before = [weight.clone() for weight in stage.learner.agent.parameters()]
    advance(stage, 12)
    small, large = stage.parts
    assert (small.episodes, large.episodes, stage.episodes) == (36, 12, 48) and small.updates and large.updates
    assert [part.store.episodes[0].obs.shape[1] for part in stage.parts] == [30, 160]
    assert stage.step == sum(episode.steps for part in stage.parts for episode in part.store.episodes)
    for old, ours, theirs in zip(before, *(part.learner.agent.parameters() for part in stage.parts), strict=True):
        assert torch.equal(ours, theirs) and not torch.equal(ours, old)
    averages = [part.learner.optimiser.tensors()[0] for part in stage.parts]
    assert averages[0] is averages[1]


def test_an_on_policy_method_fills_a_batch_before_another_battle_changes_the_agent():
    stage, played = stage_of(map="3m+4m", algo="mappo", batch_episodes=8), []
    for _ in range(4):
        advance(stage, 1)
        played.append([part.episodes for part in stage.parts])
    assert played == [[4, 0], [8, 0], [8, 4], [8, 8]]


@pytest.mark.parametrize(("algo", "settings"), [("emix", {"agent_averaging": 0.1}), ("mappo", {})])
def test_a_set_resumes_exactly(algo, settings):
    spec = spec_for(algo, map=MIXED, steps=1600, **settings)
    assert_same_run(emix_cli.train(spec, "whole"), emix_cli.resume(stop_halfway(spec, "halves")))


def test_a_set_goes_on_without_its_snapshot():
    run = stop_halfway(spec_for(map=MIXED, steps=1600), "run")
    (run / "resume.pt").unlink()
    assert load_checkpoint(emix_cli.resume(run)).step >= 1600


@pytest.mark.parametrize("algo", ["emix", "mappo"])
def test_a_set_keeps_its_weights_when_it_goes_on_without_its_snapshot(algo):
    stopped, resumed = (stage_of(map="3m:3+4m", algo=algo, batch_episodes=4) for _ in range(2))
    advance(stopped, 16)
    totals = {name: getattr(stopped, name) for name in TOTALS}
    resumed.go_on_from(stopped.checkpoint(), totals)
    assert {name: getattr(resumed, name) for name in TOTALS} == totals
    advance(resumed, 4)
    assert [part.episodes for part in resumed.parts] == [60, 20]


def test_each_battle_has_its_score_and_the_set_their_mean(emix, mixed):
    played = json.loads(emix("evaluate", mixed, "--map", "3m+7sz+MMM", "--episodes", 7, "--json").out)
    assert sorted(own["episodes"] for own in played["by_map"].values()) == [2, 2, 3]
    assert played["mean_return"] == pytest.approx(sum(own["mean_return"] for own in played["by_map"].values()) / 3)
    alone = json.loads(emix("evaluate", mixed, "--map", "7sz", "--episodes", 7, "--json").out)
    shared = [(ours, theirs) for ours, theirs in zip(played["episodes"], alone["episodes"], strict=True)]
    assert all(ours == theirs | {"map": "7sz"} for ours, theirs in shared if ours["map"] == "7sz")
    row = json.loads((mixed / "metrics.jsonl").read_text().splitlines()[-1])
    assert row["win_rate"] == (row["win_rate/3m"] + row["win_rate/2s3z"]) / 2
    assert len(emix_cli.evaluate(mixed).episodes) == 64


def test_the_mean_weighs_battles_alike():
    outcomes = [Outcome(won, 0, 1) for won in (True, True, False)]
    evaluation = emix_cli.Evaluation(outcomes, True, None, maps=["a", "a", "b"])
    assert (evaluation.win_rate, evaluation.by_map["a"].win_rate) == (0.5, 1)


def test_a_set_is_traced_filmed_and_viewed(emix, mixed):
    assert emix("evaluate", mixed, "--episodes", 3, "--trace", "t.csv").status == 0
    rows = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert [row["episode"] for row in rows] == sorted(row["episode"] for row in rows)
    assert {row["map"] for row in rows} == {"3m", "2s3z"} and "nan" not in {row["team_value"] for row in rows}
    assert emix("replay", mixed, "--episodes", 2, "--figure", "strip", "--out", "strip.png").status == 0
    assert emix("replay", mixed, "--episodes", 3, "--lost", "--out", "page.html").status == 0


def test_a_report_has_each_battle_and_those_of_test_map(emix, real_curves):
    emix_cli.train(spec_of(map="3m+4m", test_map="3m+2m", **TINY), "run")
    assert emix("report", "run", "--episodes", 4, "--out", "report").status == 0
    rows = csv.DictReader(Path("report/battles.csv").read_text("utf-8-sig").splitlines())
    assert [(row["battle"], row["trained_on"]) for row in rows] == [("3m", "True"), ("4m", "True"), ("2m", "False")]
    assert "Win rate (%) in each battle" in Path("report/report.md").read_text()
    assert list(Path("report/figures").glob("battles-*.png"))


def test_files_and_folders_join_a_set_and_travel_with_the_run(emix, folder):
    assert emix("train", "--map", f"{folder}:0.5 + 4M", *QUICK, "--out", "run").status == 0
    shutil.rmtree(folder)
    spec = load_checkpoint(Path("run")).spec
    assert (spec.map, spec.learner.agent) == ("4m+few:0.5+mixed:0.5", "general")
    assert emix_cli.make_spec("run/spec.yaml").flat() == spec.flat()
    assert list(emix_cli.evaluate(emix_cli.resume("run", steps=800), 3).by_map) == ["4m", "few", "mixed"]


def test_a_configs_paths_lead_from_the_config(folder):
    Path(folder, "set.txt").write_text("map: few.yaml:2+8m\n")
    assert emix_cli.make_spec(Path(folder, "set.txt")).map == "8m+few:2"


@pytest.mark.parametrize("algo", ["vdn", "mappo"])
def test_a_set_starts_from_another_methods_policy(mixed, algo):
    spec = emix_cli.make_spec(map="3m+MMM", algo=algo, init=mixed, **TINY | {"steps": 1500})
    assert spec.learner.imitation_steps and spec.learner.agent == "general"
    assert load_checkpoint(emix_cli.train(spec, "run")).step >= 1500


def test_datasets_of_different_battles_train_one_agent(emix, refused, mixed):
    for name in "3m", "2s3z":
        assert emix("collect", mixed, "--map", name, "--episodes", 4, "--out", f"{name}.h5").status == 0
    assert "name one of" in refused("collect", mixed, "--map", "3m+8m", "--out", "both.h5")
    settings = TINY | {"algo": "bc", "dataset": "3m.h5,2s3z.h5", "updates": 8, "steps": 0, "test_every": 2}
    spec = emix_cli.make_spec(**settings)
    assert (spec.map, spec.learner.agent) == (MIXED, "general")
    assert_same_run(emix_cli.train(spec, "whole"), emix_cli.resume(stop_halfway(spec, "halves")))
    assert "no dataset is of 8m" in refused("train", "--dataset", "3m.h5,2s3z.h5", "--map", f"{MIXED}+8m")
    assert "none of the set's battles" in refused("train", "--dataset", "3m.h5,2s3z.h5", "--map", "3m+8m")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (["3m:0+8m"], "a battle's weight is from 0.001 to 1,000, not 0"),
        (["3m:2+3m+8m"], "gives it two weights"),
        (["3m:2+8m", "--agent", "gru"], "need each battle at its own size"),
        (["3m+8m", "--agent", "gru", "--set", "own_sizes=true"], "doesn't fit armies of any size"),
        ([MIXED, "--preset", "wide"], "one agent can't read all"),
        (["+".join(f"{n}m" for n in range(1, 130))], "at most 128 battles"),
        (["3m+gone.yaml"], "gone.yaml"),
        (["3m+"], "unknown map"),
        (["predator_prey", "--set", "test_map=3m"], "test_map is for a run on simulated battles"),
    ],
)
def test_refusals(refused, line, reason):
    assert reason in refused("train", "--map", *line)


@pytest.mark.parametrize(("name", "tested"), [("marine-easy", 7), ("marine-hard", 9), ("stalker-zealot", 10)])
def test_odis_task_sets_are_studies(name, tested):
    [run] = plan_runs(read_study(f"odis-{name}"), {"seeds": [1], "algo": ["qmix"]})
    assert (len(run.spec.parts), len(run.spec.test_map.split("+"))) == (3, tested)
