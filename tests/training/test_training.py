import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
import torch

import emix_cli
from emix_cli.base.errors import EmixError
from emix_cli.evaluation.scores import Evaluation, evaluate_policy, wilson_interval
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.kernels import threads
from emix_cli.methods.q_learning import QLearning
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.folder import RunFolder
from emix_cli.training.hardware import use_threads
from emix_cli.training.trainer import Trainer
from tests.envs.battle.test_env import FirstChoice
from tests.plain_learner import pad
from tests.support import CPU, TINY, collect, spec_of, train


@pytest.mark.parametrize(("rate", "expected"), [(1, 45), (0.25, 12), (0.1, 5), (2, 89)])
def test_updates_per_episode_do_not_depend_on_the_number_of_environments(rate, expected):
    for envs in 1, 8:
        spec = spec_of(algo="qmix", envs=envs, batch_episodes=4, updates_per_episode=rate, play_ahead=False)
        trainer = Trainer(spec, spec.task.open(envs), CPU)
        while trainer.episodes < 48:
            trainer.play_and_learn()
        assert trainer.updates == expected


def test_playing_ahead_keeps_the_updates_one_round_behind_and_makes_them_all():
    spec, made = spec_of(algo="qmix", envs=4, batch_episodes=4, updates_per_episode=0.5, steps=300), []
    trainer = Trainer(spec, spec.task.open(4), CPU)
    while trainer.step < 300:
        trainer.play_and_learn()
        made.append(trainer.updates)
    assert len(made) > 2 and made == [0, *range(1, 2 * len(made) - 3, 2), 2 * len(made) - 1]


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_the_number_of_helpers_changes_no_bit(preset):
    results = []
    for helpers in 0, 3:
        threads.set_helpers(helpers)
        spec = spec_of(map="8m", preset=preset, envs=8, batch_episodes=16, updates_per_episode=0.25)
        trainer = Trainer(spec, spec.task.open(8), CPU)
        while trainer.updates < 5:
            trainer.play_and_learn()
        results.append(trainer.learner.state_dict())
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_epsilon_and_the_learning_rate_follow_their_schedules():
    settings = spec_of(steps=1000, epsilon_end=0.2, epsilon_steps=100, final_rate_share=0.1).learner
    assert [settings.epsilon(step) for step in (0, 50, 100, 999)] == pytest.approx([1, 0.6, 0.2, 0.2])
    assert [settings.rate_share(step) for step in (0, 500, 750, 2000)] == pytest.approx([1, 1, 0.55, 0.1])


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(monkeypatch):
    update = QLearning.update

    def poisoned(learner, batch):
        batch.reward[0] = torch.nan if learner.step > 300 else 0
        return update(learner, batch)

    monkeypatch.setattr(QLearning, "update", poisoned)
    with pytest.raises(EmixError, match=r"diverged at step \d+: loss is nan"):
        train(spec_of(**TINY | {"steps": 2000}), Path("run"))
    assert 200 <= load_checkpoint(Path("run")).step <= 400


def test_best_is_the_latest_checkpoint_with_the_top_test(monkeypatch):
    scores = iter([0, 3, 1, 3, 2, 0, 0, 0, 0])

    def scripted(trainer, number):
        wins = next(scores)
        return Evaluation(
            [type("Played", (), {"won": n < wins, "total_reward": 1, "length": 1}) for n in range(4)], True, 0
        )

    monkeypatch.setattr(Trainer, "test", scripted)
    folder = train(spec_of(**TINY | {"steps": 1000}), Path("run"))
    steps = [json.loads(line)["step"] for line in folder.metrics.read_text().splitlines()]
    assert (load_checkpoint(folder.best).step, load_checkpoint(folder.latest).step) == (steps[3], steps[-1])


def test_eight_simultaneous_starts_get_eight_folders():
    spec = spec_of()
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: RunFolder.claim(spec, None)[0].path, range(8)))) == 8


def test_training_tests_and_evaluations_never_share_a_seed():
    ranges = [
        {s // 2**30 for seed in range(50) for s in episode_seeds(seed, purpose, 2**30 - 5, 10)} for purpose in Purpose
    ]
    assert ranges == [{0}, {1}, {2}, {3}]


def test_wilson_intervals():
    assert wilson_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert wilson_interval(0, 32) == (0, pytest.approx(0.1072, abs=1e-4))
    assert wilson_interval(32, 32) == (pytest.approx(0.8928, abs=1e-4), 1)


def test_five_episodes_on_four_environments_are_those_of_one_environment():
    task = spec_of().task
    wide, narrow = (evaluate_policy(task.open(size), FirstChoice(), range(5), True) for size in (4, 1))
    assert wide.episodes == narrow.episodes and len(wide.episodes) == 5

    padded = pad([episode for episode, _ in collect(task.open(5), FirstChoice(), range(5), True)])
    change = (padded.obs[:, 1:] - padded.obs[:, :-1]).square().sum(3)
    assert wide.observed_surprise == pytest.approx(np.mean(change[padded.alive[:, 1:]].numpy()), rel=1e-5)


@pytest.mark.parametrize(("asked", "environment", "expected"), [(1, "2", 1), (None, "1", 1), (1000, "1", None)])
def test_a_thread_count_reaches_every_pool_and_stops_at_the_cores(monkeypatch, asked, environment, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", environment)
    count = use_threads(asked)
    assert count == (expected or numba.config.NUMBA_NUM_THREADS) == torch.get_num_threads() + threads.helpers()


def test_an_on_policy_batch_is_fresh_after_the_store_restarts_empty(monkeypatch):
    spec, stored_at_update = spec_of(algo="mappo", envs=2, batch_episodes=4), []
    trainer = Trainer(spec, spec.task.open(2), CPU)
    monkeypatch.setattr(trainer.learner, "learn", lambda *_: stored_at_update.append(trainer.episodes) or {})
    for number in range(7):
        if number == 3:
            trainer.store.episodes.clear()
        trainer.play_and_learn()
    assert stored_at_update == [4, 10, 14]


def test_every_target_starts_equal_to_what_was_loaded(tiny_run):
    spec = spec_of(target_mixers=3, seed=5)
    trainer, checkpoint = Trainer(spec, spec.task.open(1), CPU), load_checkpoint(tiny_run.latest)
    trainer.start_from(checkpoint)
    for target in trainer.learner.target_mixers:
        torch.testing.assert_close(dict(target.state_dict()), checkpoint.weights_of("mixer"), atol=0, rtol=0)


@pytest.mark.usefixtures("real_curves")
@pytest.mark.parametrize("settings", [{"map": "predator_prey_easy"}, {"opponent": "focus+kite"}])
def test_a_finished_run_has_its_curve(settings):
    assert train(spec_of(**TINY, **settings), "run").curve.read_bytes().startswith(b"\x89PNG")


class Meddling(emix_cli.Qmix):
    class Settings(emix_cli.Qmix.Settings):
        tensor: str = "obs"
        how: str = "in place"

    def loss(self, batch):
        name, how = self.settings.tensor, self.settings.how
        if how == "replaced":
            setattr(batch, name, torch.zeros_like(getattr(batch, name)))
        elif how == "through NumPy":
            getattr(batch, name).numpy()[:] = 0
        else:
            (getattr(batch, name) if how == "in place" else getattr(batch, name).clone()).zero_()
        return super().loss(batch)


@pytest.mark.parametrize(
    ("tensor", "how"),
    [
        *((name, "in place") for name in ("obs", "next_obs", "avail", "next_avail", "actions", "alive", "weights")),
        *(("obs", how) for how in ("replaced", "through NumPy")),
        ("actions", "replaced"),
    ],
)
def test_a_change_to_the_batch_that_would_not_count_is_an_error(tensor, how):
    with pytest.raises(emix_cli.EmixError, match=f"changes batch.{tensor}, which the agent"):
        emix_cli.check_method(Meddling, tensor=tensor, how=how)


@pytest.mark.parametrize("tensor", ["reward", "state", "next_state", "terminal"])
def test_any_other_change_to_the_batch_counts(tensor):
    changed, copied = (
        load_checkpoint(train(spec_of(algo=Meddling, tensor=tensor, how=how, **TINY), how).path).digest
        for how in ("in place", "on a copy")
    )
    assert changed != copied
