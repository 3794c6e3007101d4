"""`replay` shows exactly the episodes that `evaluate` numbers."""

import csv
import json
import shlex
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import emix_cli
from emix_cli.envs.battle.scenario.catalogue import DATA, unit_kinds
from emix_cli.evaluation.filming import Selection, first_losses
from emix_cli.experience.armies import action_names, armies_in
from emix_cli.play.noise import Noise
from emix_cli.render.battle import FIELD_HEIGHT, SIDE, follow
from emix_cli.storage.checkpoint import load_checkpoint
from tests.render.test_viewer import data_of
from tests.support import RandomActor, collect, spec_of


def test_evaluate_prints_the_command_that_shows_its_first_loss(emix, tiny_run):
    options = "--seed", 3, "--action-noise", 0.8, "--opponent", "kite", "--set", "env_args.prob_obs_enemy=0.5"
    result = emix("evaluate", tiny_run.path, "--episodes", 2, "--json", *options)
    _, *words = shlex.split(result.err.rpartition("To see its first loss: ")[2])
    assert emix(*words).status == 0
    [[take]], played = data_of(Path("battle.html").read_text("utf-8"))["episodes"], json.loads(result.out)["episodes"]
    assert (take["number"], take["title"], take["length"]) == (0, "3m against kite", played[0]["length"])
    assert take["return"] == pytest.approx(played[0]["return"], rel=1e-4)


@pytest.mark.parametrize("out", ["a.gif", "a.png"])
def test_a_film_and_a_figure_take_an_episodes_number(emix, tiny_run, out):
    lengths = [episode.length for episode in emix_cli.evaluate(tiny_run.path, 140, action_noise=1).episodes]
    number = next(n for n in range(130, 140) if lengths[n] != lengths[0])
    said = emix("replay", tiny_run.path, "--episode", number, "--action-noise", 1, "--out", out).out
    assert f"after {lengths[number]} steps in episode {number}." in said


def test_lost_finds_the_episodes_that_are_not_won(tiny_run, refused):
    # Random play sometimes beats three banelings, which die as they strike.
    text = (DATA / "maps" / "3m.yaml").read_text()
    Path("easy.yaml").write_text(text.replace("unit: marine, count: 3, at: [23", "unit: baneling, count: 3, at: [23"))
    checkpoint, task, noise = load_checkpoint(tiny_run.path), spec_of(map="easy.yaml").task, Noise(action_noise=1)
    won = [episode.won for episode in emix_cli.evaluate(tiny_run.path, 200, action_noise=1, map="easy.yaml").episodes]
    first_win = won.index(True)
    losses = [number for number in range(first_win, 200) if not won[number]]
    assert first_losses(checkpoint, task, Selection(range(first_win, first_win + 3), 0, noise)).numbers == losses[:3]
    always = mock.Mock(has_wins=True, episodes=[mock.Mock(won=True)] * task.evaluation_envs)
    with mock.patch("emix_cli.evaluation.player.Player.evaluate", return_value=always):
        assert "no loss to show" in refused("replay", tiny_run.path, "--lost", status=1)


def test_a_page_past_its_size_is_refused_before_any_play(refused, tiny_run):
    Path("long.yaml").write_text((DATA / "maps" / "3m.yaml").read_text().replace("limit: 60", "limit: 2000"))
    with mock.patch("emix_cli.evaluation.viewing.film_each", side_effect=AssertionError):
        assert "at most 256 episodes" in refused("replay", tiny_run.path, "--episodes", 257, "--out", "a.html")
        assert "at most 166" in refused(
            "replay", tiny_run.path, "--map", "long.yaml", "--episodes", 200, "--out", "a.html"
        )
        assert "write a .gif" in refused("replay", tiny_run.path, "--map", "particle_world", "--out", "a.html")


def test_the_enemies_have_a_table_beside_the_trace(emix, tiny_run):
    assert emix("evaluate", tiny_run.path, "--episodes", 1, "--trace", "t.csv").status == 0
    first = list(csv.DictReader(Path("t.enemies.csv").read_text().splitlines()))[:3]
    assert [(row["enemy"], row["kind"], row["health"]) for row in first] == [(n, "marine", "1.0") for n in "012"]
    assert all(abs(float(row["x"]) - 23) < 1 for row in first)


@pytest.mark.parametrize("name", ["2s3z", "MMM2", "2s_vs_1sc", "corridor", "zerg_5_vs_5"])
def test_actions_are_named_after_the_units_that_they_aim_at(name):
    env = (task := spec_of(map=name).task).open(1)
    [(episode, _)] = collect(env, RandomActor(), [1], True)
    kinds = [list(unit_kinds())[kind] for kind in env.units[0]["kind"]]
    n, names = env.shapes.n_agents, action_names(episode, task, armies_in(episode, task, 1))
    assert names[0][:3] == ["no-op", "stop", "move north"] and {len(menu) for menu in names} == {env.shapes.n_actions}
    assert names[0][6:] == [f"attack {kind.replace('_', ' ')} {number}" for number, kind in enumerate(kinds[n:])]
    assert (names[-1][6] == "heal marauder 0") == (name == "MMM2")


def test_a_films_view_holds_the_living_and_closes_in_on_them():
    xs = np.stack([np.linspace(2, 15, 200), np.linspace(30, 17, 200), np.full(200, 31.0)], 1)
    ys, living = np.full((200, 3), 9.0), np.ones((200, 3), bool)
    living[50:, 2] = False
    x, y, width = follow(xs, ys, living).T
    assert (abs(xs - x[:, None]) < width[:, None] / 2)[living].all() and (
        abs(y - 9) < width * FIELD_HEIGHT / SIDE / 2
    ).all()
    assert width[-1] < width[0] / 2.5 and abs(np.diff(width)).max() < 1
