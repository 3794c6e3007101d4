"""Teammates and attacks."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import emix_cli
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Chooser
from emix_cli.learner.registry import load_method
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.training.trainer import Trainer
from tests.report.made_up import rows_of
from tests.support import CPU, EXAMPLES, PLAYING_METHODS, QUICK, TINY, random_episode, spec_of, stop_halfway, unsettle

HERE = __name__


class Marcher(emix_cli.Teammate):
    def act(self, agent, obs, avail):
        return int(np.flatnonzero(avail)[-1])


class Cheat(emix_cli.Teammate):
    def act(self, agent, obs, avail):
        return 0


class Greedy(emix_cli.Attacker):
    def attack(self, decision):
        return {agent: 1 + (decision.actions[agent] == 1) for agent in range(3)}


def trace(run, episodes=6, **others):
    return emix_cli.evaluate(run.path, episodes, trace=True, **others).trace


def trainer_of(**settings):
    spec = spec_of(**TINY | settings)
    trainer = Trainer(spec, spec.task.open(spec.envs), CPU)
    unsettle(trainer.learner)
    return trainer


def test_seats_are_drawn_for_each_episode_and_kept_through_it(tiny_run):
    rows = trace(tiny_run, 24, teammates=Marcher, seats=2)
    theirs = rows["chosen_by"] == "teammate"
    seats = [frozenset(rows["agent"][theirs & (rows["episode"] == n)]) for n in range(24)]
    assert {len(each) for each in seats} == {2} and len(set(seats)) == 3
    assert theirs.tolist() == [agent in seats[n] for n, agent in zip(rows["episode"], rows["agent"], strict=True)]
    assert np.isnan(rows["q_value"]).tolist() == theirs.tolist() and (rows["action"][theirs] >= 4).all()


def test_a_policy_beside_itself_plays_as_it_does_alone_and_idle_teammates_are_dropped_agents(tiny_run):
    def played(**others):
        return emix_cli.evaluate(tiny_run.path, 8, opponent="nearest", **others).episodes

    assert played(teammates=str(tiny_run.latest), seats=2) == played()
    assert played(teammates="idle") == played(drop_agents=1) != played()


@pytest.mark.parametrize(
    ("task", "script"), [("3m", "focus"), ("3m+8m", "nearest"), ("MMM", "kite"), ("2s3z", "spread")]
)
def test_scripts_fight_in_the_agents_seats(task, script):
    trainer = trainer_of(map=task, teammates=script, seats=2, epsilon_end=1)
    for each in trainer.play()():
        episode = each.episode
        assert (episode.actions[episode.choosers == Chooser.TEAMMATE] >= 6).sum() > 3


@pytest.mark.parametrize(
    "others",
    [{"teammates": f"random+focus+{HERE}:Marcher"}, {"attack": "random"}, {"attack": "worst", "teammates": "idle"}],
)
def test_they_follow_the_episodes_seed_whatever_is_played_beside_it(emix, tiny_run, others):
    def episodes(*options):
        return json.loads(
            emix("evaluate", tiny_run.path, "--episodes", 7, "--json", "--opponent", "nearest", *options).out
        )["episodes"]

    flags = [word for key, value in others.items() for word in (f"--{key}", value)]
    assert episodes(*flags) == episodes(*flags, "--envs", 2) != episodes()


@pytest.mark.parametrize("attack", ["random", "worst", "flinch:Flinch"])
def test_an_attack_keeps_to_its_budget_and_the_policy_sees_what_was_played(attack, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    trainer = trainer_of(attack=attack, attack_budget=3, envs=16, epsilon_start=0.5, algo="qmix")
    trainer._kept_of(trainer.play())
    episodes = [episode for episode, _ in trainer._kept_of(trainer.play())]
    replaced = [(episode.actions != episode.chosen).sum() for episode in episodes]
    assert max(replaced) == 3 and not any((e.actions[-1] != e.chosen[-1]).any() for e in episodes)
    batch = Batch(episodes, True, CPU)
    assert emix_cli.of_actions(batch.avail, batch.played_actions).all()
    assert (batch.actions != batch.played_actions).sum() == sum(replaced)
    seen = batch.rows.inputs[:, batch.rows.columns.last_action].argmax(1)
    assert torch.equal(type(batch._avail)(batch, seen).next, batch.played_actions * batch.next_alive)


def test_the_worst_attack_plays_the_lowest_available_output(tiny_run):
    from emix_cli.evaluation.player import open_player, task_for
    from emix_cli.evaluation.scores import evaluate_policy
    from emix_cli.play.noise import NO_NOISE

    checkpoint, episodes = load_checkpoint(tiny_run.path), []
    with open_player(checkpoint, task_for(checkpoint, {"attack": "worst", "opponent": "nearest"}), 8, CPU) as player:
        evaluate_policy(player.env, player.watched(NO_NOISE), range(8), True, lambda _, each: episodes.append(each))
    hits = 0
    for episode in episodes:
        values = np.where(episode.by_moment(episode.avail), episode.by_moment(episode.records["outputs"]), np.nan)
        for moment, agent in np.argwhere(episode.choosers == Chooser.ATTACKER):
            hits += 1
            assert episode.actions[moment, agent] == np.nanargmin(values[moment, agent])
    assert hits


@pytest.mark.parametrize("algo", PLAYING_METHODS)
def test_no_method_learns_from_a_teammates_seat_or_explores_in_it(algo):
    explores = {"epsilon_end": 1} if "epsilon_end" in load_method(algo).Settings.model_fields else {}
    trainer = trainer_of(algo=algo, teammates="idle", hidden_size=16, **explores)
    playing = trainer.play()
    for each in playing():
        theirs = (each.episode.choosers == Chooser.TEAMMATE) & each.episode.alive
        assert (each.episode.actions[theirs] == 1).all() and theirs[0].sum() == 1
    batch = Batch([episode for episode, _ in trainer._kept_of(playing)], True, CPU)
    assert (batch.learns.sum(1) == 2).all() and not batch.alive[~batch.learns].any()
    assert len(batch.rows.inputs) == batch.alive.sum() + batch.next_alive[batch.last].sum()
    trainer.learn(playing)
    trainer.play_and_learn()
    assert trainer.updates and trainer.step >= len(batch)


def test_what_teammates_earn_after_the_last_learner_dies_is_paid_with_its_last_step():
    episode = random_episode(np.random.default_rng(0), steps=6)
    episode = episode._replace(lifetimes=np.array([2, 0, 3]), reward=np.float32([1, 2, 3, 4, 5, 6]), terminal=False)
    short = episode._replace(accounts={"own_reward": np.ones((6, 3), np.float32)}).until_all_are_dead(0.5)
    assert short.reward.tolist() == [1, 2, 3 + 2 + 1.25 + 0.75] and short.terminal and len(short.state) == 4
    assert short.accounts["own_reward"][:, 0].tolist() == [1, 1, 1.875]


def test_a_run_resumes_exactly_from_its_own_copies_and_is_scored_with_them(tiny_run, refused):
    def spec():
        shutil.copy(tiny_run.latest, "partner.pt")
        return spec_of(**TINY, teammates=f"partner.pt+{HERE}:Marcher", attack="worst", algo="iql", own_rewards=True)

    whole = emix_cli.train(spec(), "whole")
    scores = emix_cli.evaluate(whole, 8, trust=True)
    stop_halfway(spec(), "halves")
    Path("partner.pt").unlink()
    assert "teammate imports code" in refused("train", "--resume", "halves") + refused("evaluate", "whole")
    halves = emix_cli.resume("halves", trust=True)
    torch.testing.assert_close(load_checkpoint(halves).networks, load_checkpoint(whole).networks, rtol=0, atol=0)
    assert emix_cli.evaluate(halves, 8, trust=True) == scores
    assert emix_cli.evaluate(halves, 8, teammates="none", attack="none") != scores


def test_the_viewer_and_a_dataset_say_who_else_played(emix, tiny_run):
    page = emix_cli.replay(tiny_run.path, episodes=1, teammates="focus", attack="random", action_noise=0.2).html
    assert "3m with 1 of focus under 8 random attacks" in page
    assert (
        emix("collect", tiny_run.path, "--out", "d.h5", "--episodes", 2, "--teammates", "idle", "--seats", 2).status
        == 0
    )
    with h5py.File("d.h5") as file:
        assert json.loads(file.attrs["task"])["seats"] == 2 and (file["actions"][:, 0].ravel() == 1).sum() >= 4
    assert emix("evaluate", tiny_run.path, "--action-noise", 0.5, "--trace", "t.csv", "--episodes", 2).status == 0
    assert {row["chosen_by"] for row in rows_of("t.csv")} == {"policy", "noise"}


def test_a_sweep_keeps_them_apart_and_a_report_scores_others_and_cross_play(emix, jobs_in_this_process):
    flags = "--map", "3m", "--algo", "vdn", *QUICK, "--episodes", 4, "--out", "s"
    assert emix("sweep", *flags, "--seeds", 2).status == 0
    report = "report", "s", "--episodes", 4, "--out", "r"
    result = emix(
        *report, "--cross-play", "--teammates", "focus", "--seats", 2, "--attack", "worst", "--attack-budget", "1,2"
    )
    assert result.status == 0 and "With 2 of focus" in result.out and "Under 2 worst attacks" in result.out, result
    cells = rows_of("r/cross_play.csv")
    assert len(cells) == 4 and len(list(Path("r/figures").glob("cross-play*.png"))) == 1
    played = emix_cli.evaluate(f"s/{cells[1]['run']}", 4, 1_000_000, teammates=f"s/{cells[1]['teammates']}", seats=2)
    assert float(cells[1]["mean_return"]) == pytest.approx(played.mean_return, rel=1e-4)
    assert float(cells[1]["high"]) == pytest.approx(played.win_rate_ci[1])
    pools = "none,s/3m/*/seed0,s/3m/*/seed1+focus".replace("*", Path(cells[0]["run"]).parts[1])
    assert emix("sweep", *flags, "--teammates", pools, "--seats", 2).status == 0
    assert emix(*report).status == 0 and len({row["task"] for row in rows_of("r/results.csv")}) == 3


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--teammates", "focus", "--seats", 3], "3m has 3 agents, so at most 2"),
        (["--teammates", "focus", "--seats", 2, "--drop-agents", 1], "at most 2"),
        (["--seats", 1], "seats needs teammates"),
        (["--attack-budget", 1], "attack_budget needs attack"),
        (["--attack", "wurst"], "worst"),
        (["--teammates", "focus+"], "teammate"),
        (["--teammates", "mine.py"], "MODULE:CLASS"),
        (["--teammates", "missing.pt"], "missing.pt"),
        (["--teammates", f"{HERE}:Greedy"], "not a subclass of emix_cli.Teammate"),
        (["--teammates", f"{HERE}:Cheat"], "the action 0, which is not available"),
        (["--attack", f"{HERE}:Greedy", "--attack-budget", 2], "replaced 3 actions, with a budget of 2"),
        (["--attack", f"{HERE}:Greedy", "--teammates", "idle"], "only a victim's"),
        (["--teammates", "focus", "--opponent", "self"], "whose enemy is not a policy"),
    ],
)
def test_faults_are_refused_by_name(refused, tiny_run, flags, cause):
    assert cause in refused("evaluate", tiny_run.path, *flags)


def test_a_file_names_their_code_only_with_trust_and_their_paths_from_itself(refused, tiny_run):
    Path("in").mkdir()
    shutil.copytree(tiny_run.path, "in/a+b")
    for key, name in ("teammates", f"focus+{HERE}:Marcher"), ("attack", f"{HERE}:Greedy"):
        Path("in/c.yaml").write_text(f"map: 3m\n{key}: {name}")
        assert "imports code" in refused("train", "--config", "in/c.yaml")
        assert "imports code" in refused("sweep", "in/c.yaml", "--dry-run")
    Path("in/c.yaml").write_text("map: 3m\npreset: paper\nteammates: a+b+idle")
    spec = emix_cli.make_spec("in/c.yaml")
    assert spec.teammates == ["in/a+b", "idle"] and spec.seats == 1 and spec.learner.skip_dead_agents
