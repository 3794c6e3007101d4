"""Under default settings nothing of the user's is replaced, and no stranger's code runs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import emix_cli
from emix_cli.base.validation import dump_yaml
from emix_cli.report.folder import claiming_for_a_report
from tests.support import QUICK, spec_of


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


def test_a_second_report_for_a_folder_is_refused_before_its_work(refused):
    with claiming_for_a_report(Path("paper/draft")):
        assert "another command is writing" in refused("report", "no_such_study", "--out", "paper/draft")
    assert not list(Path().iterdir())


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
