"""Opponents in the commands: policies as the enemy, self-play, stored results, trust and dropped agents."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import emix_cli
from emix_cli.envs.battle.opponents.mirror import _show_each
from emix_cli.evaluation.opponents import seat
from emix_cli.evaluation.summaries import SCORING_SEED
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.history import sound_snapshot
from tests.support import EXAMPLES, QUICK, TINY, spec_of, stop_halfway, train


class Charger:
    """Walks east, and attacks the nearest enemy that it sees. It reads nothing but its observation."""

    def __init__(self, layout):
        self.enemies, self.n_enemies = layout.observation["enemies"], layout.n_enemies

    def begin(self, n_envs, seeds):
        pass

    def act(self, timestep, envs):
        rows = timestep.obs[..., self.enemies.start : self.enemies.end].reshape(
            *timestep.alive.shape, self.n_enemies, -1
        )
        distance = np.where(timestep.avail[..., 6:], rows[..., 1], np.inf)
        dy = np.take_along_axis(rows[..., 3], np.where(rows[..., 1] > 0, rows[..., 1], 9).argmin(2)[..., None], 2)[
            ..., 0
        ]
        move = np.where(abs(dy) > 0.5, np.where(dy > 0, 2, 3), 4)
        move = np.where(np.take_along_axis(timestep.avail, move[..., None], 2)[..., 0], move, 1)
        return np.where(timestep.alive, np.where(timestep.avail[..., 6:].any(2), 6 + distance.argmin(2), move), 0)


def mirrored(task, size):
    env = spec_of(map=task, opponent="self").task.open(size)
    seat(env, Charger(env.shapes.layout))
    return env, Charger(env.shapes.layout)


def played_out(env, policy, seeds):
    now, totals = env.reset(seeds), np.zeros(env.size)
    while not now.over.all():
        totals += (now := env.step(policy.act(now, None))).reward
    return now, totals


def test_a_policy_wins_about_half_of_its_decided_games_against_itself():
    env, policy = mirrored("MMM", 200)
    now, totals = played_out(env, policy, range(200))
    decided = now.won | env._theirs.won
    assert decided.sum() > 100 and 0.4 < now.won[decided].mean() < 0.6 and not (now.won & env._theirs.won).any()
    assert totals[now.won][::2].mean() == pytest.approx(totals[now.won][1::2].mean(), rel=0.1)


@pytest.mark.parametrize("task", ["2s3z", "MMM", "zerg_5_vs_5"])
def test_the_enemy_sees_what_the_agents_would_see_in_its_place(task):
    env, _ = mirrored(task, 1)
    env.reset([2])
    n, battle, mirror = env.shapes.n_agents, env.battle, env.mirror
    # Each enemy is put where the mirror image of the agent in its seat stands, within sight of the other army.
    units, seats = battle.units[0], mirror.sources[0, :n]
    units["x"][:n], units["y"][:n] = 12 + np.arange(n) % 3, 13 + 0.7 * np.arange(n)
    units["x"][seats], units["y"][seats] = 32 - units["x"][:n], units["y"][:n]
    mirror.observe(np.array([0]), None)
    _show_each(np.array([0]), battle.battles, battle.ground, battle.timestep, np.zeros(1))
    ours, theirs, block = battle.timestep.obs[0], mirror.now.obs[0], env.shapes.layout.observation["enemies"]
    assert sorted(mirror.sources[0]) == list(range(2 * n)) and ours[:, block.start : block.end].any()
    np.testing.assert_allclose(theirs[:, block.end :], ours[:, block.end :], atol=1e-6)
    for own, other in zip(ours, theirs, strict=True):
        rows = (sorted(obs[block.start : block.end].reshape(n, -1).round(5).tolist()) for obs in (own, other))
        assert next(rows) == next(rows)


def test_on_either_side_a_film_shows_the_agents_doing_as_they_are_told():
    env = spec_of(map="2s3z", opponent="self").task.open(2, filmed=True)
    seat(env, Charger(env.shapes.layout))
    env.reset([0, 1])
    state = env.step(np.full((2, 5), 4)).state
    (first, *_, last), (swapped_first, *_, swapped_last) = (
        [scene.units[:5] for scene in env.scenes(n)] for n in (0, 1)
    )
    assert (last["x"] > first["x"]).all() and (swapped_last["x"] > swapped_first["x"]).all()
    assert swapped_last["is_agent"].all() and swapped_last["x"].max() < 16
    np.testing.assert_allclose(state[1, 2:35:7] * 28 + 16, swapped_last["x"], atol=1e-4)
    assert state[1, -55:].tolist() == state[0, -55:].tolist()


def test_self_play_keeps_its_past_resumes_exactly_and_is_scored_on_the_maps_enemy(emix):
    spec = spec_of(**TINY | {"steps": 900}, opponent="self")
    whole = train(spec, "s/whole")
    assert load_checkpoint(emix_cli.resume(stop_halfway(spec, "cut"))).digest == load_checkpoint(whole.path).digest
    first, *_, last = sound_snapshot(whole)["past_policies"]
    assert not first["fc1.weight"].equal(last["fc1.weight"])
    assert emix_cli.evaluate(whole.path, 4) == emix_cli.evaluate(whole.path, 4, opponent="default")
    assert emix_cli.evaluate(whole.path, 4, opponent="self") == emix_cli.evaluate(whole.path, 4, opponent=whole.path)
    assert "opponent=self, scored against the default" in " ".join(emix("report", "s", "--episodes", 2).out.split())


def test_without_its_copy_a_run_refuses_an_opponent_that_has_changed(tiny_run, refused):
    shutil.copytree(tiny_run.path, "rival")
    stop_halfway(spec_of(**TINY, opponent="rival"), "run")
    assert load_checkpoint(Path("run")).spec.opponent == str(Path("rival/ckpt.pt").resolve())
    assert "can't play the enemy" in refused("train", "--map", "8m", "--opponent", "rival")
    rival = load_checkpoint(Path("rival"))
    rival.networks["agent.fc2.bias"] += 1
    rival.save(Path("rival/ckpt.pt"))
    Path("run/opponent.pt").unlink()
    assert "has changed since" in refused("train", "--resume", "run")
    with pytest.warns(UserWarning, match="has changed since"):
        emix_cli.evaluate("run", 1)


@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_pool_is_stored_shown_and_never_pooled_with_another_opponent(emix, tiny_run):
    shutil.copytree(tiny_run.path, "s/plain")
    assert (
        "3m against focus+kite"
        in emix("train", "--map", "3m", "--opponent", "kite+focus", *QUICK, "--out", "s/pool").err
    )
    scored = json.loads(emix("evaluate", "s/pool", "--episodes", 6, "--json").out)
    alone = emix_cli.evaluate("s/pool", 6, opponent="kite").episodes
    own = [(e["return"], alone[n].total_reward) for n, e in enumerate(scored["episodes"]) if e["opponent"] == "kite"]
    assert scored["opponent"] == "focus+kite" and len(own) == 3 and all(a == b for a, b in own)
    assert scored["by_opponent"]["kite"]["mean_return"] == pytest.approx(np.mean(own))
    shown = emix("report", "s", "--episodes", 4, "--opponent", "spread", "--drop-agents", 1, "--out", "r").out
    assert "against each member of a pool" in shown and "Against spread" in shown and "Dropped agents 1" in shown
    rows = list(csv.DictReader(Path("r/robustness.csv").read_text().splitlines()))
    assert {row["task"] for row in rows} == {"3m", "3m (opponent=focus+kite)"}
    for row, changes in zip(
        [r for r in rows if r["run"] == "pool"], [{}, {"drop_agents": 1}, {"opponent": "spread"}], strict=True
    ):
        played = emix_cli.evaluate("s/pool", 4, SCORING_SEED, **changes)
        assert float(row["mean_length"]) == pytest.approx(played.mean_length)
    planned = emix("sweep", "--map", "3m", "--opponent", "default,focus", "--dry-run").out
    assert [line.split()[0] for line in planned.splitlines()] == ["3m/emix/seed0", "3m-opponent=focus/emix/seed0"]


def test_a_users_opponent_is_trusted_as_a_method_is(emix, refused, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    named = "--opponent", "weakest:Weakest"
    trained = emix("train", "--map", "3m", *named, *QUICK, "--out", "s/run")
    assert trained.status == 0 and "--opponent weakest:Weakest" in trained.out and "Python class" in trained.err
    Path("config.yaml").write_text("map: 3m\nopponent: weakest:Weakest\n")
    for words in (
        ("evaluate", "s/run"),
        ("evaluate", "s/run", "--map", "3m"),
        ("replay", "s/run"),
        ("train", "--resume", "s/run"),
        ("train", "--config", "config.yaml"),
        ("sweep", "config.yaml", "--dry-run"),
    ):
        assert "opponent imports code: weakest:Weakest" in refused(*words)
    assert "opponent imports code" in emix("report", "s", "--episodes", 2).err
    for words in named, ("--trust",), ("--opponent", "default"):
        assert emix("evaluate", "s/run", "--episodes", 2, *words).status == 0


def test_dropped_agents_are_drawn_for_each_episode_and_never_act(tiny_run, refused):
    trace = emix_cli.evaluate(tiny_run.path, 12, trace=True, drop_agents=2, action_noise=1).trace
    acting = {
        (e, a) for e, a, action in zip(trace["episode"], trace["agent"], trace["action"], strict=True) if action != 1
    }
    assert sorted(episode for episode, _ in acting) == list(range(12)) and {agent for _, agent in acting} == {0, 1, 2}
    assert "at most 2" in refused("evaluate", tiny_run.path, "--drop-agents", 3)
