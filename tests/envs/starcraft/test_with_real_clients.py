"""The real smac, smacv2 and pysc2 clients, against the stand-in game."""

import json
import sys
from contextlib import closing
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.envs.starcraft.installation import check_smac
from emix_cli.stand_in.folder import install
from tests.envs.starcraft.install import install_game
from tests.support import QUICK, RandomActor, spec_of, survivors

SMAC, SMACV2 = check_smac(), check_smac("smacv2")
needs_smacv2 = pytest.mark.skipif(SMACV2.remedy is not None, reason=f"smacv2: {SMACV2.found}")
pytestmark = [
    pytest.mark.skipif(SMAC.remedy is not None, reason=f"smac: {SMAC.found}"),
    pytest.mark.skipif(sys.platform != "linux", reason="the stand-in game is a Linux script"),
]


@pytest.fixture(autouse=True)
def game(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    return install(install_game(monkeypatch), "from tests.envs.starcraft.pretended_game import main; main()")


def side_by_side(name, env_args, seeds=(5, 6)):
    """The real back end's timestep and the simulator's, at each moment of the same battles."""
    actor, simulator = RandomActor(), spec_of(map=name, env_args=env_args).task.open(1)
    with closing(spec_of(map=name, env_args=env_args, backend="sc2").task.open(1)) as real:
        assert real.shapes == simulator.shapes and real.shapes.layout == simulator.shapes.layout
        for seed in seeds:
            yield real.reset([seed]), (ours := simulator.reset([seed]))
            while not ours.over[0]:
                actions = actor.act(ours, None)
                yield real.step(actions), simulator.step(actions)
    assert survivors() == []


def assert_same(theirs, ours, but=None):
    for field in set(ours._fields) - {but}:
        np.testing.assert_allclose(getattr(theirs, field), getattr(ours, field), atol=1e-5, err_msg=field)


@pytest.mark.parametrize("name", ["3m", "MMM2", "2s3z", "so_many_baneling"])
def test_both_back_ends_give_the_same_numbers_for_the_same_units(name):
    for theirs, ours in side_by_side(name, {}):
        assert_same(theirs, ours)


@needs_smacv2
@pytest.mark.parametrize(
    ("name", "env_args"),
    [
        ("protoss_5_vs_5", {}),
        ("terran_10_vs_11", {}),
        ("zerg_5_vs_5", {"use_unit_ranges": False}),
        ("terran_5_vs_5", {"action_mask": False}),
    ],
)
def test_a_seed_gives_the_same_smacv2_battle_on_both_back_ends(game, name, env_args):
    (game / "strict").touch()
    for theirs, ours in side_by_side(name, env_args, range(5, 9)):
        assert_same(theirs, ours)


@needs_smacv2
@pytest.mark.parametrize("env_args", [{"wipe_enemy_rows": True}, {"prob_obs_enemy": 0}, {"prob_obs_enemy": 0.5}])
def test_both_back_ends_hide_about_as_many_enemies(game, env_args):
    (game / "strict").touch()
    block, seen = smac_map("zerg_10_vs_10").layout.observation["enemies"], np.zeros(2)
    for timesteps in side_by_side("zerg_10_vs_10", env_args, range(5, 13)):
        assert_same(*timesteps, but="obs")
        seen += [each.obs[..., block.start : block.end].reshape(10, 10, -1).any(2).sum() for each in timesteps]
    assert seen[0] == pytest.approx(seen[1], rel=0.1)


@needs_smacv2
def test_a_smacv2_checkpoint_moves_between_the_back_ends(emix, game):
    (game / "crash-20").touch()
    options = "--map", "protoss_5_vs_5", *QUICK, "--agent", "set", "--steps", 200
    assert emix("train", *options, "--out", "sim").status == 0
    assert emix("train", *options, "--backend", "sc2", "--init", "sim", "--out", "real").status == 0
    assert json.loads(emix("evaluate", "real", "--backend", "sim", "--json").out)["backend"] == "sim"
    assert emix("replay", "sim", "--backend", "sc2").status == 0 and len(imageio.imread("video.gif", index=None)) > 20
    assert emix("replay", "real", "--out", "battle.SC2Replay").status == 0 and survivors() == []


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


def test_the_stand_in_itself_never_passes_for_the_game(refused, game, tiny_run):
    install(game)
    for name in "3m", "8m":
        (game / "Maps" / "SMAC_Maps" / f"{name}.SC2Map").write_text("")
    assert "stand-in (simulator 2), which is not the game" in refused(
        "evaluate", tiny_run.path, "--backend", "sc2", status=1
    )
