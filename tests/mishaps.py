"""Killing runs at random moments, and damaging their files. The tests do a little of each, and a benchmark a lot."""

import contextlib
import io
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import psutil
import torch

from emix_cli.cli.app import run
from emix_cli.storage import snapshot
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.training.trainer import Trainer
from tests.support import QUICK, wait_until

HARMS = "deleted", "truncated", "one bit"
SETTINGS = ["--map", "3m", *QUICK, "--threads", "1", "--set", "buffer_episodes=20"]
# Snapshots as often as this make kills land in them.
EAGER = "from emix_cli.storage import snapshot\nsnapshot.SHORTEST_INTERVAL = 0.2\nsnapshot.INTERVAL_PER_COST = 0\n"


def emix(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        return run(list(map(str, arguments))), out.getvalue(), err.getvalue()


def essence(folder):
    """What two equal runs have in common."""
    weights = [load_checkpoint(folder / name).networks for name in ("ckpt.pt", "best.pt")]
    rows = [json.loads(line) | {"seconds": 0} for line in (folder / "metrics.jsonl").read_text().splitlines()]
    return [torch.cat([w.flatten() for w in each.values()]).numpy().tobytes() for each in weights], rows


def harm(path, how, random):
    content = bytearray(path.read_bytes())
    place = random.randrange(len(content))
    content[place] ^= 1 << random.randrange(8)
    path.unlink() if how == "deleted" else path.write_bytes(content[:place] if how == "truncated" else content)


def stopped_run(path, steps=1000):
    """Stopped two thirds of the way, so that it has every kind of file."""
    learn = Trainer.learn

    def learn_or_stop(trainer, playing):
        if trainer.step > 2 * steps / 3:
            raise KeyboardInterrupt
        learn(trainer, playing)

    with mock.patch.object(Trainer, "learn", learn_or_stop), mock.patch.object(snapshot, "CHUNK_EPISODES", 12):
        emix("train", *SETTINGS, "--steps", steps, "--out", path)


def files_of(folder):
    return sorted(str(f.relative_to(folder)) for f in folder.rglob("*") if f.is_file() and f.stat().st_size)


def resume_after_harm(stopped, whole, name, how, random):
    """ "exact", "said" or "refused". Anything else is an AssertionError."""
    shutil.rmtree(folder := stopped.with_name("harmed"), ignore_errors=True)
    shutil.copytree(stopped, folder)
    harm(folder / name, how, random)
    before = {file: (folder / file).read_bytes() for file in files_of(folder)}
    status, _, said = emix("train", "--resume", folder)
    if is_refused := status != 0:
        assert status == 2 and Path(name).name in said and "Delete" in said, said
        assert before == {file: (folder / file).read_bytes() for file in files_of(folder)}
        (folder / name).unlink()
        status, _, said = emix("train", "--resume", folder)
    assert status == 0 and load_checkpoint(folder).step >= load_checkpoint(stopped).step, said
    is_exact = essence(folder) == essence(whole)
    assert is_exact or Path(name).name in said, said
    return "refused" if is_refused else "exact" if is_exact else "said"


def read_after_harm(finished, name, how, random, commands):
    """`commands` give the arguments for a folder. Each must print what it did before, or say what is wrong."""
    outcomes = []
    for command in commands:
        shutil.rmtree(folder := finished.with_name("harmed"), ignore_errors=True)
        shutil.copytree(finished, folder)
        _, right, _ = emix(*command(folder))
        harm(folder / name, how, random)
        status, out, said = emix(*command(folder))
        assert out == right if status == 0 else status == 2 and Path(name).name in said, (name, how, out, said)
        outcomes.append("refused" if status else "exact")
    return outcomes


def kill_until_done(command, root, random, longest, most_kills):
    """Run `command()` again and again, killing it up to `longest` seconds after it has begun to write."""
    (site := root.with_name("site")).mkdir(exist_ok=True)
    (site / "sitecustomize.py").write_text(EAGER)

    def written():
        with contextlib.suppress(FileNotFoundError):
            return {file: file.stat().st_mtime_ns for file in root.rglob("provenance.json")}

    for kills in range(most_kills + 1):
        before, variables = written(), {**psutil.Process().environ(), "PYTHONPATH": str(site)}
        quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
        with psutil.Popen([sys.executable, "-m", "emix_cli", *map(str, command())], env=variables, **quiet) as process:
            if kills < most_kills:
                wait_until(
                    lambda before=before, process=process: written() != before or process.poll() is not None, 180
                )
                time.sleep(random.uniform(0, longest))
            if kills == most_kills or process.poll() is not None:
                assert process.wait() == 0
                return kills
            # A sweep's job is killed with it half the time, and else left to notice.
            with contextlib.suppress(psutil.NoSuchProcess):
                for victim in [process, *process.children() * random.randrange(2)]:
                    victim.kill()
    raise AssertionError


def killed_train(root, steps, random, longest, most_kills):
    def command():
        is_begun = (root / "spec.yaml").exists()
        return ["train", "--resume", root] if is_begun else ["train", *SETTINGS, "--steps", steps, "--out", root]

    return kill_until_done(command, root, random, longest, most_kills), root


def killed_sweep(root, steps, random, longest, most_kills):
    command = ["sweep", *SETTINGS, "--steps", steps, "--episodes", 2, "--out", root]
    return kill_until_done(lambda: command, root, random, longest, most_kills), next(root.rglob("summary.json")).parent
