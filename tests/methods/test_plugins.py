"""A researcher's own method, through the commands and the API."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import emix_cli
from emix_cli.base.validation import dump_yaml, read_yaml
from tests.methods import plugins
from tests.support import EXAMPLES, QUICK, TINY, spec_of

OURS = "tests.methods.plugins:"
MIXER, REWARD, AGENT = "attention_mixer:AttentionQmix", "intrinsic_reward:CuriousQmix", "lstm_agent:LstmQmix"


@pytest.fixture
def examples():
    """In the working folder, as a user has them. Calling it takes them away, from the disk and from memory."""
    files = [Path(shutil.copy(file, ".")) for file in EXAMPLES.glob("*.py")]

    def remove():
        for file in files:
            file.unlink(missing_ok=True)
            sys.modules.pop(file.stem, None)

    yield remove
    remove()


def test_each_example_is_short_and_on_the_page():
    page = "".join((EXAMPLES.parent / f"{name}.md").read_text() for name in ("own-method", "agents", "teammates"))
    for file in EXAMPLES.glob("*.py"):
        assert len(file.read_text().splitlines()) <= 60 and f"examples/{file.name}" in page
    assert (EXAMPLES / "intrinsic_reward.py").read_text().partition("\n\n")[2] in page


@pytest.mark.parametrize(
    "algo", [MIXER, REWARD, AGENT, OURS + "Busy", OURS + "Unseeded", OURS + "Forgetful", OURS + "Counting"]
)
def test_sound_methods_pass_the_check(emix, examples, algo):
    result = emix("check", algo, "--set", "steps=1200")
    assert (result.status, result.out.count("ok ")) == (0, 7), result.out


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        (plugins.Idle, "Every network changes: unused stayed as at the start$"),
        (plugins.Stale, "Every network changes: target_agent, target_mixers stayed as at the start$"),
        (plugins.Timed, "check. It resumes exactly: a stop changes agent"),
        (plugins.Diverging, "It trains: training diverged"),
    ],
)
def test_the_check_names_what_is_unsound(method, fault):
    with pytest.raises(emix_cli.EmixError, match=fault):
        emix_cli.check_method(method, steps=800)


def test_settings_and_figures_reach_the_spec_the_table_the_metrics_and_the_report(emix, examples):
    trained = emix("train", "--map", "3m", "--algo", REWARD, "--set", "curiosity=0.5", "--out", "run", *QUICK)
    assert trained.status == 0 and "Curious QMIX on 3m" in trained.err and "curiosity_bonus 0." in trained.err
    assert read_yaml(Path("run/spec.yaml"))["curiosity"] == 0.5 and "--algo" not in trained.out
    assert json.loads(Path("run/metrics.jsonl").read_text().splitlines()[-1])["curiosity_bonus"] > 0
    examples()
    assert json.loads(emix("evaluate", "run", "--episodes", 2, "--json").out)["algo"] == REWARD
    assert emix("replay", "run").status == emix("export", "run").status == 0
    assert emix("report", "run", "--episodes", 2, "--out", "report").status == 0
    assert "| curiosity_bonus | Curious QMIX | 3m | 0." in Path("report/report.md").read_text()
    assert list(Path("report/figures").glob("logged_curiosity_bonus-*.png"))
    assert emix("train", "--config", "run/spec.yaml", "--algo", "qmix", "--init", "run", "--out", "next").status == 0


def test_a_methods_defaults_win_over_its_parents_and_the_presets():
    fast, paper = (spec_of(algo=plugins.Busy, preset=preset, flag=True).flat() for preset in ("fast", "paper"))
    assert fast.items() >= {"noise": 0.25, "learning_rate": 1e-3, "grad_clip": 5, "sizes": [4, 2], "flag": True}.items()
    assert (paper["noise"], paper["learning_rate"], paper["td_lambda"]) == (0.5, 1e-3, 0)
    assert fast["origin"]["varied"] == ["flag"] and fast["origin"]["title"] == "[red]Busy $"
    assert spec_of(algo=plugins.Idle).method_title == "Idle" and spec_of(algo=emix_cli.Qmix).algo == "qmix"


def test_a_stored_run_gets_the_former_value_of_a_later_setting():
    folder = emix_cli.train(spec_of(algo=plugins.Later, bonus=0, **TINY), "run")
    stored = {key: value for key, value in read_yaml(folder / "spec.yaml").items() if key != "bonus"}
    (folder / "spec.yaml").write_bytes(dump_yaml(stored))
    assert emix_cli.make_spec(folder / "spec.yaml", trust=True).flat()["bonus"] == 0
    assert read_yaml(emix_cli.resume(folder, algo=plugins.Later, steps=600) / "spec.yaml")["bonus"] == 0


def test_nothing_stored_imports_a_method_by_itself(emix, refused):
    Path("watched.py").write_text("open('imported', 'w').close()\n" + (EXAMPLES / "lstm_agent.py").read_text())
    algo = "watched:LstmQmix"
    trained = emix("train", "--map", "3m", "--algo", algo, "--out", "run", *QUICK)
    assert f"evaluate run/ckpt.pt --episodes 32 --algo {algo}" in trained.out
    Path("imported").unlink()
    del sys.modules["watched"]
    for command in ["evaluate"], ["replay"], ["train", "--resume"]:
        assert f"if you trust it, add --algo {algo}" in refused(*command, "run")
    assert "not other:Method" in refused("evaluate", "run", "--algo", "other:Method")
    assert "an agent network of its own" in refused("export", "run")
    assert "another network than that of qmix" in refused("train", "--map", "3m", "--algo", "qmix", "--init", "run")
    assert "during training, of 4" in " ".join(emix("report", "run").out.split()) and not Path("imported").exists()
    assert emix("train", "--resume", "run", "--algo", algo, "--steps", 600).status == 0
    assert emix("replay", "run", "--algo", algo).status == 0
    here = emix_cli.evaluate("run", 4, algo=algo)
    Path("watched.py").rename("moved.py")
    assert emix_cli.evaluate("run", 4, algo="moved:LstmQmix") == here


def test_an_agent_that_was_changed_in_any_way_is_never_played_as_the_stock_one():
    folder = emix_cli.train(spec_of(algo=plugins.Widened, **TINY), "run")
    with pytest.raises(emix_cli.EmixError, match="if you trust it"):
        emix_cli.load_policy(folder)
    assert isinstance(emix_cli.load_policy(folder, algo=plugins.Widened).agent.fc1, torch.nn.Sequential)


def test_a_sweep_and_its_report(emix, examples):
    line = ["sweep", "--map", "3m", "--algo", f"qmix,{REWARD},{AGENT}", "--set", "curiosity=0.1,0.3", *QUICK]
    swept = subprocess.run(
        [sys.executable, "-P", "-m", "tests.rough_command", *line, "--episodes", "2", "--out", "s"],
        capture_output=True,
        text=True,
    )
    assert swept.returncode == 0 and "4 done" in swept.stdout, swept.stderr
    examples()
    assert emix("report", "s", "--reference", "curious qmix", "--out", "report").status == 0
    pairs = [line.split(",")[1:3] for line in Path("report/comparisons.csv").read_text().splitlines()[1:]]
    ours = "Curious QMIX", "Curious QMIX (curiosity=0.3)"
    assert pairs == [*([one, other] for one in ours for other in ("QMIX", "LstmQmix")), list(ours)]


@pytest.mark.parametrize(
    ("algo", "cause"),
    [
        ("nowhere:Mine", "can't import nowhere:Mine"),
        ("mine.py:Mine", "write a method as MODULE:CLASS"),
        ("my folder/mine:Mine", "write a method as MODULE:CLASS"),
        ("broken:Mine", "can't import broken:Mine: ZeroDivisionError: division by zero (broken.py:2)"),
        ("json:loads", "is not a subclass of emix_cli.Method"),
        (OURS + "Clashing", "a setting named seed"),
        (OURS + "Orphaned", "must extend Qmix.Settings"),
        (OURS + "FlatDefaults", "defaults must hold a dict under"),
        (OURS + "Demanding", "bonus: this key is required"),
    ],
)
def test_a_method_that_cannot_start_is_refused(refused, algo, cause):
    Path("broken.py").write_text("\n1 / 0")
    assert cause in refused("train", "--map", "3m", "--algo", algo)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (plugins.Reckless, "chose an action that is not available"),
        (plugins.PerAgentReward, "the reward must have one number for each step"),
        (plugins.Unmixed, "a mixer's result must have one number for each step"),
        (plugins.LogsAWinRate, "logs win_rate, which is one of emix's own"),
    ],
)
def test_a_slip_that_would_train_on_silently_is_an_error(method, cause):
    with pytest.raises(emix_cli.EmixError, match=cause):
        emix_cli.train(spec_of(algo=method, **TINY), "run")
