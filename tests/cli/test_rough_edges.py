"""What a user reads at a glance is whole, and says each thing once."""

from pathlib import Path

from rich.console import Console

from emix_cli.base import status
from emix_cli.cli.activity import LineWriter
from emix_cli.cli.sweep_table import runs_table
from emix_cli.report.assembly import Report
from emix_cli.study.reading import read_results
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.runs import survey
from tests.report.made_up import HIGH, store
from tests.support import TINY


def test_the_sweeps_table_keeps_the_varied_setting_and_the_newest_evaluation_at_80_columns():
    grid = {key: [value] for key, value in TINY.items()} | {"map": ["so_many_baneling"], "algo": ["emix-grounded"]}
    runs = survey(plan_runs(grid | {"updates_per_episode": [0.25, 0.5], "td_lambda": [0.3, 0.7]}), None)
    for run in runs:
        run.tests = [{"step": step, "win_rate": float(step == 20), "mean_return": 0} for step in range(21)]
    with (console := Console(width=80)).capture() as shown:
        console.print(runs_table(runs, width=80))
    text = shown.get()
    assert "…" not in text and text.count("▁█") == 4
    assert text.count("td_lambda=0.7") == text.count("updates_per_episode=0.25") == 2


def test_variants_are_tested_only_where_they_differ_in_one_setting():
    for rate, width in (0.002, 16), (0.003, 16), (0.003, 32), (0.004, 48):
        store(HIGH, learning_rate=rate, hidden_size=width)
    report = Report(*read_results(Path("s"), False, None), False)
    assert [(each.method, each.other) for each in report.comparisons[0]] == [
        ("EMIX (hidden_size=16, learning_rate=0.002)", "EMIX (hidden_size=16, learning_rate=0.003)"),
        ("EMIX (hidden_size=16, learning_rate=0.003)", "EMIX (hidden_size=32, learning_rate=0.003)"),
    ]
    assert "learning_rate=0.004) is not tested, since it differs from" in report.headlines[0].note


def test_a_long_wait_with_nothing_to_count_is_announced_once(capfd):
    writer = LineWriter()
    with status.doing("Compiling"):
        for second in range(100):
            writer.look(second)
    assert capfd.readouterr().err == "Compiling…\n"
