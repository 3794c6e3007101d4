import json
import shlex
from pathlib import Path

import pytest
import typer

from emix_cli.base import status
from emix_cli.base.errors import command, nearest_name
from emix_cli.base.validation import read_count
from emix_cli.cli.activity import LineWriter
from emix_cli.cli.app import EXAMPLES, app
from emix_cli.cli.console import notices
from emix_cli.cli.live import progress_panel
from emix_cli.learner.registry import BUILT_IN
from emix_cli.training.progress import Progress
from tests.support import spec_of


@pytest.mark.parametrize("name", EXAMPLES)
def test_help_has_examples_that_parse(emix, name):
    result = emix(name, "-h")
    assert result.status == 0 and f"emix {name} " in result.out.partition("Example")[2] and "<bool" not in result.out
    for example in EXAMPLES[name][1]:
        assert typer.main.get_command(app).commands[name].make_context(name, shlex.split(example)).params


@pytest.mark.parametrize(
    "options",
    [
        *(["--algo", algo] for algo in BUILT_IN),
        *(["--map", name] for name in ("predator_prey", "particle_world")),
        ["--backend", "sc2"],
    ],
)
def test_every_setting_has_a_meaning(emix, options):
    listed = json.loads(emix("settings", *options, "--json").out)
    assert len(listed) > 30 and [setting["key"] for setting in listed if not setting["meaning"]] == []


def test_settings_are_listed_with_the_tasks_own_defaults(emix):
    listed = {each["key"]: each for each in json.loads(emix("settings", "--map", "5m_vs_6m", "--json").out)}
    assert listed["steps"]["default"] == 1_100_000 and listed["discount"]["allowed"] == "≥ 0, ≤ 1"
    assert "env_args.difficulty" not in listed and "The discount of future rewards" in emix("settings").out


def test_counts_are_read_as_they_are_printed():
    assert [read_count(text) for text in ("60k", "1.5M", "250,000", "2e6", "0,001", "1,5")] == [
        60_000,
        1_500_000,
        250_000,
        2_000_000,
        "0,001",
        "1,5",
    ]
    assert spec_of(epsilon_steps="1.25k").learner.epsilon_steps == 1250


def test_a_suggestion_is_close_or_there_is_none():
    assert [nearest_name(name, BUILT_IN) for name in ("qmx", "maddpg", "qtran")] == ["qmix", None, None]
    assert nearest_name("health", ["at", "count", "unit"]) is None


def test_a_printed_command_takes_no_path_for_an_option():
    assert command("train", "--resume", Path("-dash")) == "emix train --resume ./-dash"


def test_what_lasts_gets_a_line_and_then_one_now_and_then(capfd):
    writer = LineWriter()
    with status.doing("Evaluating", episodes=32):
        status.count(episodes=3, steps=1200)
        for now in 0, 1, 2, 3, 31, 32:
            writer.look(now)
    assert capfd.readouterr().err.splitlines() == ["Evaluating: 3 of 32 episodes, 1,200 steps…"] * 2


def test_the_live_table_ticks_and_tells_what_it_waits_for():
    progress = Progress(spec_of(), None, "cpu", 1, 0, 3, {}, [], 0, 0)
    with status.doing("Evaluating", episodes=32), notices.capture() as shown:
        notices.print(progress_panel(progress, None, 60))
    assert "0:01:03" in shown.get() and "Evaluating: 0 of 32 episodes" in shown.get()
