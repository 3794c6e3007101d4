"""The real smac and pysc2 clients, against the stand-in game."""

import importlib.util
import json
import sys
from contextlib import closing
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

from emix_cli.envs.starcraft.installation import check_smac
from tests.envs.starcraft.install import install_game
from tests.support import RandomActor, spec_of, survivors

SMAC = check_smac()
pytestmark = [
    pytest.mark.skipif(SMAC.remedy is not None, reason=f"smac: {SMAC.found}"),
    pytest.mark.skipif(not importlib.util.find_spec("websockets"), reason="the stand-in game needs websockets"),
    pytest.mark.skipif(sys.platform != "linux", reason="the stand-in game is a Linux script"),
]


@pytest.fixture(autouse=True)
def game(monkeypatch):
    root = str(Path(__file__).parents[3])
    program = f"import sys; sys.path.append({root!r}); from tests.envs.starcraft.stand_in import main; main()"
    return install_game(monkeypatch, f"#!{sys.executable}\n{program}\n")


@pytest.mark.parametrize("name", ["3m", "MMM2", "2s3z", "so_many_baneling"])
def test_both_back_ends_give_the_same_numbers_for_the_same_units(name):
    actor, simulator = RandomActor(), spec_of(map=name).task.open(1)
    with closing(spec_of(map=name, backend="sc2").task.open(1)) as real:
        assert real.shapes == simulator.shapes
        for seed in 5, 6:
            theirs, ours = real.reset([seed]), simulator.reset([seed])
            while True:
                for field in ours._fields:
                    np.testing.assert_allclose(getattr(theirs, field), getattr(ours, field), atol=1e-5, err_msg=field)
                if ours.over[0]:
                    break
                actions = actor.act(ours, None)
                theirs, ours = real.step(actions), simulator.step(actions)
    assert survivors() == []


def test_training_recovers_from_a_crash(emix, game):
    (game / "crash-80").touch()
    settings = "envs=2", "batch_episodes=2", "test_episodes=1", "test_every=1000"
    options = [word for setting in settings for word in ("--set", setting)]
    assert emix("train", "--map", "3m", "--backend", "sc2", "--steps", 250, "--out", "run", *options).status == 0
    last = json.loads(Path("run/metrics.jsonl").read_text().splitlines()[-1])
    assert last["lost_episodes"] == 1 and last["updates"] > 0 and survivors() == []
    assert json.loads(Path("run/provenance.json").read_text())[0]["backend_version"] == "4.10.0.75689"


def test_a_crash_in_the_first_episode_leaves_the_reward_scale_alone(emix, game, tiny_run):
    def episodes():
        return json.loads(emix("evaluate", tiny_run.path, "--backend", "sc2", "--episodes", 1, "--json").out)[
            "episodes"
        ]

    undisturbed = episodes()
    (game / "crash-3").touch()
    assert episodes() == undisturbed and not (game / "crash-3").exists()


def test_the_games_replay_file_and_our_gif(emix, tiny_run):
    assert emix("replay", tiny_run.path, "--out", "battle.SC2Replay", "--episodes", 2).status == 0
    assert Path("battle.SC2Replay").read_text() == "stand-in replay of 2 episodes"
    assert emix("replay", tiny_run.path, "--backend", "sc2").status == 0
    assert len(imageio.imread("video.gif", index=None)) > 20 and survivors() == []


def test_a_version_that_pysc2_cannot_find_is_one_line(refused, tiny_run):
    options = "--backend", "sc2", "--set", "env_args.game_version=4.9.0"
    assert "Unknown game version: 4.9.0" in refused("evaluate", tiny_run.path, *options, status=1)
