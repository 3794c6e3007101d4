"""What the manual and `emix maps` say of results is what the stored summaries hold."""

import pytest

import emix_cli
from benchmarks.published.files import MARKED_TABLE, PAGES, up_to_date
from benchmarks.published.runs import default_runs, scores, stored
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


@pytest.mark.parametrize("study", ["simulator-2", "claim"])
def test_no_stored_result_goes_unreported(study):
    tables = [found[0] for page in PAGES for found in MARKED_TABLE.finditer(page.read_text("utf-8"))]
    for (task, folder), results in stored(study).items():
        score = f"| {spread(scores(results), '.1f')} |"
        assert any(f"| {task} |" in table and score in table for table in tables), (task, folder)


def test_the_measured_runs_are_todays_defaults():
    """After retuning a task, run it again, or else delete its summaries so that it shows as unmeasured."""
    assert len(default_runs()) > 1
    for task, results in default_runs().items():
        spec = emix_cli.make_spec(map=task)
        today = learning_settings(spec.flat())
        for result in results:
            # A run from before a setting existed had that setting's former value.
            assert spec.learner.former_values() | learning_settings(result.settings) == today, result.name
            assert result.summary.backend_version == str(spec.task.rules_version)


def test_the_claim_study_has_every_planned_run_and_no_other():
    planned = [run.spec.flat() for run in plan_runs(read_study("claim"))]
    results = [result.settings for cell in stored("claim").values() for result in cell]

    def described(specs):
        return sorted(repr((spec["map"], spec["algo"], spec["seed"], learning_settings(spec))) for spec in specs)

    assert described(results) == described(planned) and len(planned) == 180
