"""What the manual and `emix maps` say of results is what the stored summaries hold."""

import itertools
from functools import cache

import pytest

import emix_cli
from benchmarks.published.files import MARKED_TABLE, PAGES, up_to_date
from benchmarks.published.runs import ROOT, default_runs, scores, stored, with_most_seeds
from benchmarks.published.tables import TABLES
from emix_cli.report.tables import spread
from emix_cli.spec.measured import MEASURED
from emix_cli.spec.origin import learning_settings
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.studies import read_study


@pytest.mark.parametrize("path", [MEASURED, *PAGES], ids=lambda path: path.name)
def test_published_figures_are_the_stored_ones(path):
    assert path.read_text("utf-8") == up_to_date(path), "run python -m benchmarks.published"


def test_every_table_is_on_one_page():
    marked = [found[2] for page in PAGES for found in MARKED_TABLE.finditer(page.read_text("utf-8"))]
    assert sorted(marked) == sorted(TABLES)


@pytest.mark.parametrize("study", ["simulator-2", "defaults", "claim", "energy"])
def test_no_stored_result_goes_unreported(study):
    tables = [found[0] for page in PAGES for found in MARKED_TABLE.finditer(page.read_text("utf-8"))]
    prose = "".join(page.read_text("utf-8") for page in PAGES)
    for (task, folder), results in stored(study).items():
        candidates = results, with_most_seeds(task, folder), default_runs()[task] if folder == "emix" else []
        alike = [each for each in candidates if each and each[0].spec.conditions == results[0].spec.conditions]
        texts = [spread(scores(each), ".1f") for each in alike]
        is_tabled = any(f"| {task} |" in table and f"| {text} |" in table for table in tables for text in texts)
        assert is_tabled or f"{texts[0]}% on {task}" in prose, (task, folder)


def test_no_run_is_stored_twice_in_a_study():
    """A report would keep one of the two, and then differ from the manual."""
    results = itertools.chain(*stored("simulator-2").values())
    runs = [
        repr((*(r.settings[key] for key in ("map", "algo", "seed")), sorted(learning_settings(r.settings).items())))
        for r in results
    ]
    assert len(runs) == len(set(runs))


def recipe_of(result, spec):
    """A run from before a setting existed had that setting's former value."""
    return spec.learner.former_values() | learning_settings(result.settings)


def test_the_measured_runs_are_todays_defaults():
    """After retuning a task, run it again, or else delete its summaries so that it shows as unmeasured."""
    assert len(default_runs()) > 1
    for task, results in default_runs().items():
        spec = emix_cli.make_spec(map=task)
        for result in results:
            assert recipe_of(result, spec) == learning_settings(spec.flat()), result.name
            assert result.summary.backend_version == str(spec.task.rules_version)


@pytest.mark.parametrize("study", ["simulator-2", "claim", "energy", "opponents", "wide", "in-turn", "company"])
def test_every_published_run_has_its_methods_recipe_of_today(study, monkeypatch):
    """A comparison names its agent, its budget and what it varies, and all else must be the default."""
    monkeypatch.syspath_prepend(ROOT / "docs" / "examples")
    named, make_spec = ("map", "algo", "agent", "preset", "opponent", "steps", "beta"), cache(emix_cli.make_spec)
    for result in itertools.chain(*stored(study).values()):
        spec = make_spec(**{key: result.settings[key] for key in named if key in result.settings})
        assert recipe_of(result, spec) == learning_settings(spec.flat()), result.name


@pytest.mark.parametrize(("study", "runs"), [("claim", 180), ("energy", 160)])
def test_a_planned_study_has_every_planned_run_and_no_other(study, runs):
    planned = [run.spec for run in plan_runs(read_study(study))]
    results = [result for cell in stored(study).values() for result in cell]
    assert len(planned) == len(results) == runs
    for spec in planned:
        flat = spec.flat()
        alike = [r for r in results if all(r.settings[key] == flat[key] for key in ("map", "algo", "seed"))]
        assert [recipe_of(result, spec) for result in alike].count(learning_settings(flat)) == 1
