"""Runs whose first steps are trained on a smaller battle."""

import pytest

import emix_cli
from emix_cli.errors import UsageError
from emix_cli.spec.origin import is_same_recipe
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.history import read_tests
from emix_cli.storage.migrations import upgraded_spec
from emix_cli.study.reading import read_results
from tests.support import QUICK, TINY, spec_of, stop_halfway, train

WARMED = TINY | {"map": "5m_vs_6m", "warm_up_map": "3m", "warm_up_map_steps": 250, "steps": 600, "agent_hold_steps": 0}
# What 5m_vs_6m has by default, and 3m has not.
SAME = {"agent": "set", "epsilon_steps": 400_000, "updates_per_episode": 0.1}


def test_the_warm_up_is_the_smaller_battles_own_run_and_its_steps_count(tmp_path):
    held = train(spec_of(**WARMED | {"agent_hold_steps": 10**6}), tmp_path / "study" / "held")
    alone = train(
        spec_of(**WARMED | {"map": "3m", "warm_up_map": None, "warm_up_map_steps": 0, "steps": 250} | SAME), "3m"
    )
    first, last = load_checkpoint(held.warm_up.path), load_checkpoint(held.path)
    assert first.digest == load_checkpoint(alone.path).digest
    assert all(weight.equal(first.agent_weights[name]) for name, weight in last.agent_weights.items())
    tests = read_tests(held)
    assert 250 <= tests[0]["step"] == first.step < 600 <= tests[-1]["step"] < 900
    assert tests[0]["seconds"] >= read_tests(held.warm_up)[-1]["seconds"]
    [result], left_out = read_results(tmp_path / "study", False, 2)
    assert (result.spec.map, left_out) == ("5m_vs_6m", [])


@pytest.mark.parametrize("warm_up_map_steps", [50, 500], ids=["after it", "during it"])
def test_a_run_resumes_exactly(warm_up_map_steps):
    spec = spec_of(**WARMED | {"warm_up_map_steps": warm_up_map_steps, "steps": 900})
    whole = train(spec, "whole")
    assert load_checkpoint(emix_cli.resume(stop_halfway(spec, "cut"))).digest == load_checkpoint(whole.path).digest


def test_the_command_says_so(emix):
    result = emix("train", "--map", "protoss_10_vs_11", *QUICK, "--steps", 450)
    assert result.status == 0 and "steps are a warm-up on protoss_5_vs_5" in result.err
    assert "on protoss_10_vs_11" in result.err and "Resuming" not in result.err


def test_a_default_warm_up_keeps_its_share_and_gives_way_to_other_starts():
    usual, short = (spec_of(map="terran_20_vs_20", **more).learner for more in ({}, {"steps": "100k"}))
    assert short.warm_up_map_steps / short.steps == pytest.approx(usual.warm_up_map_steps / usual.steps, abs=1e-4)
    for other in {"init": "a.pt"}, {"agent": "gru"}, {"share_parameters": False}, {"warm_up_map": None}:
        assert spec_of(map="terran_20_vs_20", **other).warm_up is None
    assert spec_of(map="terran_20_vs_20", preset="paper").warm_up is None


class Brief(emix_cli.Qmix):
    defaults = {"all": {"steps": 1600}}


class Wrapping(emix_cli.Qmix):
    def make_agent(self):
        return super().make_agent()


def test_a_default_warm_up_suits_a_users_method():
    assert spec_of(map="terran_20_vs_20", algo=Brief).learner.warm_up_map_steps == 1500
    assert spec_of(map="terran_20_vs_20", algo=Wrapping).warm_up is None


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
