import json
import shutil
from pathlib import Path
from unittest import mock

import pytest

import emix_cli
from emix_cli.envs.battle.scenario.catalogue import DATA
from emix_cli.evaluation.summaries import SCORING_SEED
from emix_cli.storage.checkpoint import load_checkpoint
from tests.report.made_up import HIGH, LOW, rows_of, store
from tests.support import TINY, spec_of, train

LEVELS = "--action-noise", "0.5,0,0.1", "--obs-noise", "0.2", "--episodes", 8


@pytest.fixture
def study(tiny_run):
    shutil.copytree(tiny_run.path, "s/emix")
    Path("far.yaml").write_text((DATA / "maps" / "3m.yaml").read_text().replace("limit: 60", "limit: 9"))
    return Path("s/emix")


def playing_nothing():
    return mock.patch("emix_cli.evaluation.player.open_player", side_effect=AssertionError("an episode was played"))


def test_a_report_scores_each_level_as_evaluate_does_and_only_once(emix, study):
    first = emix("report", "s", *LEVELS, "--on", "far.yaml", "--out", "r")
    rows = rows_of("r/robustness.csv")
    assert [row["level"] for row in rows] == ["0", "0.1", "0.5", "0.2", "far.yaml"] and "Action noise 0.1" in first.out
    for row, changes in zip(rows[2:], [{"action_noise": 0.5}, {"obs_noise": 0.2}, {"map": "far.yaml"}], strict=True):
        played = emix_cli.evaluate(study, 8, SCORING_SEED, **changes)
        assert float(row["mean_length"]) == pytest.approx(played.mean_length)
        assert float(row["mean_return"]) == pytest.approx(played.mean_return, rel=1e-4)
    surprise = emix_cli.evaluate(study, 8, SCORING_SEED, surprise=True).surprise_per_episode
    assert float(rows_of("r/runs.csv")[0]["surprise_per_episode"]) == pytest.approx(surprise, rel=1e-4)
    assert "Surprise an episode" in Path("r/report.md").read_text()
    assert len([*Path("r/figures").glob("robustness-*"), *Path("r/figures").glob("trade-*")]) == 4
    with playing_nothing():
        assert emix("report", "s", *LEVELS, "--on", "far.yaml").out in first.out


def test_a_kept_score_is_dropped_when_the_weights_or_the_battle_change(emix, study):
    def played():
        return emix("report", "s", "--episodes", 2, "--on", "far.yaml").err.count("Scoring")

    assert (played(), played()) == (1, 0)
    Path("far.yaml").write_text(Path("far.yaml").read_text().replace("limit: 9", "limit: 8"))
    assert (played(), played()) == (1, 0)
    checkpoint = load_checkpoint(study)
    checkpoint.networks["agent.fc2.bias"] += 1
    checkpoint.save(study / "ckpt.pt")
    assert (played(), played()) == (1, 0)


def test_kept_scores_are_tested_without_their_checkpoints(emix):
    store(HIGH, algo="emix")
    store(HIGH, algo="qmix")
    for number, rate in enumerate(LOW + HIGH):
        trial = {"checkpoint": "last", "steps": 400_000, "backend_version": "1", "episodes": 1000, "obs_noise": 0.1}
        score = {"episodes": 1000, "win_rate": rate, "mean_return": 1, "mean_length": 9, "observed_surprise": 1}
        Path(f"s/{number}/scores.json").write_text(
            json.dumps({"scores": [{"trial": trial, "weights": "", "score": score}]})
        )
    assert emix("report", "s", "--obs-noise", 0.1, "--out", "r").status == 0
    page = Path("r/report.md").read_text()
    disturbed = [section for section in page.split("\n## ") if "under disturbance: " in section.partition("\n")[0]]
    assert sum("the gru agent, a budget of 400k steps" in section.partition("\n|")[0] for section in disturbed) == 2
    assert {(row["agent"], row["steps"]) for row in rows_of("r/robustness.csv")} == {("gru", "400000")}
    assert "| 3m | None | 90.0 ± 7.9 (5) | 90.0 ± 7.9 (5) |" in page
    assert "| 3m | Observation noise 0.1 | 30.0 ± 15.8 (5) | **90.0 ± 7.9 (5)** |" in page
    assert "| 3m | Observation noise 0.1 | EMIX | QMIX | **-60.0** | -79.4 to -40.6 | 0.008 | 0.008 |" in page


def test_a_run_that_does_not_fit_the_other_battle_is_named(emix, study):
    train(spec_of(**TINY, map="2s3z", agent="gru"), Path("s/wide"))
    result = emix("report", "s", "--episodes", 2, "--on", "far.yaml")
    assert result.status == 0 and "not scored: wide. On far.yaml: the policy is for 5 agents" in result.err


def test_refusals(refused):
    store(HIGH)
    assert "it has no ckpt.pt to play" in refused("report", "s", "--action-noise", 0.1)
    assert "action_noise" in refused("report", "s", "--action-noise", "0.1,2")
    assert "obs_noise" in refused("report", "s", "--obs-noise", "0.1,")
    assert "up to 20 levels" in refused("report", "s", "--obs-noise", ",".join(map(str, range(21))))
    assert "--on takes battles" in refused("report", "s", "--on", "predator_prey")
