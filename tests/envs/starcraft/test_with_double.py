"""The adapter against a scripted double of StarCraft2Env."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import imageio.v3 as imageio
import pytest

from emix_cli.envs.starcraft.installation import check_game, check_smac
from emix_cli.storage.checkpoint import load_checkpoint
from tests.envs.starcraft.install import install_game
from tests.support import QUICK, RandomActor, collect, spec_of, survivors, wait_until

DOUBLE = Path(__file__).parent / "double"
TRAIN = "train", "--map", "3m", "--backend", "sc2", *QUICK


@pytest.fixture(autouse=True)
def game(monkeypatch):
    monkeypatch.syspath_prepend(DOUBLE)
    monkeypatch.setenv("PYTHONPATH", str(DOUBLE), prepend=os.pathsep)
    return install_game(monkeypatch)


def script(game, *faults):
    for number, fault in enumerate(faults):
        (game / f"fault-{fault}{number}").touch()


def launches(game):
    return [json.loads(file.read_text()) for file in game.glob("*.pid")]


def test_training_on_several_games_and_moving_the_checkpoint_to_the_simulator(emix, game):
    script(game, "crash", "later-crash")
    arguments = "--set", "env_args.difficulty=7", "--set", "env_args.game_version=4.10.0", "--set", "test_episodes=1"
    trained = emix(*TRAIN[:5], "--steps", 100, "--set", "batch_episodes=4", *arguments, "--out", "run")
    assert trained.status == 0 and "StarCraft II, " in trained.err and survivors() == []
    assert len({launch["seed"] for launch in launches(game)}) >= 4
    assert {(launch["difficulty"], launch["game_version"]) for launch in launches(game)} == {("7", "4.10.0")}
    last = json.loads(Path("run/metrics.jsonl").read_text().splitlines()[-1])
    assert (last["lost_episodes"], last["train_return"], last["step"]) == (1, pytest.approx(20), 5 * last["episodes"])
    assert json.loads(Path("run/provenance.json").read_text())[0]["backend_version"] == "4.10.0.75689"
    assert load_checkpoint(Path("run")).backend_version == "4.10.0.75689"
    assert json.loads(emix("evaluate", "run", "--backend", "sim", "--json").out)["backend"] == "sim"


@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_study_runs_under_the_published_protocol_and_is_reported_as_the_games(emix):
    line = "sweep", "table1", "--preset", "paper", "--backend", "sc2", "--map", "3m", "--algo", "emix", "--seeds", 1
    short = "--steps", 30, "--set", "batch_episodes=4", "--set", "test_episodes=1", "--episodes", 3
    swept = emix(*line, *short, "--device", "cpu", "--out", "s")
    assert swept.status == 0 and survivors() == []
    report = emix("report", "s").out
    assert "StarCraft II 4.10.0.75689, paper preset" in report and "100.0 (1" in report and "simulator" not in report


def test_a_simulator_checkpoint_is_fine_tuned_on_the_game(emix, tiny_run):
    assert emix(*TRAIN, "--steps", 20, "--init", tiny_run.latest, "--out", "run").status == 0
    assert load_checkpoint(Path("run")).spec.backend == "sc2"


@pytest.mark.parametrize(
    "fault", [None, "no-map", "crash", "later-crash", "no-relaunch", "first-reset", "later-reset", "slow-spawn"]
)
def test_no_fault_gives_a_short_episode_stale_units_or_a_shrunken_reward(emix, game, tiny_run, fault):
    script(game, *[fault] * bool(fault))
    report = json.loads(emix("evaluate", tiny_run.path, "--backend", "sc2", "--episodes", 3, "--envs", 1, "--json").out)
    assert report["episodes"] == [{"won": True, "return": pytest.approx(20), "length": 5}] * 3
    assert report["observed_surprise"] == pytest.approx(30 * 0.2**2)
    assert (report["backend"], report["backend_version"]) == ("sc2", "4.10.0.75689")
    assert not list(game.glob("fault-*")) and survivors() == []
    assert fault or len(launches(game)) == 1


def test_a_reset_in_mid_episode_neither_leaks_a_game_nor_shrinks_the_reward():
    with closing(spec_of(backend="sc2").task.open(1)) as env:
        env.reset([0])
        assert collect(env, RandomActor(), [1], True)[0][1].total_reward == pytest.approx(20)
    assert survivors() == []


def test_a_timeout_is_told_from_a_true_end(game):
    script(game, "timeout")
    with closing(spec_of(backend="sc2", env_args={"obs_timestep_number": True}).task.open(1)) as env:
        assert [collect(env, RandomActor(), [0], False)[0][0].terminal for _ in range(2)] == [False, True]
        assert env.shapes.obs_size == 31


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (["no-map"] * 3, "didn't start: ValueError: Map '3m.SC2Map' not found"),
        (["first-reset"] * 3, "didn't start"),
        (["crash"] * 5, "crashed in every episode of 5 rounds"),
        (["hang"], "no answer to step in 3 s"),
    ],
)
def test_a_game_that_cannot_play_is_an_error_and_is_not_left_running(emix, game, tiny_run, faults, cause):
    script(game, *faults)
    result = emix("evaluate", tiny_run.path, "--backend", "sc2", "--episodes", 1, "--set", "worker_timeout=3")
    assert (result.status, result.out) == (1, "") and cause in result.err and survivors() == []


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL", "SIGINT"])
def test_no_game_outlives_its_parent(game, how):
    script(game, "hang")
    command = [sys.executable, "-m", "emix_cli", *TRAIN, "--set", "worker_timeout=8"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as parent:
        assert wait_until(lambda: not list(game.glob("fault-*")))
        parent.send_signal(getattr(signal, how))
    assert parent.returncode != 0 and survivors() == []


def test_the_games_own_replay_lands_at_exactly_the_path_with_every_episode(emix, game, tiny_run):
    script(game, "later-crash")
    assert emix("replay", tiny_run.path, "--out", "my battle.SC2Replay", "--episodes", 2).status == 0
    assert Path("my battle.SC2Replay").read_text() == "2 episodes"


def test_the_games_own_replay_holds_no_rehearsal_of_an_attack(emix, game, tiny_run):
    assert emix("replay", tiny_run.path, "--out", "battle.SC2Replay", "--episodes", 2, "--attack", "worst").status == 0
    assert Path("battle.SC2Replay").read_text() == "2 episodes"


def test_a_replay_that_the_game_does_not_write_fails_loudly(refused, game, tiny_run):
    script(game, "no-replay")
    assert "wrote no replay" in refused("replay", tiny_run.path, "--out", "battle.SC2Replay", status=1)
    assert "only the real game" in refused("replay", tiny_run.path, "--out", "battle.SC2Replay", "--backend", "sim")
    assert not Path("battle.SC2Replay").exists()


def test_a_gif_of_the_real_games_units(emix, game, tiny_run):
    script(game, "crash")
    assert "victory after 5 steps" in emix("replay", tiny_run.path, "--backend", "sc2").out
    assert len(imageio.imread("video.gif", index=None)) == 21


@pytest.mark.parametrize(
    ("missing", "cause"),
    [("Versions", "set SC2PATH"), ("Maps", "3m.SC2Map not in"), ("Versions/Base75689/*", "is missing")],
)
def test_a_missing_piece_stops_the_run_before_a_launch(refused, game, missing, cause):
    for path in game.glob(missing):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert cause in refused(*TRAIN, status=1)
    assert launches(game) == [] and not Path("runs").exists()


def test_a_version_that_is_not_installed():
    assert "4.6.2 is not in" in check_game("4.6.2").found and check_game("4.10").remedy is None


@pytest.mark.parametrize(
    ("files", "found", "remedy"),
    [
        ({"__init__.py": "", "facade.py": ""}, "unrelated AutoML package", "pip uninstall smac"),
        (
            {"__init__.py": "", "env/__init__.py": "raise TypeError('Descriptors cannot be')"},
            "protobuf",
            "protobuf==3.20.3",
        ),
        ({"__init__.py": "", "env/__init__.py": "import no_pysc2"}, "No module named 'no_pysc2'", ".[sc2]"),
    ],
)
def test_the_wrong_or_a_broken_smac_is_recognised(monkeypatch, files, found, remedy):
    for name, text in files.items():
        Path("site/smac", name).parent.mkdir(parents=True, exist_ok=True)
        Path("site/smac", name).write_text(text)
    monkeypatch.syspath_prepend(Path("site").resolve())
    finding = check_smac()
    assert found in finding.found and remedy in finding.remedy


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("difficulty=9", "the simulator can't honour env_args.difficulty=9, only 7"),
        ("step_mul=4", "the simulator can't honour env_args.step_mul=4"),
        ("game_version=4.6.2", "use --backend sc2"),
        ("game_version=4.10", "write all three parts"),
        ("difficulty=11", "difficulty: input should be"),
        ("window_size_x=5", "unknown key 'window_size_x'"),
    ],
)
def test_smacs_arguments_on_the_simulator(refused, setting, cause):
    assert cause in refused("train", "--map", "3m", "--set", f"env_args.{setting}")


def test_doctor_gives_each_missing_piece_its_remedy(emix, game):
    findings = {finding["subject"]: finding for finding in json.loads(emix("doctor", "--json").out)}
    assert all(findings[subject]["ok"] for subject in ("torch", "kernels", "smac", "StarCraft II", "SMAC maps"))
    assert "build 75689, version 4.10.0" in findings["StarCraft II"]["found"] and "cpu" in findings["torch"]["found"]
    shutil.rmtree(game)
    result = emix("doctor")
    assert result.status == 0 and result.out.count("To mend") >= 2 and "SC2PATH" in result.out
