"""An agent on armies of other sizes, and on several battles at once."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import emix_cli
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.other_armies import agent_for
from tests.networks.agents import ByName
from tests.support import CPU, QUICK, TINY, RandomActor, collect, spec_of


@pytest.mark.parametrize("agent", ["set", ByName])
def test_it_plays_is_filmed_and_trains_on_in_a_larger_battle(emix, agent):
    emix_cli.train(spec_of(agent=agent, **TINY), "run")
    played = json.loads(emix("evaluate", "run", "--map", "8m_vs_9m", "--trust", "--episodes", 2, "--json").out)
    assert played["map"] == "8m_vs_9m" and played["mean_length"] > 5
    assert emix("replay", "run", "--map", "5m_vs_6m", "--trust", "--out", "paths.png").status == 0
    named = [] if agent == "set" else ["--agent", "tests.networks.agents:ByName"]
    held = "--set", "agent_hold_steps=1000"
    assert emix("train", "--map", "8m", "--init", "run", *named, *held, *QUICK, "--out", "next").status == 0
    before, after = (load_checkpoint(Path(name)) for name in ("run", "next"))
    assert after.shapes.n_agents == 8
    torch.testing.assert_close(after.agent_weights, before.agent_weights)


@pytest.mark.parametrize(
    ("agent", "other", "reason"),
    [
        ("set", "2s3z", "3m doesn't tell kinds of unit apart, but 2s3z tells apart stalker, zealot"),
        ("set", "2m_vs_1z", "3m has enemies without shields, but 2m_vs_1z has enemies with shields"),
        ("gru", "8m", "a policy trained with --agent set fits battles of any size"),
    ],
)
def test_a_battle_that_it_cannot_read_is_refused_with_the_reason(refused, agent, other, reason):
    emix_cli.train(spec_of(agent=agent, **TINY), "run")
    assert reason in refused("evaluate", "run", "--map", other)
    assert reason in refused("train", "--map", other, "--init", "run")


@pytest.mark.parametrize("names", [("3m", "5m_vs_6m", "8m"), ("terran_10_vs_11", "terran_5_vs_5")])
def test_each_of_several_battles_is_played_as_it_is_alone(names):
    folder = emix_cli.train(spec_of(map="+".join(reversed(names)), own_sizes=False, **TINY), "run")
    checkpoint, seeds = load_checkpoint(folder), range(2 * len(names))
    assert (checkpoint.spec.map, checkpoint.spec.learner.agent) == ("+".join(names), "set")
    together = collect(checkpoint.spec.task.open(len(seeds) + 1), emix_cli.load_policy(folder), seeds, True)
    for seed, (padded, outcome) in zip(seeds, together, strict=True):
        env = (task := spec_of(map=names[seed % len(names)]).task).open(1)
        [(episode, alone)] = collect(env, emix_cli.Policy(agent_for(checkpoint, task, env.shapes, CPU)), [seed], True)
        assert outcome == alone and not padded.lifetimes[env.shapes.n_agents :].any()
        np.testing.assert_array_equal(padded.actions[:, : env.shapes.n_agents], episode.actions)
        np.testing.assert_allclose(padded.state.sum(1), episode.state.sum(1) + 1, atol=1e-3)


@pytest.mark.parametrize("algo", ["emix", "coma", "mappo"])
def test_several_battles_train_resume_and_are_filmed_and_reported(emix, algo):
    assert emix("train", "--map", "3m,8m", "--algo", algo, *QUICK, "--keep-replay", "--out", "run").status == 0
    assert emix("train", "--resume", "run", "--steps", 600).status == 0
    assert emix("replay", "run", "--episodes", 2, "--figure", "strip", "--out", "strip.png").status == 0
    assert "3m+8m" in emix("report", "run", "--episodes", 2).out


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (["3m+2s3z", "--agent", "set"], "one agent can't read all of these battles: 2s3z tells apart"),
        (["3m+predator_prey"], "predator_prey is none"),
        (["3m+8m", "--backend", "sc2"], "one at a time"),
    ],
)
def test_battles_that_cannot_go_together_are_refused(refused, line, reason):
    assert reason in refused("train", "--map", *line)


def test_a_round_may_leave_a_battle_out():
    [(episode, _)] = collect(spec_of(map="3m+8m").task.open(1), RandomActor(), [0], True)
    assert (episode.lifetimes > 0).tolist() == [True] * 3 + [False] * 5
