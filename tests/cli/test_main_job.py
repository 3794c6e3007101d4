"""Train, evaluate and replay, as a user types them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
import torch

from emix_cli.spec.measured import Measured
from emix_cli.storage.checkpoint import load_checkpoint
from tests.envs.battle.test_scenario import EXAMPLE
from tests.support import PLAYING_METHODS, QUICK


def metrics(folder):
    return [json.loads(line) for line in (Path(folder) / "metrics.jsonl").read_text().splitlines()]


@pytest.mark.usefixtures("real_curves")
def test_the_three_commands_one_after_another(emix):
    trained = emix("train", "--map", "so_many_baneling", "--beta", "0.01", *QUICK)
    assert trained.status == 0 and "emix evaluate ckpt.pt --episodes 32" in trained.out
    assert "EMIX on so_many_baneling: built-in simulator, cpu" in trained.err and "\x1b" not in trained.err
    assert all(
        word in trained.err
        for word in ("rate", "time play/learn/evaluate", "time left", "epsilon", "loss", "surprise_ratio", "win rate")
    )
    [folder] = Path("runs").iterdir()
    assert {"spec.yaml", "metrics.jsonl", "ckpt.pt", "best.pt", "curve.png"} <= {file.name for file in folder.iterdir()}
    assert Path("ckpt.pt").readlink() == folder / "ckpt.pt"
    rows = metrics(folder)
    assert rows[0]["step"] == 0 and rows[-1]["step"] >= 400
    assert {"step", "seconds", "win_rate", "mean_return", "free_energy", "surprise_ratio"} <= set(rows[-1])

    evaluated = emix("evaluate", "ckpt.pt", "--episodes", 32)
    assert evaluated.status == 0 and "95% interval" in evaluated.out and "built-in simulator" in evaluated.out

    assert emix("replay", "ckpt.pt", "--out", "video.gif").status == 0
    frames = imageio.imread("video.gif", index=None)
    assert len(frames) > 20 and not np.array_equal(frames[0], frames[10])
    assert Path("video.gif").stat().st_size < 5e6


@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize("algo", PLAYING_METHODS)
def test_every_method_trains_evaluates_and_replays(emix, algo, preset):
    assert emix("train", "--map", "3M", "--algo", algo.upper(), "--preset", preset, "--out", "run", *QUICK).status == 0
    assert metrics("run")[-1]["updates"] > 0 and not Path("ckpt.pt").exists()
    assert json.loads(emix("evaluate", "run", "--episodes", 3, "--json").out)["algo"] == algo
    if preset == "fast":
        assert emix("replay", "run/best.pt").status == 0 and Path("video.gif").exists()


def test_a_real_file_named_ckpt_is_never_replaced_but_a_link_moves_on(emix):
    Path("ckpt.pt").write_text("mine")
    trained = emix("train", "--map", "3m", *QUICK)
    assert Path("ckpt.pt").read_text() == "mine" and "left alone" in trained.err and "evaluate runs/" in trained.out
    Path("ckpt.pt").unlink()
    # As release 0.2.0 left it, with no list of what it made.
    Path("ckpt.pt").symlink_to("runs/3m-emix-seed0-20260101-000000/ckpt.pt")
    emix("train", "--map", "3m", "--seed", 5, *QUICK)
    assert load_checkpoint(Path("ckpt.pt")).spec.seed == 5


def test_a_runs_spec_repeats_the_run_and_another_seed_does_not(emix, tiny_run):
    emix("train", "--config", tiny_run.spec, "--out", "again")
    emix("train", "--config", tiny_run.spec, "--out", "other", "--seed", 1)
    first, again, other = (load_checkpoint(Path(path)).networks for path in (tiny_run.path, "again", "other"))
    assert all(torch.equal(first[name], again[name]) for name in first)
    assert not torch.equal(first["agent.fc1.weight"], other["agent.fc1.weight"])


def test_evaluation_gives_exactly_the_episodes_asked_for_and_repeats_by_seed(emix, tiny_run):
    # Agents that never meet the enemy play alike on every seed, so these attack, or else head for it.
    checkpoint = load_checkpoint(tiny_run.path)
    checkpoint.networks["agent.fc2.bias"][4] += 100
    checkpoint.networks["agent.fc2.bias"][6:] += 200
    checkpoint.save(Path("charging.pt"))

    def report(*options):
        return json.loads(emix("evaluate", "charging.pt", "--json", *options).out)

    first = report("--episodes", 131, "--seed", 3)
    assert len(first["episodes"]) == 131 and first["backend"] == "sim"
    assert first["mean_return"] == pytest.approx(np.mean([episode["return"] for episode in first["episodes"]]))
    assert first["win_rate_ci"][0] <= first["win_rate"] <= first["win_rate_ci"][1] and first["observed_surprise"] > 0
    assert report("--episodes", 131, "--seed", 3) == first != report("--episodes", 131, "--seed", 4) | {"seed": 3}
    assert report("--episodes", 5, "--seed", 3)["episodes"] == first["episodes"][:5]


def test_a_scenario_travels_inside_the_checkpoint(emix):
    scenario = Path("[red]my $fight$ é.yaml")
    scenario.write_bytes(EXAMPLE.read_bytes())
    trained = emix("train", "--map", scenario, "--out", "my run", *QUICK)
    assert "[red]my $fight$ é" in trained.err and "evaluate 'my run/ckpt.pt'" in trained.out
    scenario.unlink()
    assert "[red]my $fight$ é" in emix("evaluate", "my run", "--episodes", 2).out
    assert emix("replay", "my run", "--episodes", 2).status == 0
    assert emix("train", "--config", "my run/spec.yaml", "--out", "again").status == 0


def test_training_from_a_checkpoint_starts_at_its_weights(emix, tiny_run):
    options = "--set", "learning_rate=1e-12", "--init", tiny_run.latest, "--seed", 9
    assert emix("train", "--map", "3m", "--algo", "qmix", "--out", "run", *options, *QUICK).status == 0
    start, tuned = load_checkpoint(tiny_run.latest).networks, load_checkpoint(Path("run")).networks
    for name in "agent.fc1.weight", "mixer.read_state.weight":
        torch.testing.assert_close(tuned[name], start[name])
    torch.testing.assert_close(tuned["target_agent.fc1.weight"], start["agent.fc1.weight"])


def test_the_live_table_on_a_terminal():
    command = [sys.executable, "-m", "emix_cli", "train", "--map", "3m", *QUICK]
    environment = os.environ | {"FORCE_COLOR": "1", "TTY_COMPATIBLE": "1", "TERM": "xterm", "PYTHONUTF8": "1"}
    screen = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=True).stderr
    assert all(word in screen for word in ("╭", "EMIX on 3m", "built-in simulator, cpu", "steps/s", "time left", "▁"))


def test_maps_lists_armies_and_sizes(emix):
    listed = {task["name"]: task for task in json.loads(emix("maps", "--json").out)}
    assert listed["so_many_baneling"].pop("measured")["seeds"] == 5
    assert listed["so_many_baneling"] == {
        "steps": 350_000,
        **{"name": "so_many_baneling", "allies": {"zealot": 7}, "enemies": {"baneling": 32}},
        **{"n_agents": 7, "n_actions": 38, "obs_size": 202, "state_size": 397, "episode_limit": 100},
    }
    table = emix("maps").out
    assert all(name in table for name in listed) and "32 baneling" in table


def test_maps_shows_what_to_expect_or_that_it_is_unmeasured(emix, monkeypatch):
    figures = {
        "3m": Measured(seeds=2, seconds=90, win_rate=0.874, mean_return=19),
        "predator_prey": Measured(seeds=1, seconds=30, win_rate=None, mean_return=38.26),
    }
    monkeypatch.setattr("emix_cli.spec.measured.measured_defaults", lambda: figures)
    lines = {" ".join(line.split()) for line in emix("maps").out.splitlines()}
    assert {"3m 400,000 87% won 2 1.5", "predator_prey 250,000 return 38.3 1 0.5", "8m 400,000 unmeasured"} <= lines
    listed = {task["name"]: task["measured"] for task in json.loads(emix("maps", "--json").out)}
    assert listed["3m"] == {"seeds": 2, "seconds": 90, "win_rate": 0.874, "mean_return": 19} and listed["8m"] is None
