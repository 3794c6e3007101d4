"""The habits of environments that people really have."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import emix_cli
from emix_cli.base.errors import EmixError
from emix_cli.base.status import notes_to
from emix_cli.envs.zoo.adapter import ZooTeam
from emix_cli.evaluation.scores import evaluate_policy
from tests.envs.zoo.odd_envs import SOURCES
from tests.support import QUICK, RandomActor, spec_of, survivors, wait_until

ODD = "tests.envs.zoo.odd_envs:"


def team_of(name, **arguments):
    return ZooTeam(ODD + name, arguments, "mean", None, False)


def played(team, seed=0):
    moments = [team.reset(seed)]
    while not (moments[-1].terminated or moments[-1].truncated):
        moments.append(team.step(moments[-1].avail.argmax(1)))
    return moments


@pytest.mark.parametrize("name", ["Plain", "DoneButListed", "OneIsDoneButListed", "StateIsData", "MaskOutsideTheSpace"])
def test_the_return_is_five(name):
    moments = played(team_of(name))
    assert sum(moment.reward for moment in moments) == 5 and moments[-1].terminated


def test_a_limit_among_the_arguments_is_honoured_and_our_own_cut_is_said_once():
    with notes_to((notes := []).append):
        assert len(played(team_of("HiddenLimit", max_cycles=1500))) == 1501 and not notes
        assert [len(played(team_of("HiddenLimit"))) for _ in range(2)] == [1001, 1001]
    assert len(notes) == 1 and "at 1,000 steps; --set episode_limit" in notes[0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("StateShrinks", "state had 5 numbers at first, and 1 at step 3"),
        ("StateGrows", "state had 5 numbers at first, and 7 at step 3"),
        ("MissingObservation", "b got no observation at step 3"),
        ("HugeObservations", r"gave an observation as large as 1e\+30 at step 1"),
        ("VectorRewards", "at step 1; each must be one number"),
    ],
)
def test_what_the_environment_did_is_named(name, cause):
    with pytest.raises(EmixError, match=cause):
        played(team_of(name))


@pytest.mark.parametrize("source", sorted(SOURCES.keys() - {"system"}))
def test_an_episode_follows_its_seed_whatever_it_draws_from_and_whoever_plays_beside_it(source):
    alone = [moment.obs[0, 0] for moment in played(team_of("Chancy", source=source), 7)]
    teams = [team_of("Chancy", source=source) for _ in range(2)]
    turns = [[teams[0].reset(7), teams[1].reset(8)], *([team.step([0, 0]) for team in teams] for _ in range(5))]
    ours, theirs = ([turn[place].obs[0, 0] for turn in turns] for place in range(2))
    assert ours == alone and len({*ours[:5], *theirs[:5]}) == 10
    assert [moment.obs[0, 0] for moment in played(teams[1], 7)] == alone


def test_generators_are_unseeded_again_outside_the_environment():
    played(team_of("Chancy", source="fresh"))
    assert np.random.SeedSequence().entropy >= 2**64


@pytest.mark.parametrize(("source", "said"), [("system", 1), ("helper", 0)])
def test_chance_that_no_seed_reaches_is_said_once_even_if_every_start_is_alike(source, said):
    task = spec_of(env=ODD + "ChancyLater", env_args={"source": source}).task
    with notes_to((notes := []).append), closing(task.open(2)) as env:
        assert evaluate_policy(env, RandomActor(), range(5), False).mean_return == 5
    assert len(notes) == said and all("at step 3" in text and "can't be repeated" in text for text in notes)


def test_copies_that_seat_their_agents_differently_are_refused():
    with pytest.raises(EmixError, match=r"two copies of .* differ in their seats: \['a', 'b'\] and \['b', 'a'\]"):
        spec_of(env=ODD + "SwapsSeats").task.open(2)


def test_a_state_is_stored_only_if_it_is_read_and_a_refusal_names_it(emix, refused):
    screen = "train", "--env", ODD + "ScreenState", "--threads", 1
    line = refused(*screen, "--algo", "qmix", "--set", "envs=512")
    assert "the state, of 403,200 numbers" in line and "ignore_state=true" in line
    for options in ["--algo", "iql"], ["--algo", "qmix", "--set", "ignore_state=true"]:
        assert emix(*screen, *options, *QUICK, "--out", options[1]).status == 0
    assert Path("qmix/ckpt.pt").stat().st_size < 1e6


def test_a_missing_state_is_said_once_and_battle_won_gives_a_win_rate(emix):
    trained = emix("train", "--env", ODD + "WinsIfItActs", *QUICK, "--out", "run")
    assert trained.err.count("has no state()") == 1
    result = json.loads(emix("evaluate", "run", "--env", ODD + "WinsIfItActs", "--action-noise", 1, "--json").out)
    assert 0.2 < result["win_rate"] == np.mean([episode["won"] for episode in result["episodes"]]) < 0.8


@pytest.mark.parametrize("task", [{"map": "3m"}, {"map": "predator_prey"}, {"env": ODD + "Plain"}])
def test_idle_places_are_over_and_an_ended_episode_earns_nothing(task):
    def total(size, seeds):
        with closing(emix_cli.make_env(spec_of(**task), size)) as env:
            timestep, earned = env.reset(seeds), np.zeros(size)
            while not timestep.over.all():
                timestep = env.step(timestep.avail.shape[2] - 1 - timestep.avail[..., ::-1].argmax(2))
                earned += timestep.reward
            assert not env.step(np.zeros(timestep.alive.shape, int)).reward.any()
            return earned.tolist()

    assert total(4, [0, 1, 2])[1:] == [*total(2, [1, 2]), 0]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_a_worker_that_is_stuck_in_c_ends_with_its_parent():
    Path("mine.py").write_text((Path(__file__).parent / "odd_envs.py").read_text())
    with subprocess.Popen([sys.executable, "-m", "emix_cli", "train", "--env", "mine:StuckInC", *QUICK]) as parent:
        assert wait_until(lambda: list(Path().glob("*.pid")))
        parent.kill()
    assert survivors() == []
