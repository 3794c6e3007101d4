"""A resumed run equals an undisturbed one, bit for bit."""

import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import emix_cli
from emix_cli.storage import snapshot
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.folder import RunFolder
from emix_cli.training.trainer import Trainer
from tests.envs.zoo.test_adapter import TOY
from tests.support import PLAYING_METHODS, Q_METHODS, QUICK, TINY, refreshing_every, spec_of, train, wait_until

SETTINGS = TINY | {"steps": 1000, "threads": 1}


def spec_for(algo="emix", **settings):
    replay = {"buffer_episodes": 10, "updates_per_episode": 0.3} if algo in Q_METHODS else {}
    return spec_of(**SETTINGS | replay | refreshing_every(2, algo) | {"algo": algo} | settings)


def assert_same_run(first, second):
    for name in "ckpt.pt", "best.pt":
        ours, theirs = (load_checkpoint(Path(folder, name)) for folder in (first, second))
        torch.testing.assert_close(ours.networks, theirs.networks, atol=0, rtol=0)
    rows = [Path(folder, "metrics.jsonl").read_text().splitlines() for folder in (first, second)]
    ours, theirs = ([json.loads(line) | {"seconds": 0} for line in lines] for lines in rows)
    assert ours == theirs and len(ours) > 3


def signal_during(monkeypatch, method, call, number=signal.SIGTERM):
    original, calls = getattr(Trainer, method), iter(range(10**6))

    def disturbed(*arguments):
        if next(calls) == call:
            signal.raise_signal(number)
        return original(*arguments)

    monkeypatch.setattr(Trainer, method, disturbed)


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        *((algo, {}) for algo in PLAYING_METHODS),
        ("emix", {"preset": "paper"}),
        ("qmix", {"standardise_rewards": True, "share_parameters": False}),
        ("mappo", {"envs": 2}),
        ("vdn", {"map": "predator_prey", "steps": 4000}),
    ],
)
def test_half_a_run_a_stop_and_the_other_half(monkeypatch, algo, settings):
    # Otherwise the clock decides whether the stop saves a state that has episodes yet.
    monkeypatch.setattr(snapshot, "MARK_INTERVAL_PER_COST", 0)
    train(spec_for(algo, **settings), "whole")
    signal_during(monkeypatch, "learn", 3)
    with pytest.raises(KeyboardInterrupt):
        train(spec_for(algo, **settings), "halves")
    assert Path("halves/replay").is_dir()
    assert_same_run(emix_cli.resume("halves"), "whole")
    assert not Path("halves/replay").exists()


@pytest.mark.parametrize(("method", "call"), [("play", 0), ("play", 4), ("test", 0), ("test", 2), ("_count_in", 9)])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_prints_the_resume_command(emix, monkeypatch, method, call, number):
    train(spec_for(), "whole")
    signal_during(monkeypatch, method, call, number)
    stopped = emix("train", "--config", "whole/spec.yaml", "--out", "my run")
    assert stopped.status == 128 + number and "emix train --resume 'my run'" in stopped.err
    assert emix("train", "--resume", "my run").status == 0
    assert_same_run("my run", "whole")


class Killed(BaseException):
    """Like kill -9, it gives the run no chance to save or tidy up."""


@pytest.mark.parametrize("seed", range(6))
def test_kills_at_seeded_points_in_the_middle_of_writes(monkeypatch, seed):
    monkeypatch.setattr(snapshot, "SHORTEST_INTERVAL", 0)
    monkeypatch.setattr(snapshot, "INTERVAL_PER_COST", 0)
    monkeypatch.setattr(snapshot, "CHUNK_EPISODES", 3)
    train(spec_for(), "whole")
    chance, fsync, unlink = random.Random(seed), os.fsync, Path.unlink
    kills, dead = 0, False

    def maybe_die(descriptor):
        nonlocal kills, dead
        if Path("killed/spec.yaml").exists() and kills < 5 and chance.random() < 0.15:
            kills, dead = kills + 1, True
            os.ftruncate(descriptor, chance.randrange(os.fstat(descriptor).st_size + 1))
            raise Killed
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", maybe_die)
    monkeypatch.setattr(Path, "unlink", lambda path, **options: dead or unlink(path, **options))
    start = lambda: train(spec_for(), "killed")  # noqa: E731
    while True:
        try:
            dead = False
            start()
            break
        except Killed:
            start = lambda: emix_cli.resume("killed")  # noqa: E731
    assert kills > 0
    assert_same_run("killed", "whole")


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.slow
def test_real_kills_from_before_the_first_snapshot_onwards():
    whole = train(spec_for(steps=6000, test_every=1000), "whole")
    eager = "from emix_cli.storage import snapshot; snapshot.SHORTEST_INTERVAL = snapshot.INTERVAL_PER_COST = 0"
    run = "from emix_cli.cli.app import main; main()"
    snapshot_file, chance = Path("killed/resume.pt"), random.Random(0)
    with subprocess.Popen([sys.executable, "-c", run, "train", "--config", whole.spec, "--out", "killed"]) as process:
        assert wait_until(Path("killed/spec.yaml").exists)
        process.kill()
    for _ in range(3):
        with subprocess.Popen([sys.executable, "-c", f"{eager}; {run}", "train", "--resume", "killed"]) as process:
            seen = snapshot_file.exists() and snapshot_file.stat().st_mtime_ns
            assert wait_until(lambda seen=seen: snapshot_file.exists() and snapshot_file.stat().st_mtime_ns != seen)
            wait_until(lambda: False, 0.1 * chance.random())
            process.kill()
    assert_same_run(emix_cli.resume("killed"), "whole")


@pytest.mark.parametrize("keep", [False, True])
def test_extending_a_finished_run_says_whether_the_buffer_is_empty(emix, keep):
    emix("train", "--map", "3m", "--out", "run", *QUICK, *["--keep-replay"] * keep)
    assert Path("run/replay").exists() == keep
    assert "already reached" in emix("train", "--resume", "run").err
    extended = emix("train", "--resume", "run", "--steps", 1200)
    assert extended.status == 0 and ("restarts empty" in extended.err) != keep
    steps = [json.loads(line)["step"] for line in Path("run/metrics.jsonl").read_text().splitlines()]
    assert steps == sorted(set(steps)) and load_checkpoint(Path("run")).step == steps[-1] >= 1200
    starts = json.loads(Path("run/provenance.json").read_text())
    assert [start["step"] > 0 for start in starts] == [False, True] and starts[0]["versions"]["torch"]


def test_what_resume_refuses(emix, refused):
    emix("train", "--env", TOY, "--out", "run", *QUICK, "--steps", 20)
    resume = "train", "--resume", "run", "--env", TOY
    assert "no run to resume in nowhere" in refused("train", "--resume", "nowhere")
    assert f"add --env {TOY}" in refused(*resume[:3])
    assert "keeps its beta" in refused(*resume, "--beta", 1)
    assert "can only extend" in refused(*resume, "--steps", 10)
    assert "leave out --out" in refused(*resume, "--out", "other")
    assert "emix train --resume run" in refused("train", "--map", "3m", "--out", "run")
    with RunFolder(Path("run")).locked():
        assert "another process is writing to run" in refused(*resume)
    torch.save({"format_version": 1}, "run/resume.pt")
    assert "resume.pt is damaged" in emix(*resume).err and Path("run/ckpt.pt").exists()


def test_a_full_disk_stops_the_run_and_keeps_the_last_good_checkpoint(emix, monkeypatch):
    fsync = os.fsync

    def fills_up(descriptor):
        if Path("run/metrics.jsonl").exists() and len(Path("run/metrics.jsonl").read_text().splitlines()) > 1:
            raise OSError(28, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fills_up)
    result = emix("train", "--map", "3m", "--out", "run", *QUICK, "--steps", 2000)
    assert result.status == 1 and result.err.endswith("No space left on device\n")
    assert 200 <= load_checkpoint(Path("run")).step < 400


def test_tensorboard_events_hold_each_test_once(emix):
    from tensorboardX.proto.event_pb2 import Event

    emix("train", "--map", "3m", "--out", "run", "--tensorboard", *QUICK)
    emix("train", "--resume", "run", "--steps", 800)
    [file] = Path("run/tensorboard").iterdir()
    content, logged = file.read_bytes(), []
    while content:
        size = int.from_bytes(content[:8], "little")
        event, content = Event.FromString(content[12 : 12 + size]), content[16 + size :]
        logged += [(event.step, value.simple_value) for value in event.summary.value if value.tag == "mean_return"]
    rows = map(json.loads, Path("run/metrics.jsonl").read_text().splitlines())
    assert logged == [(row["step"], pytest.approx(row["mean_return"])) for row in rows]
