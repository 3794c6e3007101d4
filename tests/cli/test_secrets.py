"""A secret is taken only by reference, and nothing is hidden or pooled on a guess."""

import json
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import torch

import emix_cli
from emix_cli.base.errors import UsageError
from emix_cli.storage.migrations.records import upgraded_spec
from emix_cli.sweep.grid import plan_runs
from tests.support import DATA, QUICK, TINY, spec_of

SECRET = "hunter2-correct-horse"
GUARDED = f"""
from mpe2.simple_spread_v4 import parallel_env
def make(api_key, size=2):
    print("connecting with", api_key)
    if api_key[::-1] != {SECRET[::-1]!r}:
        raise ValueError(f"the key {{api_key}} is wrong")
    return parallel_env(N=size, max_cycles=5)
"""


@pytest.fixture(autouse=True)
def no_secret_is_known(monkeypatch):
    monkeypatch.setattr("emix_cli.base.redaction._secrets", set())


@pytest.mark.parametrize(
    "arguments",
    [
        *({name: "xyzzy"} for name in ("api_key", "apiKey", "HF_TOKEN", "db-password", "secret", "db_pass")),
        {"client": {"credentials": ["me", "xyzzy"]}},
        {"headers": {"Authorization": "Bearer xyzzy"}},
        {"password": 424242},
        {"api_key": 42424242},
        {"wandb_key": "0123456789xyzzy0123456"},
        *(
            {"address": text}
            for text in [
                "sk-0123456789xyzzy",
                "https://xyzzy@host/r.git",
                "git+https://me:xyzzy@host/r.git",
                "redis://me:xy/zzy@host:1/0",
                "https://host/data?n=1&access_token=xyzzy",
                "https://host/data?X-Amz-Signature=xyzzy",
                "host=db password=xyzzy",
                "host=db password = 'xyzzy'",
                "Server=db;Uid=me;Pwd=xyzzy;",
                "AccountName=me;AccountKey=xyzzy",
                "me:xyzzy@tcp(db:3306)/runs",
                "serve --port 1 --token xyzzy",
                "serve --api-key=xyzzy",
                '{"user": "me", "api_key": "xyzzy"}',
                "X-Api-Key: xyzzy",
                "https://hooks.slack.com/services/T0/B0/xyzzy",
                "-----BEGIN PRIVATE KEY-----\nxyzzy",
            ]
        ),
    ],
    ids=str,
)
def test_a_literal_that_looks_like_one_is_refused_with_both_remedies(arguments):
    with pytest.raises(UsageError, match=r"variable EMIX_SECRET_\w+, and write .*<secret.*not_secret=") as refusal:
        spec_of(env="mine:make", env_args=arguments)
    message = str(refusal.value)
    assert "zzy" not in message and "4242" not in message
    marked = shlex.split(message.partition("If it is not, add ")[2])[1].removeprefix("not_secret=")
    assert spec_of(env="mine:make", env_args=arguments, not_secret=marked).flat()["env_args"] == arguments


@pytest.mark.parametrize(
    "arguments",
    [
        {"key": "Foraging-8x8-2p-3f-v3", "obs_key": "rgb", "n_keys": 3, "id": "rware:rware-tiny-2ag-v2"},
        {"max_tokens": 5, "eos_token": "</s>", "secret": 3, "secret_goal": "left", "note": "task-0123456789abcdef"},
        {"address": "https://host:8080/a?n=1", "repo": "ssh://git@host/r.git", "db": "host=db user=me port=5432"},
    ],
)
def test_an_ordinary_value_needs_no_mark(arguments):
    assert spec_of(env="mine:make", env_args=arguments).flat()["env_args"] == arguments


@pytest.mark.parametrize(
    "line",
    [
        "train --env mine:make --set env_args.api_key=xyzzy",
        "train --config file.yaml",
        "train --resume RUN --set env_args.api_key=xyzzy",
        "sweep --env mine:make --set env_args.api_key=xyzzy,plugh --out study",
        "sweep file.yaml --out study",
        "tune --env mine:make --set env_args.api_key=xyzzy --out study",
        "evaluate RUN --set env_args.api_key=xyzzy",
        "collect RUN --set env_args.api_key=xyzzy --out data.h5",
        "replay RUN --set env_args.api_key=xyzzy",
        "check qmix --env mine:make --set env_args.api_key=xyzzy",
    ],
)
def test_every_command_refuses_one_before_it_shows_or_writes_anything(refused, tiny_run, line):
    Path("file.yaml").write_text("env: mine:make\nenv_args: {api_key: xyzzy}")
    message = refused(*(tiny_run.path if word == "RUN" else word for word in line.split()))
    assert "EMIX_SECRET_API_KEY" in message and "xyzzy" not in message
    assert [path.name for path in Path().iterdir()] == ["file.yaml"]


def test_values_that_are_marked_as_ordinary_are_different_runs(emix):
    grid = {"env": ["mine:make"], "env_args.goal_token": ["left", "right"]}
    Path("mine.py").write_text("def make(goal_token): ...")
    runs = plan_runs(grid | {"not_secret": ["env_args.goal_token", "env_args.other"]})
    assert [run.spec.flat()["env_args"]["goal_token"] for run in runs] == ["left", "right"]
    assert runs[0].place != runs[1].place


def everything_stored():
    for file in (file for file in Path().rglob("*") if file.is_file()):
        yield str(file).encode() + file.read_bytes()
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                yield from map(archive.read, archive.namelist())


def test_a_secret_is_used_but_never_stored_or_shown(emix, monkeypatch):
    Path("guarded.py").write_text(GUARDED)
    task = "--env", "guarded:make", *QUICK, "--steps", "20", "--set", "env_args.api_key=<secret>"
    monkeypatch.setenv("EMIX_SECRET_API_KEY", SECRET)
    line = sys.executable, "-P", "-m", "tests.rough_command", "sweep", *task, "--episodes", "2", "--out", "study"
    swept = subprocess.run(line, capture_output=True, text=True)
    assert swept.returncode == 0, swept.stderr
    monkeypatch.setattr(sys, "argv", ["my_script.py", "--key", "plugh"])
    results = [
        emix("train", *task, "--out", "run"),
        emix("train", "--resume", "run", "--trust", "--steps", 60),
        emix("report", "study", "--out", "report"),
        emix("collect", "run", "--trust", "--episodes", 2, "--out", "data.h5"),
    ]
    monkeypatch.setenv("EMIX_SECRET_API_KEY", SECRET + "-old")
    results.append(emix("evaluate", "run", "--trust"))
    monkeypatch.delenv("EMIX_SECRET_API_KEY")
    results.append(emix("evaluate", "run", "--trust"))
    assert [result.status for result in results] == [0, 0, 0, 0, 1, 2], results
    assert "the key <secret> is wrong" in results[4].err and "EMIX_SECRET_API_KEY" in results[5].err
    assert SECRET not in str([swept.stdout, swept.stderr, results])
    assert not any(text.encode() in content for content in everything_stored() for text in (SECRET, "plugh"))


class Tracked(emix_cli.Vdn):
    class Settings(emix_cli.Vdn.Settings):
        tracker_token: str = ""

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.headers = {"Authorization": f"Bearer {settings.tracker_token}"}

    def schedules(self):
        return {"has_the_token": self.headers["Authorization"].endswith(SECRET)}


def test_a_methods_own_secret_is_treated_alike(monkeypatch):
    with pytest.raises(UsageError, match="EMIX_SECRET_TRACKER_TOKEN"):
        spec_of(algo=Tracked, tracker_token=SECRET)
    monkeypatch.setenv("EMIX_SECRET_TRACKER_TOKEN", SECRET)
    spec = spec_of(algo=Tracked, tracker_token="<secret>", **TINY)
    folder = emix_cli.resume(emix_cli.train(spec, "run"), algo=Tracked, steps=600)
    assert all(json.loads(line)["has_the_token"] for line in (folder / "metrics.jsonl").read_text().splitlines())
    assert SECRET not in repr(spec) and not any(SECRET.encode() in content for content in everything_stored())


def test_one_that_an_earlier_release_stored_is_used_and_written_to_no_new_file(monkeypatch):
    monkeypatch.syspath_prepend(DATA / "format_3")
    run, key = Path(shutil.copytree(DATA / "format_3/stopped/secret", "run")), "hunter2hunter2"
    (run / "spec.yaml").write_text((run / "spec.yaml").read_text().replace("<secret>", key))
    for file in run.glob("*.pt"):
        content = torch.load(file)
        content["spec"]["env_args"]["api_key"] = key
        torch.save(content, file)
    (run / "best.pt").unlink()
    with pytest.warns(UserWarning, match="best.pt is missing"):
        emix_cli.resume(run, trust=True)
    assert not any(key.encode() in content for content in everything_stored())
    left, right = (upgraded_spec({"origin": {}, "env_args": {"goal_token": side}}) for side in ("left", "right"))
    assert left != right
    plain = {"origin": {}, "warm_up_map": None, "goal_token": "left", "init": "/data/sk-experiments-2026/ckpt.pt"}
    assert upgraded_spec(plain) == plain
