"""The general agent, and set agents on battles with their kinds in another order."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

import emix_cli
from emix_cli import Batch, Policy
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.networks.fused_agent import FusedGeneralAgent
from emix_cli.networks.general_agent import GeneralAgent
from emix_cli.play.rounds import Rounds
from emix_cli.storage.checkpoint import load_checkpoint
from tests.support import CPU, TINY, RandomActor, collect, spec_of


def episodes_of(task, count=3):
    return [episode for episode, _ in collect(task.open(count), RandomActor(), range(count), True)]


@pytest.mark.parametrize("hidden_size", [32, 128])
@pytest.mark.parametrize("name", ["3m", "2s_vs_1sc", "2s3z", "MMM2", "terran_5_vs_5"])
def test_its_twin_has_its_outputs_and_gradients(name, hidden_size):
    task = spec_of(map=name).task
    fused, plain = (kind(task.shapes(), hidden_size) for kind in (FusedGeneralAgent, GeneralAgent))
    plain.load_state_dict(fused.state_dict())
    batch = Batch(episodes_of(task), True, CPU)
    outputs = [agent.unroll(batch).now for agent in (fused, plain)]
    assert fused.kernel_weights()
    torch.testing.assert_close(*outputs, atol=1e-5, rtol=1e-4)
    for each in outputs:
        each.square().mean().backward()
    for ours, theirs in zip(fused.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-5, rtol=1e-3)


def test_compiled_play_is_plain_play():
    task = spec_of(map="terran_5_vs_5").task
    policy, rounds = Policy(FusedGeneralAgent(task.shapes(), 128)), Rounds(task.open(4), keeps_episodes=False)
    assert not rounds.why_in_python(policy)
    compiled, plain = (rounds.play(policy, range(4), watcher) for watcher in (None, lambda *_: None))
    for ours, theirs in zip(compiled, plain, strict=True):
        assert ours.outcome == pytest.approx(theirs.outcome)


def relabelled(name, order):
    return smac_map(name).model_dump(mode="json", exclude_none=True) | {"name": "other", "type_order": order}


@pytest.mark.parametrize(
    ("agent", "name", "order"),
    [
        ("general", "8m", ["zealot", "marine"]),
        ("general", "protoss_5_vs_5", ["colossus", "zealot", "stalker"]),
        ("set", "protoss_5_vs_5", ["colossus", "zealot", "stalker"]),
        ("set", "2s3z", ["zealot", "stalker"]),
    ],
)
def test_the_order_of_the_kinds_changes_no_episode(agent, name, order):
    run = emix_cli.train(spec_of(map=name, agent=agent, **TINY), "run")
    tasks = {}, {"scenario": relabelled(name, order)}
    own, moved = (emix_cli.evaluate(run, 2, trace=True, action_noise=0.5, **task).trace for task in tasks)
    assert (own["action"] >= 6).any() and own["q_value"] == pytest.approx(moved["q_value"], abs=1e-5)


def test_a_protoss_policy_plays_and_trains_on_1c3s5z():
    run = emix_cli.train(spec_of(map="protoss_5_vs_5", **TINY), "run")
    assert emix_cli.evaluate(run, 2, map="1c3s5z", trace=True).mean_length > 5
    moved = load_checkpoint(emix_cli.train(emix_cli.make_spec(map="1c3s5z", init=run, agent_hold_steps=9999, **TINY)))
    torch.testing.assert_close(moved.agent_weights, emix_cli.load_policy(run, map="1c3s5z").agent.state_dict())


def test_it_is_told_of_the_battle_that_it_plays_even_where_the_sizes_are_equal():
    run = emix_cli.train(spec_of(map="3m", agent="general", **TINY), "run")
    marines, zerglings = (emix_cli.load_policy(run, map=name).agent for name in ("3m", "3zg"))
    assert marines.shapes.input_size == zerglings.shapes.input_size
    inputs, hidden = torch.ones(1, marines.shapes.input_size), torch.zeros(1, 64)
    assert not torch.allclose(marines.step(inputs, hidden)[0], zerglings.step(inputs, hidden)[0])


def test_it_refuses_what_is_no_plain_battle(refused):
    assert "general agent needs one battle" in refused("train", "--map", "predator_prey", "--agent", "general")
    shapes = smac_map("3m").shapes
    with pytest.raises(emix_cli.UsageError, match="one battle at a time"):
        GeneralAgent(replace(shapes, layout=replace(shapes.layout, setting=None)), 64)
    assert not list(Path().glob("runs/*"))
