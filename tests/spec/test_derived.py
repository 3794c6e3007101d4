"""A value that follows from others is worked out again when they change."""

from pathlib import Path
from types import SimpleNamespace

import pytest

import emix_cli
from emix_cli.base.errors import UsageError
from emix_cli.base.validation import dump_yaml
from emix_cli.envs.battle.scenario.scenario import battle_names
from emix_cli.networks.plain_agents import GruAgent, MlpAgent
from tests.support import DATA, learner_of, spec_of

LARGE = {"map": "protoss_20_vs_20"}
START = str(DATA / "format_3" / "finished" / "several" / "ckpt.pt")
CHANGES = [
    ({"map": "3m", "init": START}, {"init": None}),
    ({"map": "3m", "init": START}, {"steps": 9000}),
    ({"map": "3m", "init": START}, {"epsilon_end": 0.2}),
    ({"map": "3m", "init": START, "algo": "qmix"}, {"algo": "vdn"}),
    ({"map": "3m", "init": START, "algo": "mappo"}, {"algo": "qmix"}),
    ({"map": "3m"}, {"init": START}),
    (LARGE | {"steps": 200_000}, {"steps": 1_600_000}),
    (LARGE, {"steps": 200_000}),
    (LARGE, {"warm_up_map": None}),
    (LARGE, {"warm_up_map_steps": 100_000}),
    (LARGE, {"agent": "gru"}),
    (LARGE, {"share_parameters": False}),
    (LARGE | {"share_parameters": False}, {"share_parameters": True}),
    (LARGE, {"map": "terran_10_vs_10"}),
    (LARGE, {"map": "3m"}),
    ({"map": "3m", "td_lambda": 0.3}, LARGE),
    ({"map": "3m", "td_lambda": 0.3}, {"preset": "paper"}),
    ({"map": "3m", "td_lambda": 0.3}, {"algo": "mappo"}),
    ({"map": "3m"}, {"backend": "sc2"}),
    ({"map": "3m", "algo": "mappo", "envs": 128}, {"envs": 8}),
]


def stored(values):
    Path("spec.yaml").write_bytes(dump_yaml(values))
    return "spec.yaml"


@pytest.mark.parametrize(("first", "change"), CHANGES, ids=lambda each: "-".join(each))
def test_a_stored_spec_with_a_change_is_what_the_same_choices_give_afresh(first, change):
    spec, fresh = emix_cli.make_spec(**first), emix_cli.make_spec(**first | change)
    assert emix_cli.make_spec(stored(spec.flat())) == spec
    assert emix_cli.make_spec(stored(spec.flat()), **change) == fresh != spec


@pytest.mark.parametrize(("first", "change"), [CHANGES[n] for n in (0, 1, 2, 6, 7, 8)], ids=lambda each: "-".join(each))
def test_so_is_one_that_was_edited(first, change):
    edited = stored(emix_cli.make_spec(**first).flat() | change)
    assert emix_cli.make_spec(edited).learner == emix_cli.make_spec(**first | change).learner


def test_a_value_that_was_chosen_or_edited_stays():
    flat = spec_of(**LARGE, agent_hold_steps=7).flat() | {"agent_rate_share": 0.5, "epsilon_steps": 123}
    spec = emix_cli.make_spec(stored(flat), steps=200_000, map="terran_20_vs_20")
    assert (spec.learner.agent_hold_steps, spec.learner.agent_rate_share, spec.learner.epsilon_steps) == (7, 0.5, 123)
    assert set(spec.origin.derived) == {"warm_up_map", "warm_up_map_steps"}


def test_the_specs_of_release_0_3_follow_too():
    frozen, started = (DATA / "format_3" / "finished" / name / "spec.yaml" for name in ("default_warm_up", "init"))
    assert "agent_rate_share: 0.0\n" in frozen.read_text()
    assert emix_cli.make_spec(frozen, steps="1.8M").learner.agent_rate_share == 0.2
    settings = emix_cli.make_spec(started, init=None).learner
    assert (settings.agent_rate_share, settings.agent_hold_steps, settings.epsilon_start) == (1, 0, 1)


@pytest.mark.parametrize("steps", [10, 2000, "200k", 2e5, 2_000_000])
def test_no_default_freezes_the_agent(steps):
    for name in battle_names():
        settings = spec_of(map=name, steps=steps).learner
        assert settings.agent_share(settings.steps - 1) >= 0.02, name


nets = SimpleNamespace(agent=MlpAgent)


def stock_network(method):
    return emix_cli.Qmix.make_agent(method)


class ThroughAName(emix_cli.Qmix):
    def make_agent(self):
        return nets.agent(self.shapes, 8)


class Discarding(emix_cli.Qmix):
    def make_agent(self):
        return MlpAgent(super().make_agent().shapes, 8)


class ThroughAHelper(emix_cli.Qmix):
    def make_agent(self):
        return stock_network(self)


class KnowingTwo(emix_cli.Qmix):
    def make_agent(self):
        return (emix_cli.SetAgent if self.settings.agent == "set" else GruAgent)(self.shapes, 16)


@pytest.mark.parametrize("algo", [ThroughAName, Discarding])
def test_a_method_that_builds_its_agent_says_so_however_it_is_written(algo):
    assert spec_of(algo=algo, map="MMM2").learner.agent == "own" and type(learner_of(algo).agent) is MlpAgent
    with pytest.raises(UsageError, match="takes no other"):
        spec_of(algo=algo, agent="set")


def test_a_method_that_takes_the_named_agent_gets_it_however_it_is_written():
    assert spec_of(algo=ThroughAHelper, map="MMM2").learner.agent == "set"
    assert type(learner_of(ThroughAHelper, agent="mlp").agent) is MlpAgent
    assert type(learner_of(KnowingTwo).agent) is GruAgent
    with pytest.raises(UsageError, match="builds no mlp agent"):
        spec_of(algo=KnowingTwo, agent="mlp")
    with pytest.raises(UsageError, match="agent=own is for"):
        spec_of(agent="own")
