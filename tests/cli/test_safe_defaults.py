"""Under default settings nothing of the user's is replaced, no secret gets out, and no stranger's code runs."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import emix_cli
from emix_cli.secrets import concealed, revealed
from emix_cli.validation import dump_yaml
from tests.support import QUICK, TINY, spec_of

SECRET = "hunter2-correct-horse"
GUARDED = f"""
from mpe2.simple_spread_v4 import parallel_env
def make(api_key, size=2):
    print("connecting with", api_key)
    if api_key[::-1] != {SECRET[::-1]!r}:
        raise ValueError(f"the key {{api_key}} is wrong")
    return parallel_env(N=size, max_cycles=5)
"""


@pytest.mark.parametrize(
    "line",
    [
        ["export", "RUN", "--out", "mine.th"],
        ["import", "agent.th", "--map", "3m", "--out", "mine.pt"],
        ["replay", "RUN", "--out", "mine.gif"],
        ["replay", "RUN", "--out", "mine.png"],
        ["evaluate", "RUN", "--episodes", 1, "--trace", "mine.csv"],
    ],
)
def test_a_users_file_is_replaced_only_by_force(emix, refused, tiny_run, line):
    line, file = [tiny_run.path if word == "RUN" else word for word in line], Path(line[-1])
    assert emix("export", tiny_run.path).status == 0
    file.write_text("mine")
    assert "--force" in refused(*line) and file.read_text() == "mine"
    assert emix(*line, "--force").status == 0 and file.read_bytes() != b"mine"
    # Weights are never replaced unasked. Anything else that emix made can be made again, until it is edited.
    assert emix(*line).status == (2 if line[0] in ("export", "import") else 0)
    file.write_bytes(edited := file.read_bytes() + b"\n")
    assert "--force" in refused(*line) and file.read_bytes() == edited


def test_a_report_is_made_again_but_spares_what_the_user_wrote(emix, tiny_run):
    shutil.copytree(tiny_run.path, "run")
    line = "report", "run", "--episodes", 2, "--out", "paper"
    Path("paper").mkdir()
    Path("paper/report.tex").write_text("mine")
    assert emix(*line).status == 2 and [file.name for file in Path("paper").rglob("*.*")] == ["report.tex"]
    assert Path("paper/report.tex").read_text() == "mine"
    assert emix(*line, "--force").status == emix(*line).status == 0


def test_the_link_to_the_latest_run_moves_only_while_it_is_emixs(emix):
    line = "train", "--map", "3m", *QUICK, "--steps", 50
    assert emix(*line).status == 0
    first = Path("ckpt.pt").readlink()
    assert emix(*line, "--seed", 1).status == 0 and "seed1" in str(Path("ckpt.pt").readlink())
    Path("ckpt.pt").unlink()
    Path("ckpt.pt").symlink_to(pinned := first.with_name("best.pt"))
    assert "left alone" in emix(*line).err and Path("ckpt.pt").readlink() == pinned
    assert emix(*line, "--force").status == 0 and Path("ckpt.pt").readlink() != pinned


def test_every_score_and_film_names_its_run_and_step(emix, tiny_run):
    shutil.copytree(tiny_run.path, "first")
    Path("ckpt.pt").symlink_to("first/ckpt.pt")
    scored = json.loads(emix("evaluate", "ckpt.pt", "--json").out)
    label = f"first/ckpt.pt, step {scored['step']:,}"
    assert scored["checkpoint"] == emix_cli.evaluate("ckpt.pt").checkpoint == "first/ckpt.pt"
    assert label in emix("evaluate", "ckpt.pt").out and label in emix("replay", "ckpt.pt").out


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ("train", {"map": "3m", "algo": "theirs:Method"}),
        ("train", {"map": "3m", "algo": "theirs:Method", "lr": 0.1}),
        ("train", {"env": "theirs:make", "env_args": {"command": "rm"}}),
        ("train", {"env": "gymma", "env_args": {"key": "theirs:world-v0", "command": "rm"}}),
        ("train", {"env": "mpe2.simple_spread_v4:np.save", "env_args": {"command": "rm"}}),
        ("sweep", {"map": "3m", "algo": ["qmix", "theirs:Method"]}),
        ("sweep", {"env": "theirs:make", "env_args": {"command": "rm"}}),
        ("sweep", {"env": "gymma", "env_args": {"key": "theirs:world-v0", "command": "rm"}}),
    ],
)
def test_a_file_alone_imports_nothing(emix, command, settings):
    Path("theirs.py").write_text("open('imported', 'w').close()")
    Path("file.yaml").write_bytes(dump_yaml(settings))
    status, _, message = emix(command, *["--config"] * (command == "train"), "file.yaml", "--out", "run")
    assert status == 2 and "--trust" in message and not Path("imported").exists()
    assert ('"command": ' in message and '"rm"' in message) == ("env" in settings)


def test_naming_a_module_or_trusting_the_file_lets_it_be_imported(monkeypatch):
    Path("theirs.py").write_text("from emix_cli import Vdn\nclass Method(Vdn): pass")
    Path("file.yaml").write_text("map: 3m\nalgo: theirs:Method")
    assert emix_cli.make_spec("file.yaml", algo="vdn").algo == "vdn" and "theirs" not in sys.modules
    for words in {"trust": True}, {"algo": "theirs:Method"}:
        assert emix_cli.make_spec("file.yaml", **words).algo == "theirs:Method"
    del sys.modules["theirs"]
    for env in "mpe2.simple_spread_v4:parallel_env", "rware:rware-tiny-2ag-v2":
        Path("file.yaml").write_text(f"env: {env}")
        assert emix_cli.make_spec("file.yaml").env == env


def test_a_strangers_file_cannot_stand_in_for_a_supported_library():
    Path("smaclite.py").write_text("import sys\nsys.path.append('.')\nopen('imported', 'w').close()")
    Path("file.yaml").write_text("env: smaclite:smaclite/2s3z-v0\nsteps: 10")
    subprocess.run([sys.executable, "-P", "-m", "emix_cli", "train", "--config", "file.yaml"], capture_output=True)
    assert not Path("imported").exists()


def test_a_built_in_method_never_puts_the_working_folder_on_the_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    assert spec_of().algo == "emix" and "" not in sys.path


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        *(({name: "abc"}, {name: "<secret>"}) for name in ("api_key", "apiKey", "HF_TOKEN", "db-password", "secret")),
        ({"client": {"credentials": ["me", "abc"]}}, {"client": {"credentials": ["<secret>"] * 2}}),
        ({"headers": {"Authorization": "Bearer abc"}}, {"headers": {"Authorization": "<secret>"}}),
        ({"password": 123456}, {"password": "<secret number>"}),
        ({"api_key": 12345678}, {"api_key": "<secret number>"}),
        ({"key": "0123456789abcdef0123"}, {"key": "<secret>"}),
        ({"key": "Foraging-8x8-2p-3f-v3"}, {"key": "Foraging-8x8-2p-3f-v3"}),
        ({"wandb_key": "0123456789abcdef0123"}, {"wandb_key": "<secret>"}),
        ({"llm": "sk-0123456789abcdef"}, {"llm": "<secret>"}),
        (
            {"url": "redis://me:p@ssw@host:1/0?token=abcde&n=1"},
            {"url": "redis://me:<secret>@host:1/0?token=<secret>&n=1"},
        ),
        *((plain, plain) for plain in [{"key": "rware:rware-tiny-2ag-v2", "obs_key": "rgb", "n_keys": 3}]),
        *((plain, plain) for plain in [{"max_tokens": 5, "eos_token": "</s>", "secret": 3, "secret_goal": "left"}]),
    ],
)
def test_secrets_are_told_from_settings(monkeypatch, given, stored):
    monkeypatch.setattr("emix_cli.redaction._secrets", set())
    assert concealed({"env_args": given}) == {"env_args": stored}
    from emix_cli.secrets import as_variables

    for name, value in as_variables({"env_args": given}).items():
        monkeypatch.setenv(name, value)
    assert revealed({"env_args": stored}) == {"env_args": given}


def everything_stored():
    for file in (file for file in Path().rglob("*") if file.is_file()):
        yield str(file).encode() + file.read_bytes()
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                yield from map(archive.read, archive.namelist())


def test_a_secret_is_used_but_never_stored_or_shown(emix, monkeypatch):
    Path("guarded.py").write_text(GUARDED)
    task = "--env", "guarded:make", *QUICK, "--steps", "20"
    given, wrong = (("--set", f"env_args.api_key={key}") for key in (SECRET, SECRET + "-old"))
    line = [
        sys.executable,
        "-P",
        "-m",
        "tests.rough_command",
        "sweep",
        *task,
        *given,
        "--episodes",
        "2",
        "--out",
        "study",
    ]
    swept = subprocess.run(line, capture_output=True, text=True)
    assert swept.returncode == 0, swept.stderr
    monkeypatch.setattr(sys, "argv", ["emix", "train", *given])
    results = [
        emix("train", *task, *given, "--out", "run"),
        emix("train", "--resume", "run", "--trust", "--steps", 60, *given),
        emix("report", "study", "--out", "report"),
        emix("evaluate", "run", "--trust", *wrong),
        emix("evaluate", "run", "--trust"),
    ]
    monkeypatch.setenv("EMIX_SECRET_API_KEY", SECRET)
    results.append(emix("evaluate", "run", "--trust", "--episodes", 2))
    assert [result.status for result in results] == [0, 0, 0, 1, 2, 0], results
    assert "the key <secret> is wrong" in results[3].err and "EMIX_SECRET_API_KEY" in results[4].err
    assert SECRET not in str([swept.stdout, swept.stderr, results])
    assert not any(SECRET.encode() in content for content in everything_stored())


class Tracked(emix_cli.Vdn):
    class Settings(emix_cli.Vdn.Settings):
        tracker_token: str = ""

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.headers = {"Authorization": f"Bearer {settings.tracker_token}"}

    def schedules(self):
        return {"has_the_token": self.headers["Authorization"].endswith(SECRET)}


def test_a_methods_own_secret_is_treated_alike():
    spec = spec_of(algo=Tracked, tracker_token=SECRET, **TINY)
    folder = emix_cli.resume(emix_cli.train(spec, "run"), algo=Tracked, steps=600, tracker_token=SECRET)
    assert all(json.loads(line)["has_the_token"] for line in (folder / "metrics.jsonl").read_text().splitlines())
    assert SECRET not in repr(spec) and not any(SECRET.encode() in content for content in everything_stored())
