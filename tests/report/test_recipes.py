"""A run's column follows from what it stores, whatever the defaults have become."""

from pathlib import Path

import pytest

import emix_cli
from emix_cli.report.comparisons import compare
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.runs import Status, survey
from tests.report.made_up import HIGH, LOW, grids, store
from tests.support import TINY, spec_of

# Format 1 stores no origin, so its labels are the ones that today's defaults could most easily leak into.
FORMAT_1 = Path(__file__).parents[1] / "data" / "format_1" / "study"


def seeds_by_cell():
    return [{key: len(cell.results) for key, cell in grid.cells.items()} for grid in grids()]


def test_a_swept_value_is_one_column_even_where_it_is_a_tasks_default():
    for task in "3s_vs_4z", "5m_vs_6m":
        store(LOW, map=task, td_lambda=0.7), store(LOW, map=task, td_lambda=0.8)
    [grid] = grids()
    assert grid.methods == ["EMIX (td_lambda=0.7)", "EMIX (td_lambda=0.8)"] and len(grid.cells) == 4


def test_retuning_relabels_no_stored_run(emix, presets, monkeypatch):
    store(LOW), store(LOW, beta=0.1)
    before = emix("report", "s").out, emix("report", FORMAT_1).out
    presets["fast"].all["learning_rate"] = 0.5
    monkeypatch.setattr(emix_cli.Emix, "defaults", {"all": {"beta": 0.1}})
    assert (emix("report", "s").out, emix("report", FORMAT_1).out) == before


def test_each_recipe_of_a_preset_has_its_own_table(presets):
    store(LOW)
    presets["fast"].all["learning_rate"] = 0.5
    store(HIGH), store(HIGH, map="8m")
    assert sorted(map(len, seeds_by_cell())) == [1, 2] and len({grid.kind.source for grid in grids()}) == 2


def test_each_recipe_of_a_method_has_its_own_column_on_every_task(emix, monkeypatch):
    store(LOW), store(LOW, algo="qmix")
    monkeypatch.setattr(emix_cli.Emix, "defaults", {"all": {"beta": 0.1}})
    store(HIGH, map="8m")
    [grid] = grids()
    assert [method.partition(" (recipe ")[0] for method in grid.methods] == ["EMIX", "EMIX", "QMIX"]
    assert "sets beta=0.1." in " ".join(emix("report", "s").out.split())


def test_a_retuned_task_is_neither_pooled_nor_tested_against_the_old_one(presets):
    store(LOW)
    presets["fast"].tasks["3m"] = {"steps": 9}
    store(HIGH), store(HIGH, algo="qmix")
    [grid] = grids()
    assert grid.methods == ["EMIX (steps=400000)", "EMIX (steps=9)", "QMIX"]
    assert [c.method for c in compare(grid) if c.other == "QMIX"] == ["EMIX (steps=9)"]


@pytest.mark.parametrize("retuned", ["all", "task", "method"])
def test_a_sweep_puts_a_new_recipes_runs_beside_the_old_ones(presets, monkeypatch, retuned):
    def surveyed():
        return survey(plan_runs({"map": ["3m"], "seeds": [2]}), Path("out"))

    old = surveyed()[0]
    store(LOW[:1])
    old.folder.path.parent.mkdir(parents=True)
    Path("s/0").rename(old.folder.path)
    assert [(run.name, run.status) for run in surveyed()] == [
        ("3m/emix/seed0", Status.DONE),
        ("3m/emix/seed1", Status.WAITING),
    ]
    if retuned == "method":
        monkeypatch.setattr(emix_cli.Emix, "defaults", {"all": {"beta": 0.1}})
    else:
        (presets["fast"].all if retuned == "all" else presets["fast"].tasks.setdefault("3m", {}))["discount"] = 0.5
    new = surveyed()
    assert {run.status for run in new} == {Status.WAITING} and all(run.is_beside_another for run in new)
    assert new[0].folder.path.parent == new[1].folder.path.parent != old.folder.path.parent


def test_a_copied_spec_keeps_what_was_varied():
    spec = spec_of(**TINY | {"steps": 100}, beta=0.01, td_lambda=0.7)
    assert "td_lambda" in spec.origin.varied and "beta" not in spec.origin.varied
    folder = emix_cli.train(spec, "run")
    assert emix_cli.make_spec(folder / "spec.yaml") == emix_cli.make_spec(**spec.flat()) == spec
    assert set(emix_cli.make_spec(folder / "spec.yaml", beta=1).origin.varied) == {*spec.origin.varied, "beta"}
