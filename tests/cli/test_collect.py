import json
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest

import emix_cli
from emix_cli.smac import StarCraft2Env
from emix_cli.storage.datasets import Dataset
from tests.support import SHAPES, TINY, random_episode, spec_of, train


def read(path="data.h5"):
    with h5py.File(path) as file:
        return {name: file[name][:] for name in file}, dict(file.attrs)


@pytest.mark.parametrize(
    "flags", [[], ["--action-noise", 0.3, "--obs-noise", 0.1, "--drop-agents", 1, "--opponent", "mixed"]]
)
def test_replaying_a_datasets_actions_gives_all_that_it_holds(emix, tiny_run, flags):
    result = emix("collect", tiny_run.path, "--episodes", 37, "--out", "data.h5", *flags)
    data, about = read()
    assert result.status == 0 and "37 episodes" in result.out and about["opponent"] == ("mixed" if flags else "default")
    assert {name: array.shape[2:] for name, array in data.items() if array.shape[:2] == (37, 61)} == {
        **{"obs": (3, 30), "state": (48,), "actions": (3, 1), "actions_onehot": (3, 9), "avail_actions": (3, 9)},
        **dict.fromkeys(["reward", "terminated", "filled"], (1,)),
    }
    env = emix_cli.make_env(emix_cli.make_spec(**json.loads(about["task"])), 37)
    now, present = env.reset(about["first_episode_seed"] + np.arange(37)), np.ones(37, bool)
    for step in range(61):
        np.testing.assert_array_equal(data["filled"][:, step, 0], present)
        for name, seen in ("obs", now.obs), ("state", now.state), ("avail_actions", now.avail):
            np.testing.assert_array_equal(data[name][present, step], seen[present])
        present = ~now.over
        env.step(data["actions"][:, step, :, 0])
        np.testing.assert_array_equal(data["reward"][:, step, 0], now.reward.astype(np.float32))
        np.testing.assert_array_equal(data["terminated"][:, step, 0], present & now.over)
    np.testing.assert_array_equal(data["actions_onehot"], (data["actions"] == np.arange(9)) * data["filled"][..., None])
    assert (
        about["mean_return"] == pytest.approx(data["reward"].sum() / 37, rel=1e-5) and about["checkpoint_step"] >= 400
    )


def test_a_time_limit_that_is_bootstrapped_is_no_termination(emix):
    run = train(spec_of(**TINY | {"steps": 40}, map="predator_prey_hard", env_args={"limit": 5}), "run")
    emix("collect", run.path, "--episodes", 2, "--out", "data.h5")
    data, _ = read()
    assert data["filled"].all() and not data["terminated"].any()


def test_it_holds_one_round_of_episodes_at_a_time(emix, tiny_run):
    peaks = []
    for count in 32, 32, 192:
        tracemalloc.start()
        emix("collect", tiny_run.path, "--episodes", count, "--out", "data.h5", "--force")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_no_dataset_is_replaced_or_left_half_written(emix, refused, tiny_run, monkeypatch):
    line = "collect", tiny_run.path, "--episodes", 2, "--out", "data.h5"
    emix(*line)
    before = Path("data.h5").read_bytes()
    assert "--force" in refused(*line) and "must end in .h5" in refused(*line[:-1], "data.npz")
    assert "at most 2 can be dropped" in refused(*line, "--force", "--drop-agents", 3)
    assert Path("data.h5").read_bytes() == before and len(list(Path().iterdir())) == 1
    monkeypatch.setattr("emix_cli.plugins.imports.is_installed", lambda _: False)
    assert "pip install h5py" in refused(*line)


@pytest.mark.parametrize(
    "arguments",
    [
        {"state_last_action": False},
        {"state_last_action": False, "state_timestep_number": True},
        {"state_last_action": False, "obs_instead_of_state": True},
        {"state_last_action": False, "obs_all_health": False, "obs_last_action": True, "obs_pathing_grid": True},
        {"obs_timestep_number": True},
    ],
    ids=str,
)
def test_a_dataset_has_the_features_that_smac_gives(emix, arguments):
    run = train(spec_of(**TINY | {"steps": 40}, env_args=arguments), "run")
    emix("collect", run.path, "--episodes", 1, "--out", "data.h5")
    (data, about), env = read(), StarCraft2Env("3m", **arguments)
    env.reset()
    env._match.env.reset([about["first_episode_seed"]])
    env.step(data["actions"][0, 0, :, 0])
    np.testing.assert_array_equal(data["state"][0, 1], env.get_state())
    np.testing.assert_array_equal(data["obs"][0, 1], env.get_obs())


def test_a_set_of_battles_loses_its_last_actions_and_drops_no_whole_team(emix, refused):
    run = train(
        spec_of(**TINY | {"steps": 40}, map="8m+3m", own_sizes=False, env_args={"state_last_action": False}), "run"
    )
    assert emix("collect", run.path, "--episodes", 2, "--drop-agents", 2, "--out", "data.h5").status == 0
    state = read()[0]["state"]
    assert state.shape[2] == 8 * 4 + 8 * 3 + 2 and state[:, 0, -2:].sum(0).tolist() == [1, 1]
    for command in ["evaluate"], ["replay"], ["collect", "--out", "more.h5"]:
        assert "3m has 3 agents, so at most 2 can be dropped" in refused(*command, run.path, "--drop-agents", 3)


def test_the_readers_mask_holds_each_step_and_no_other():
    random, ends = np.random.default_rng(0), [(5, True), (5, False), (11, False), (12, True), (12, False), (1, False)]
    episodes = [random_episode(random, steps=steps)._replace(terminal=terminal) for steps, terminal in ends]
    with Path("data.h5").open("w+b") as file, (dataset := Dataset(file, SHAPES)).holding(len(ends)):
        for number, episode in enumerate(episodes):
            dataset.write(number, episode)
    data, about = read()
    filled, terminated = (data[name][:, :-1, 0] == 1 for name in ("filled", "terminated"))
    counted = filled & ~np.pad(terminated[:, :-1], [(0, 0), (1, 0)])
    assert list(zip(counted.sum(1), terminated.any(1), strict=True)) == ends and about["layout_version"] == 2
    for state, episode in zip(data["state"], episodes, strict=True):
        np.testing.assert_array_equal(state[episode.steps], episode.state[-1])
