"""Learning from datasets."""

import csv
import shutil
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch

import emix_cli
from emix_cli.base.errors import UsageError
from emix_cli.cli.app import run
from emix_cli.evaluation import collecting
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.dataset_reading import read_episodes
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import read_tests, sound_snapshot
from emix_cli.training.trainer import Trainer
from tests.support import DATA, EXAMPLES, spec_of, stop_halfway, train

SMALL = {"updates": 40, "envs": 4, "batch_episodes": 3, "test_every": 20, "test_episodes": 4, "device": "cpu"}
OPTIONS = [word for key, value in SMALL.items() for word in ("--set", f"{key}={value}")]


@pytest.fixture(scope="module")
def collected(tiny_run, tmp_path_factory):
    """A file, and the episodes that were written to it."""
    path, episodes, write = tmp_path_factory.mktemp("data") / "data.h5", [], collecting.Dataset.write
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(collecting.Dataset, "write", lambda *given: (episodes.append(given[2]), write(*given)))
        assert run(["collect", str(tiny_run.path), "--episodes", "8", "--action-noise", "0.5", "--out", str(path)]) == 0
    return path, episodes


@pytest.fixture
def data(collected):
    return str(shutil.copy(collected[0], "data.h5"))


def offline(dataset, **settings):
    return emix_cli.make_spec(dataset=dataset, **SMALL | {"algo": "cql"} | settings)


def read(path, **task):
    battle = spec_of(**task).task
    return list(read_episodes(str(path), battle, battle.shapes(), True))


def as_other_tools_write(path, change=lambda arrays: None):
    with h5py.File(path) as file:
        arrays = {name: file[name][:] for name in file}
    change(arrays)
    with h5py.File("theirs.h5", "w") as file:
        file.update(arrays)
    return "theirs.h5"


def without_the_last_rows(arrays):
    is_after = np.roll(arrays["terminated"][..., 0], 1, 1) == 1
    for values in arrays.values():
        values[is_after] = 0


def test_what_was_collected_is_what_is_read(collected):
    path, written = collected
    for file in path, as_other_tools_write(path):
        for ours, theirs in zip(read(file), written, strict=True):
            for name in "obs", "avail", "lifetimes", "state", "actions", "reward", "terminal":
                np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name)
    trimmed = read(as_other_tools_write(path, without_the_last_rows))
    assert [episode.reward.tolist() for episode in trimmed] == [episode.reward.tolist() for episode in written]
    assert [episode.steps for episode in read(DATA / "format_3" / "dataset.h5")] == [60, 60, 60]


def test_a_state_without_last_actions_needs_that_task(emix, tiny_run):
    emix("collect", tiny_run.path, "--episodes", 3, "--set", "env_args.state_last_action=false", "--out", "narrow.h5")
    assert offline("narrow.h5").env_args == {"state_last_action": False}
    [episode, *_] = read("narrow.h5", env_args={"state_last_action": False})
    assert episode.state.shape[1] == 48 and episode.state[:, :21].any() and not episode.state[:, 21:].any()
    with pytest.raises(UsageError, match=r"21 state features, but 3m has 48.*state_last_action=false"):
        read("narrow.h5")


@pytest.mark.parametrize(
    "algo", ["bc", "cql", "icq", "emix", "emix-grounded", "maven:Maven", "prioritised:PrioritisedQmix"]
)
def test_any_off_policy_method_learns_without_playing_and_resumes_exactly(monkeypatch, data, algo):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.delattr(Trainer, "play")
    spec = offline(data, algo=algo)
    whole, cut = train(spec, "whole"), stop_halfway(spec, "cut")
    assert [(row["step"], row["updates"], row["episodes"]) for row in read_tests(whole)] == [
        (n, n, 0) for n in (0, 20, 40)
    ]
    assert sound_snapshot(RunFolder(cut))["step"] == 20 and not (cut / "replay").exists()
    assert load_checkpoint(emix_cli.resume(cut, trust=True)).digest == load_checkpoint(whole.path).digest


class Recording(emix_cli.Vdn):
    def record(self, turn, actions):
        return {"action": actions.float(), "seat": turn.agent.float(), "health": turn.obs[:, -1]}

    def loss(self, batch):
        expected = {"action": batch.actions, "seat": torch.arange(3) * batch.alive, "health": batch.obs[..., -1]}
        self.log(gap=sum((batch.recorded[name] - values).abs().max() for name, values in expected.items()))
        return super().loss(batch)


def test_a_method_gets_what_it_would_have_recorded(data):
    assert read_tests(train(offline(data, algo=Recording), "run"))[-1]["gap"] == 0


def test_steps_add_an_online_stage_that_starts_gently(data):
    spec = offline(data, steps=300, test_every=100)
    whole, cut = train(spec, "whole"), stop_halfway(spec, "cut")
    tests, alone = read_tests(whole), train(offline(data), "alone")
    assert (tests[1]["step"], tests[1]["episodes"]) == (40, 0) and tests[-1]["step"] >= 340 and tests[-1]["episodes"]
    assert tests[1]["loss"] == read_tests(alone)[-1]["loss"] and tests[2]["epsilon"] == spec.learner.epsilon_end
    assert load_checkpoint(emix_cli.resume(cut)).digest == load_checkpoint(whole.path).digest
    assert load_checkpoint(emix_cli.resume(alone.path, steps=300)).digest == load_checkpoint(whole.path).digest
    with pytest.raises(UsageError, match="left its datasets behind"):
        emix_cli.resume(whole.path, updates=80)


def test_a_run_is_extended_and_refuses_data_that_has_changed(data):
    folder = RunFolder(emix_cli.resume(train(offline(data), "run").path, updates="60"))
    assert read_tests(folder)[-1]["updates"] == 60 and load_checkpoint(folder.path).spec.origin.breaks
    with h5py.File(data, "r+") as file:
        file["reward"][0, 0] += 1
    with pytest.raises(UsageError, match="has changed since"):
        emix_cli.resume(folder.path, updates=80)


def spoiled(name, place, value):
    return lambda arrays: arrays[name].__setitem__(place, value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (spoiled("actions", (5, 2, 1), 0), "episode 5: agent 1 takes action 0 at step 2, which is not available"),
        (spoiled("actions", (6, 0, 0), 9), "episode 6: agent 0 takes action 9 at step 0"),
        (spoiled("obs", (3, 4), np.nan), "episode 3: its obs is not finite at step 4"),
        (spoiled("filled", (2, slice(4, None)), 0), "episode 2: it is cut short after 3 steps"),
        (spoiled("filled", (2, 1), 0), "episode 2: step 1 is not filled"),
        (spoiled("filled", 7, 0), "episode 7: it has no step"),
        (lambda arrays: arrays.pop("reward"), "no array of numbers called reward"),
        (lambda arrays: arrays.update(state=arrays["state"][:5]), "state has 5 episodes"),
        (lambda arrays: arrays.update(obs=arrays["obs"][..., :9]), "9 observation features, but 3m has 30"),
        (lambda arrays: arrays.update(obs=h5py.ExternalLink("data.h5", "obs")), "obs lies in another file"),
    ],
)
def test_a_faulty_file_is_refused_with_its_episode_and_the_cause(refused, data, change, cause):
    assert cause in refused("train", "--dataset", as_other_tools_write(data, change), "--map", "3m", "--out", "run")
    assert not Path("run").exists()


def test_what_cannot_learn_from_the_data_is_refused(refused, data, monkeypatch):
    Path("cut.h5").write_bytes(Path(data).read_bytes()[:-2000])
    for words, cause in [
        (["--dataset", "cut.h5"], "cut.h5 is cut short"),
        (["--dataset", f"{data},gone.h5"], "no dataset at gone.h5"),
        (["--dataset", as_other_tools_write(data)], "name it with --map"),
        (["--dataset", data, "--map", "8m"], "3 agents, but 8m has 8"),
        (["--dataset", data, "--algo", "mappo"], "on-policy"),
        (["--dataset", data], "the data has 8 episodes, and batch_episodes is 16"),
        (["--map", "3m", "--algo", "bc"], "needs --dataset"),
        (["--map", "3m", "--updates", "5k"], "together"),
        (["--map", "3m", "--steps", "0"], "greater than or equal to 1"),
    ]:
        assert cause in refused("train", *words)
    with h5py.File(data) as small, h5py.File("huge.h5", "w") as huge:
        for name, array in small.items():
            huge.create_dataset(name, (10**8, *array.shape[1:]), array.dtype, chunks=True, fillvalue=1)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=4e9))
    message = refused("train", "--dataset", "huge.h5", "--map", "3m")
    assert "100,000,000 episodes need" in message and "of them would fit" in message


@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_sweep_and_its_report_keep_datasets_apart(emix, data, tiny_run):
    Path("other").mkdir()
    emix("collect", tiny_run.path, "--episodes", 3, "--seed", 1, "--out", "other/data.h5")
    line = "sweep", "--dataset", f"{data},other/data.h5,{data}+other/data.h5", "--algo", "bc", *OPTIONS, "--episodes", 2
    assert (
        emix(*line, "--out", "study").status == 0 and emix(*line, "--out", "study", "--dry-run").out.count("done") == 3
    )
    shutil.copytree(tiny_run.path, "study/online")
    report = " ".join(emix("report", "study", "--out", "paper").out.split())
    assert "from datasets, over updates" in report and "a budget of 40 updates" in report
    rows = list(csv.DictReader(Path("paper/results.csv").read_text().splitlines()))
    assert sorted((row["axis"], row["updates"], row["seeds"]) for row in rows) == [
        ("", "", "1"),
        *[("updates", "40", "1")] * 3,
    ]
    assert (
        emix("sweep", "--like", next(Path("study").rglob("seed0")), "--out", "study", "--dry-run").out.count("done")
        == 1
    )


@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_search_and_a_check_take_a_dataset(emix, data):
    emix_cli.check_method("bc", dataset=data)
    line = (
        "tune",
        "--dataset",
        data,
        "--algo",
        "cql",
        *OPTIONS,
        "--trials",
        2,
        "--seeds",
        1,
        "--episodes",
        2,
        "--out",
        "t",
    )
    assert emix(*line).status == 0
    assert emix("sweep", "t/study.yaml", "--dry-run").out.count("40 updates") == 5
