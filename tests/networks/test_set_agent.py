import json

import pytest
import torch

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.networks.set_agent import SetAgent
from tests.support import PLAYING_METHODS, QUICK, spec_of, train


def agent_and_inputs(name):
    shapes = smac_map(name).shapes
    torch.manual_seed(0)
    inputs = torch.rand(shapes.n_agents, shapes.input_size)
    inputs[:, -shapes.n_agents :] = torch.eye(shapes.n_agents)
    return SetAgent(shapes, 16), inputs


def values(agent, inputs):
    return agent.step(inputs, torch.zeros(len(inputs), 16))[0]


def reordered(inputs, start, order, width):
    inputs, end = inputs.clone(), start + len(order) * width
    inputs[:, start:end] = inputs[:, start:end].unflatten(1, (-1, width))[:, order].flatten(1)
    return inputs


def test_reordering_enemies_reorders_the_attacks_and_reordering_allies_changes_nothing():
    agent, inputs = agent_and_inputs("protoss_5_vs_5")
    enemies, allies, order = (
        agent.shapes.layout.observation["enemies"],
        agent.shapes.layout.observation["allies"],
        [3, 0, 4, 2, 1],
    )
    moved = reordered(inputs, enemies.start, order, len(enemies.columns))
    moved = reordered(moved, agent.shapes.obs_size + 6, order, 1)
    moved = reordered(moved, allies.start, [2, 0, 3, 1], len(allies.columns))
    torch.testing.assert_close(values(agent, moved), reordered(values(agent, inputs), 6, order, 1))


@pytest.mark.parametrize("seat", range(5))
def test_a_heal_is_valued_from_the_row_of_the_ally_that_it_aims_at(seat):
    agent, inputs = agent_and_inputs("terran_5_vs_5")
    allies, others = agent.shapes.layout.observation["allies"], [other for other in range(5) if other != seat]
    with torch.no_grad():
        agent.enemy.weight.zero_()
    swapped = reordered(inputs, allies.start, [3, 1, 2, 0], len(allies.columns))
    order = list(range(5))
    order[others[0]], order[others[3]] = others[3], others[0]
    before, after = values(agent, inputs), values(agent, swapped)
    torch.testing.assert_close(after[seat], reordered(before, 6, order, 1)[seat])
    assert not torch.allclose(after[seat], before[seat])


@pytest.mark.parametrize("name", ["2m_vs_1z", "MMM2", "zerg_20_vs_23"])
def test_it_fits_any_battle(name):
    agent, inputs = agent_and_inputs(name)
    assert values(agent, inputs).isfinite().all()


def test_it_needs_a_battle():
    with pytest.raises(UsageError, match="set agent needs a battle"):
        train(spec_of(map="predator_prey", agent="set"), "run")


@pytest.mark.parametrize("agent", ["gru", "set"])
@pytest.mark.parametrize("algo", [name for name in PLAYING_METHODS if name != "mat"])
def test_every_method_trains_and_evaluates_on_smacv2(emix, algo, agent):
    options = "--map", "terran_5_vs_5", "--algo", algo, "--agent", agent, "--steps", 300
    assert emix("train", *QUICK, *options, "--out", "run").status == 0
    played = emix("evaluate", "run", "--episodes", 2, "--map", "zerg_5_vs_5", "--json")
    assert json.loads(played.out)["mean_length"] > 5


def test_its_checkpoint_replays_but_is_no_pymarl_agent(emix, refused):
    emix("train", *QUICK, "--map", "protoss_5_vs_5", "--agent", "set", "--steps", 100, "--out", "run")
    assert emix("replay", "run", "--episodes", 2, "--surprise").status == 0
    assert "--agent gru" in refused("export", "run", "--out", "agent.th")
    assert "add --agent set" in refused("train", "--map", "protoss_5_vs_5", "--init", "run", "--agent", "gru")
