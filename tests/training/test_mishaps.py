"""Nothing is lost: to a missing or damaged file, or to any ending that can be caught."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch

import emix_cli
from emix_cli.methods.q_learning import QLearning
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.folder import RunFolder
from emix_cli.training.run import Run
from emix_cli.training.trainer import Trainer
from tests import mishaps
from tests.mishaps import HARMS, SETTINGS, essence
from tests.support import wait_until

posix = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
TRAIN = "train", *SETTINGS, "--steps", 1000


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("mishaps")
    mishaps.stopped_run(root / "stopped")
    mishaps.emix(*TRAIN, "--out", root / "whole")
    mishaps.emix("report", root / "whole", "--episodes", 2)
    return root / "stopped", root / "whole"


@pytest.fixture
def finished(runs):
    return RunFolder(Path(shutil.copytree(runs[1], "r")))


@pytest.mark.parametrize("how", HARMS)
def test_resuming_with_each_file_harmed(runs, how):
    names, chance = mishaps.files_of(runs[0]), random.Random(how)
    outcomes = {name: mishaps.resume_after_harm(*runs, name, how, chance) for name in names}
    assert len(names) > 7 and {outcomes[name] for name in ("ckpt.pt", "metrics.jsonl", "provenance.json")} == {"exact"}


@pytest.mark.parametrize("how", HARMS)
def test_scoring_with_each_file_harmed(runs, how):
    commands = [lambda folder, name=name: [name, folder, "--episodes", 2] for name in ("evaluate", "report")]
    for name in mishaps.files_of(runs[1]):
        outcomes = mishaps.read_after_harm(runs[1], name, how, random.Random(name), commands)
        assert name.endswith(".pt") or outcomes == ["exact", "exact"]


def test_a_block_of_zeros_inside_a_checkpoint_is_found(refused, finished):
    content = bytearray(finished.latest.read_bytes())
    content[50_000:54_096] = bytes(4096)
    finished.latest.write_bytes(content)
    assert "doesn't match its checksums" in (line := refused("evaluate", "r")) and "--resume r replaces it" in line


def test_without_a_snapshot_a_run_goes_on_from_its_checkpoint(emix, finished):
    before, step = finished.metrics.read_text(), load_checkpoint(finished.latest).step
    finished.snapshot.unlink()
    result = emix("train", "--resume", "r", "--steps", 1500)
    assert f"goes on from ckpt.pt, at step {step:,}" in result.err and finished.metrics.read_text().startswith(before)


def test_checkpoints_ahead_of_the_snapshot_are_never_replaced_by_earlier_ones(emix, monkeypatch):
    mishaps.stopped_run(Path("early"), 400)
    shutil.copytree("early", "r")
    emix("train", "--resume", "r", "--steps", 1000)
    step, steps_written, save = load_checkpoint(Path("r")).step, [], type(load_checkpoint(Path("r"))).save
    shutil.copy("early/resume.pt", "r")
    shutil.copytree("early/replay", "r/replay")
    monkeypatch.setattr(
        type(load_checkpoint(Path("r"))), "save", lambda c, p: (steps_written.append(c.step), save(c, p))
    )
    assert emix("train", "--resume", "r").status == 0 and set(steps_written) == {step}


def test_any_total_from_the_step_reached_is_accepted(emix, refused, finished, monkeypatch):
    spec = finished.spec.read_text()
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "learn", lambda *_: signal.raise_signal(signal.SIGTERM))
        assert emix("train", "--resume", "r", "--steps", "4e9").status == 128 + signal.SIGTERM
    assert "has reached step 1," in refused("train", "--resume", "r", "--steps", 900)
    assert emix("train", "--resume", "r", "--steps", "1k").status == 0 and finished.spec.read_text() == spec
    assert emix("train", "--resume", "r", "--steps", "1,300").status == 0 and load_checkpoint(Path("r")).step >= 1300


def test_an_extension_that_has_trained_cannot_be_taken_back(emix, refused, finished, monkeypatch):
    play, rounds = Trainer.play, iter(range(2))
    monkeypatch.setattr(
        Trainer, "play", lambda t: play(t) if next(rounds) == 0 else signal.raise_signal(signal.SIGTERM)
    )
    monkeypatch.setattr(Run, "test_is_due", False)
    emix("train", "--resume", "r", "--steps", "4e9")
    assert "has reached step 1," in refused("train", "--resume", "r", "--steps", 1000)


def test_an_edited_spec_is_refused_by_its_key(refused, finished):
    finished.spec.write_text(finished.spec.read_text().replace("learning_rate: 0.0015", "learning_rate: 0.5"))
    assert "trained with learning_rate=0.0015" in refused("train", "--resume", "r")


def test_a_run_without_an_update_says_so():
    spec = emix_cli.make_spec(map="3m", steps=700, batch_episodes=1000, test_episodes=1)
    with pytest.warns(UserWarning, match="made no update"):
        emix_cli.train(spec, "other")


@pytest.fixture
def no_signal_ignored():
    """nohup and a shell's & hand these down as ignored, and emix rightly leaves them so."""
    inherited = {number: signal.signal(number, signal.SIG_DFL) for number in (signal.SIGHUP, signal.SIGQUIT)}
    yield
    for number, handler in inherited.items():
        signal.signal(number, handler)


@posix
@pytest.mark.usefixtures("no_signal_ignored")
@pytest.mark.parametrize("ending", ["SIGHUP", "SIGUSR1", "SIGQUIT", torch.OutOfMemoryError, ZeroDivisionError])
def test_an_ending_in_the_middle_of_an_update_saves_and_makes_no_other(emix, runs, monkeypatch, ending):
    update, made = QLearning.update, []

    def spoilt(learner, batch):
        made.append(update(learner, batch))
        if len(made) == 3:
            if not isinstance(ending, str):
                raise ending
            signal.raise_signal(getattr(signal, ending))

    with monkeypatch.context() as patch:
        patch.setattr(QLearning, "update", spoilt)
        if ending is ZeroDivisionError:
            with pytest.raises(ending):
                emix(*TRAIN, "--out", "r")
        else:
            assert "saved" in emix(*TRAIN, "--out", "r").err
    assert len(made) == 3 and "Resuming at step" in emix("train", "--resume", "r").err
    assert essence(Path("r")) == essence(runs[1])


def test_running_out_of_memory_on_resuming_is_not_called_damage(emix, finished, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Trainer, "load_state", exhausted)
    assert "error: the GPU ran out of memory" in emix("train", "--resume", "r").err


def command(*arguments):
    return [sys.executable, "-m", "emix_cli", *map(str, arguments)]


@posix
def test_a_closed_pipe_does_not_end_training(runs):
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(command(*TRAIN, "--out", "r"), stdout=writer, stderr=writer).returncode == 0
    assert essence(Path("r")) == essence(runs[1])


@posix
def test_ctrl_c_during_an_import_is_quiet():
    Path("slow.py").write_text("import os, signal, time\nos.kill(os.getpid(), signal.SIGINT)\ntime.sleep(60)")
    code = "import emix_cli.cli.app as a, emix_cli.__main__ as m; a.run = lambda _: __import__('slow'); m.main()"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=50)
    assert (result.returncode, result.stderr) == (130, b"")


@posix
def test_a_second_ctrl_c_ends_even_compiled_code():
    stuck = "lambda _: (open('stuck', 'w'), hashlib.pbkdf2_hmac('sha256', b'', b'', 2 * 10**9))"
    code = f"import hashlib, emix_cli.cli.app as a, emix_cli.__main__ as m; a.run = {stuck}; m.main()"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as process:
        assert wait_until(Path("stuck").exists)
        for _ in range(2):
            assert not wait_until(process.poll, 0.5)
            process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130 and b"Stopped at once" in process.stderr.read()


@posix
@pytest.mark.slow
def test_a_killed_sweep_is_taken_up_exactly():
    mishaps.emix("train", *SETTINGS, "--steps", 8000, "--out", "whole")
    kills, folder = mishaps.killed_sweep(Path("s").resolve(), 8000, random.Random(0), 0.5, 2)
    assert kills and essence(folder) == essence(Path("whole"))


def test_a_sweep_waits_for_a_held_run_and_replaces_a_damaged_summary(emix):
    line = "sweep", *SETTINGS, "--algo", "vdn", "--episodes", 2, "--out", "s"
    assert emix(*line).status == 0
    folder = RunFolder(next(Path("s").rglob("summary.json")).parent)
    right = folder.summary.read_text()
    folder.summary.write_text(right.replace('"episodes": 2', '"episodes": 3', 1))
    assert "doesn't match its checksum" in emix("report", "s").err
    held = threading.Event()

    def hold():
        with folder.locked():
            held.set()
            wait_until(folder.failure.exists, 8)

    threading.Thread(target=hold).start()
    assert held.wait(10) and emix(*line).status == 0
    assert json.loads(folder.summary.read_text()) == json.loads(right)
