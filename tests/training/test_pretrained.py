"""The generalist that comes with emix."""

import json
from pathlib import Path

import pytest

import emix_cli
from benchmarks.generalist.curriculum import CURRICULUM, HELD_OUT
from benchmarks.published.generalist import measured
from emix_cli.base.pretrained import pretrained_file
from emix_cli.storage.checkpoint import load_checkpoint
from tests.support import TINY

NAME = "pretrained:generalist"


def test_it_is_small_and_is_the_one_that_was_measured():
    assert pretrained_file(NAME).stat().st_size <= 2_000_000
    assert load_checkpoint(Path(NAME)).digest == measured()["digest"], "run python -m benchmarks.generalist score"


def test_no_held_out_map_is_a_lesson_under_another_name():
    def armies(name):
        setting = emix_cli.make_spec(map=name).task.shapes().layout.setting
        return tuple(sorted(setting.allies)), tuple(sorted(setting.enemies))

    assert not set(map(armies, HELD_OUT)) & set(map(armies, CURRICULUM))


def test_it_wins_as_published_with_no_training(emix):
    played = json.loads(emix("evaluate", NAME, "--map", "7sz+2s4z+corridor", "--episodes", 120, "--json").out)
    for name, own in played["by_map"].items():
        assert own["win_rate"] == pytest.approx(measured()["win_rates"][name], abs=0.25)
    assert emix("replay", NAME, "--map", "3m", "--out", "video.gif").status == 0


def test_a_run_that_starts_from_it_says_so_in_its_report(emix, refused):
    run = emix_cli.train(emix_cli.make_spec(map="4m", init=NAME, **TINY), "run")
    assert emix_cli.make_spec(run / "spec.yaml").learner.agent == "general"
    assert f"starting weights from {NAME}" in " ".join(emix("report", run, "--episodes", 4).out.split())
    assert "did you mean 'generalist'" in refused("evaluate", "pretrained:generalits")
