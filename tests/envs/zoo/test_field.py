"""The environments and configs in tests/data/field. Each file there states its right value."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import emix_cli
from emix_cli.base.status import notes_to
from emix_cli.envs.zoo.adapter import ZooTeam
from tests.support import DATA

FIELD = DATA / "field"


@pytest.fixture(autouse=True)
def importable_and_quiet(monkeypatch):
    monkeypatch.syspath_prepend(FIELD)
    with notes_to(lambda _: None):
        yield


def last_available(moment):
    return moment.avail.shape[1] - 1 - moment.avail[:, ::-1].argmax(1)


def return_of(team, seed=0, policy=last_available):
    moment, total = team.reset(seed), 0
    while not (moment.terminated or moment.truncated):
        moment = team.step(policy(moment))
        total += moment.reward
    return total


def team_of(name):
    return ZooTeam(f"{name}:make", {}, None, None, False)


RETURNS = {"tuple_action": 4, "part_masks": 5, "method_masks": 5, "dict_results": 14}
RETURNS |= {"late_pay": 16, "respawn": 20, "late_join": 6}


@pytest.mark.parametrize("name", RETURNS)
def test_the_return(name):
    assert return_of(team_of(name)) == RETURNS[name]


def test_int_space():
    assert return_of(team_of("int_space"), policy=lambda moment: moment.obs[:, 0] > 0.5) == 12


def test_step_chance():
    first, second = team_of("step_chance"), team_of("step_chance")
    returns = [return_of(first, seed) for seed in (1, 2, 3)]
    assert len(set(returns)) == 3 and [return_of(second, seed) for seed in (3, 2, 1)] == returns[::-1]


SEATS = """
import sys
sys.path[:0] = sys.argv[1:]
from emix_cli.envs.zoo.task import ZooTask
env = ZooTask("seats", "hash_order:make", {}).open(1)
env.reset([0])
print(env.step([[0, 1, 2, 3, 4, 5]]).reward[0])
env.close()
"""


def test_hash_order():
    def score(hash_seed, *flags):
        command = [sys.executable, *flags, "-c", SEATS, Path(emix_cli.__file__).parents[1], FIELD]
        return float(subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": hash_seed}))

    assert score("1") == score("2") == score("3", "-E")


def test_gymma_limit():
    policy = emix_cli.load_policy(
        emix_cli.train(emix_cli.make_spec(FIELD / "gymma_limit.yaml", trust=True, device="cpu"))
    )
    # The observation, no previous action, and the first agent's id.
    values, _ = policy.agent.step(torch.tensor([[1.0, 0, 0, 1, 0]]), torch.zeros(1, policy.agent.memory_size))
    assert values.max().item() == pytest.approx(1, abs=0.5)


def test_soft_tests():
    folder = emix_cli.train(emix_cli.make_spec(FIELD / "soft_tests.yaml", trust=True, device="cpu"))
    first = json.loads((folder / "metrics.jsonl").read_text().splitlines()[0])
    assert first["mean_return"] == pytest.approx(5, abs=1.5)


def test_smacv2_file():
    spec = emix_cli.make_spec(FIELD / "smacv2_file.yaml")
    assert spec == emix_cli.make_spec(map="protoss_10_vs_11", steps=100, test_episodes=1)
