"""PettingZoo environments through the commands and real worker processes."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import imageio.v3 as imageio
import pytest

from emix_cli.envs.tasks import NAMED_TASKS
from emix_cli.evaluation.scores import evaluate_policy
from emix_cli.training.trainer import Trainer
from tests.envs.zoo.test_adapter import TOY
from tests.support import CPU, QUICK, RandomActor, collect, spec_of, survivors, wait_until


def test_train_evaluate_and_replay_the_environments_own_frames(emix):
    trained = emix("train", "--env", TOY, "--set", "env_args.masks=info", "--set", "team_reward=sum", *QUICK)
    assert trained.status == 0 and f"evaluate ckpt.pt --episodes 32 --env {TOY}" in trained.out
    report = json.loads(emix("evaluate", "ckpt.pt", "--env", TOY, "--json").out)
    assert (report["mean_return"], report["win_rate"], report["backend"]) == (18, None, "pettingzoo")
    assert emix("replay", "ckpt.pt", "--env", TOY).status == 0
    assert imageio.imread("video.gif", index=None, mode="RGB")[:, 200, 200].tolist() == [
        [200, 50 * n, 0] for n in range(5)
    ]
    blind = emix("replay", "ckpt.pt", "--env", TOY, "--set", "env_args.fault=blind", "--out", "blind.gif")
    assert blind.status == 2 and "draws no 'rgb_array' frames" in blind.err and not Path("blind.gif").exists()


def test_a_checkpoint_never_imports_a_module_by_itself(emix, refused):
    Path("mine.py").write_text("open('imported', 'w').close()\nfrom tests.envs.zoo.toy import Toy")
    assert emix("train", "--env", "mine:Toy", *QUICK).status == 0
    Path("imported").unlink()
    for command in "evaluate", "replay":
        assert "if you trust it, add --env mine:Toy" in refused(command, "ckpt.pt")
    assert emix("export", "ckpt.pt").status == 0 and not Path("imported").exists()
    assert emix("evaluate", "ckpt.pt", "--env", "mine:Toy", "--episodes", 1).status == 0


def test_workers_get_distinct_seeds_and_their_number_changes_nothing():
    def first_observations(processes):
        with closing(spec_of(env=TOY).task.open(3, processes=processes)) as env:
            return [episode.obs[0, 0] for episode, _ in collect(env, RandomActor(), [4, 5, 6], False)]

    alone = first_observations(1)
    assert first_observations(2) == alone and len(set(alone)) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--env", "nowhere:make"], "can't import nowhere:make"),
        (["--env", "toy"], "write MODULE:FACTORY"),
        (["--env", TOY, "--map", "3m"], "not several"),
        (["--env", TOY, "--backend", "sc2"], "only SMAC's and SMACv2's own maps"),
        (["--map", "3m", "--set", "team_reward=sum"], "3m doesn't use team_reward"),
        (["--env", "mpe2.simple_spread_v4:env"], "must give a PettingZoo parallel environment"),
        (["--env", "mpe2.simple_spread_v4:parallel_env", "--set", "env_args.continuous_actions=true"], "continuous"),
    ],
)
def test_refusals(refused, arguments, cause):
    assert cause in refused("train", *arguments, *QUICK)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("fault", "cause"), [("die", "died during step (exit code 3)"), ("hang", "no answer to step in 2 s")]
)
def test_a_dead_or_stuck_worker_gives_an_error_and_leaves_nothing_behind(emix, fault, cause):
    result = emix("train", "--env", TOY, "--set", f"env_args.fault={fault}", "--set", "worker_timeout=2", *QUICK)
    assert result.status == 1 and cause in result.err and survivors() == []


def test_an_environments_exception_is_one_line_that_says_where(emix):
    result = emix("train", "--env", TOY, "--set", "env_args.fault=raise", *QUICK)
    assert result.status == 1 and "raised KeyError: 'no such luck' (toy.py:" in result.err.splitlines()[-1]


def test_workers_end_when_their_parent_is_killed():
    Path("mine.py").write_text((Path(__file__).parent / "toy.py").read_text())
    command = [sys.executable, "-m", "emix_cli", "train", "--env", "mine:Toy", "--set", "env_args.fault=hang", *QUICK]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        assert wait_until(lambda: len(list(Path().glob("*.pid"))) == 2)
        parent.kill()
        assert survivors() == [] and parent.stdout.read() == b""


@pytest.mark.parametrize("settings", [{}, {"prey": 3, "predators": 2, "obstacles": 0, "limit": 7}])
def test_the_particle_worlds_stated_sizes_are_mpe2s(settings):
    task = NAMED_TASKS["particle_world"]("particle_world", settings)
    with closing(task.open(1)) as env:
        assert env.shapes == task.shapes()


@pytest.mark.parametrize(
    "task", [["--map", "particle_world"], ["--env", "mpe2.simple_speaker_listener_v4:parallel_env"]]
)
def test_mpe2_trains_and_replays(emix, task):
    assert emix("train", *task, *QUICK).status == 0
    assert emix("replay", "ckpt.pt", *task * (task[0] == "--env")).status == 0
    assert imageio.imread("video.gif", index=None).shape[:3] == (26, 588, 520)


@pytest.mark.long
def test_emix_learns_simple_spread():
    spec = spec_of(env="mpe2.simple_spread_v4:parallel_env", steps=25_000, epsilon_steps=8000, updates_per_episode=0.5)
    with closing(spec.task.open(16)) as env:
        trainer = Trainer(spec, env, CPU)
        while trainer.step < spec.learner.steps:
            trainer.play_and_learn()
        assert trainer.test().mean_return > evaluate_policy(env, RandomActor(), range(64), False).mean_return + 3
