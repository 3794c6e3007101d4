"""Which runs and which steps count in a report, and which files belong to it."""

import json
import shutil
from pathlib import Path

import pytest

from emix_cli.base.outputs import Output
from emix_cli.report.exports import as_marl_eval, curve_records
from emix_cli.report.folder import replace_report
from emix_cli.report.tables import over_training
from emix_cli.spec.seeds import FIRST_TUNING_SEED
from tests.report.made_up import HIGH, LOW, grids, rewrite, rows_of, store


def test_tuning_runs_reach_no_result(emix, refused):
    store([0.9] * 100, first_seed=FIRST_TUNING_SEED)
    assert "100 tuning runs: settings were chosen by" in refused("report", "s")
    store([0.5] * 3)
    result = emix("report", "s", "--out", "out")
    assert "50.0 ± 0.0 (3 " in result.out and result.err.count("left out") == 1 and "100 tuning runs" in result.err
    assert len(rows_of("out/runs.csv")) == 3 and "| 100 tuning runs |" in Path("out/report.md").read_text("utf-8")


@pytest.mark.parametrize("seed", [FIRST_TUNING_SEED - 1, FIRST_TUNING_SEED + 100, 1767225600])
def test_a_large_seed_of_the_users_own_counts(seed):
    store([0.5], first_seed=seed)
    assert grids()[0].cells["3m", "EMIX"].spec.seed == seed


def step_counts(environment):
    runs = [run for methods in environment.values() for runs in methods.values() for run in runs.values()]
    return [[test["step_count"] for name, test in run.items() if name != "absolute_metrics"] for run in runs]


def test_a_curve_that_begins_after_its_warm_up_has_no_area(emix):
    shutil.copytree(Path(__file__).parents[1] / "data/format_3/warmed_study", "s")
    assert emix("report", "s", "--out", "out").status == 0
    page = Path("out/report.md").read_text("utf-8")
    assert "| 5m_vs_6m | unmeasured |" in page and "were never scored on its task" in page
    assert rows_of("out/results.csv")[0]["over_training_mean"] == rows_of("out/runs.csv")[0]["over_training"] == ""
    [environment] = json.loads(Path("out/marl_eval.json").read_text()).values()
    assert step_counts(environment) == [[190, 234, 321]]


def test_a_late_curve_is_not_filled_in_from_other_runs_or_its_own_first_test():
    warmed = {"agent": "set", "warm_up_map": "8m", "warm_up_map_steps": 20, "steps": 40}
    store([1], tests=[0, 10, 20, 30, 40], **warmed), store([1], tests=[22, 31, 40], first_seed=1, **warmed)
    [grid] = grids()
    assert over_training(grid).rows == [["3m", "unmeasured"]]
    assert next(iter(grid.cells.values())).curves("win_rate")[0].tolist() == [22, 30, 40]
    environments = json.loads(as_marl_eval([grid])).values()
    assert list(map(step_counts, environments)) == [[[0, 10, 20, 30, 40]], [[22, 31, 40]]]


def test_marl_eval_gets_no_evaluation_twice():
    store([1], tests=[0, 1, 2, 3, 50, 100], steps=100)
    [environment] = json.loads(as_marl_eval(grids())).values()
    assert step_counts(environment) == [[0, 50, 100]]


def test_a_missing_win_rate_is_0_everywhere():
    store([1])
    rewrite("s/0", lambda content: content["curve"].update(win_rate=[None, None, 1]))
    [grid] = grids()
    assert grid.cells["3m", "EMIX"].curves("win_rate")[1].tolist() == [[0, 0, 1]]
    assert [record["win_rate"] for record in curve_records(grid)] == [0, 0, 1]
    assert "null" not in as_marl_eval([grid])


def test_a_report_that_is_made_again_has_only_its_own_figures(emix):
    store(HIGH), store(LOW, beta=0.1)
    emix("report", "s", "--out", "out")
    assert list(Path("out/figures").glob("by_beta*"))
    for seed in range(5, 10):
        shutil.rmtree(f"s/{seed}")
    emix("report", "s", "--out", "out")
    assert {path.name.partition("-")[0] for path in Path("out/figures").glob("*.p*")} == {"curves", "iqm", "surprise"}


def test_only_the_earlier_reports_untouched_files_go():
    out = Path("out")
    (out / "figures").mkdir(parents=True)
    names = "robustness.csv", "taken.csv", "figures/old.png", "figures/edited.png", "report.md"
    replace_report(out, {name: name.encode() for name in names}, force=False)
    shutil.copy("out/figures/old.png", "out/figures/copy.png")
    Path("out/figures/edited.png").write_text("mine")
    for name in "figures/replay.png", "taken.csv":
        Output(out / name, force=False).write(b"another command's")
    replace_report(out, {"report.md": b"new"}, force=True)
    kept = {path.name for path in out.rglob("[!.]*.*")}
    assert kept == {"report.md", "taken.csv", "copy.png", "edited.png", "replay.png"}
