import json
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest

import emix_cli
from tests.support import TINY, spec_of, train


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
    assert Path("data.h5").read_bytes() == before and not list(Path().glob("*.partial"))
    monkeypatch.setattr("emix_cli.imports.is_installed", lambda _: False)
    assert "pip install h5py" in refused(*line)
