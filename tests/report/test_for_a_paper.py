import csv
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from emix_cli.report import figures, statistics
from emix_cli.report.comparisons import compare
from emix_cli.report.documents import as_latex
from emix_cli.report.look import Look
from emix_cli.report.naming import presented
from emix_cli.report.series import swept_settings
from emix_cli.report.tables import Bold, Table
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.studies import study_like
from tests.report.made_up import HIGH, LOW, grids, store

CLOSE = [0.2, 0.35, 0.4, 0.5, 0.7]


def test_tuned_is_tested_against_tuned_and_not_against_untuned(emix):
    store(HIGH, configuration="Ours", learning_rate=0.002, beta=0.1)
    store(LOW, configuration="Theirs", algo="qmix", learning_rate=0.001), store(LOW, algo="vdn")
    [comparison] = compare(grids()[0])
    assert (comparison.winner, comparison.other) == ("Ours", "Theirs")
    assert comparison.interval == pytest.approx(
        tuple(stats.ttest_ind(HIGH, LOW, equal_var=False).confidence_interval())
    )
    printed = " ".join(emix("report", "s").out.split())
    assert "Ours is tested against Theirs as a whole: learning_rate 0.002 against 0.001, beta 0.1." in printed
    assert "VDN is not tested" in printed and "'configurations'" in printed


def test_a_name_never_pools_what_differs():
    store(HIGH, configuration="QMIX"), store(LOW, algo="qmix"), store(LOW, algo="qmix", configuration="QMIX")
    store(LOW, configuration="A", beta=1), store(LOW, configuration="A", beta=2)
    assert set(grids()[0].methods) == {"QMIX [emix]", "QMIX", "QMIX [qmix]", "A (beta=1)", "A (beta=2)"}


@pytest.mark.parametrize(
    ("gap", "deviations"), [(3, (1, 1)), (1.5, (1, 1)), (1.5, (0.1, 2)), (0.8, (1, 1.3)), (0.4, (1, 1))]
)
def test_the_estimated_seeds_decide_four_times_in_five(gap, deviations):
    unit, random = stats.zscore([0.0, 1, 2, 3, 4], ddof=1), np.random.default_rng(0)
    seeds = statistics.seeds_needed(gap + deviations[0] * unit, deviations[1] * unit, 0.05)

    def power(n):
        ours, theirs = random.normal([[[gap]], [[0]]], np.reshape(deviations, (2, 1, 1)), (2, 3000, n))
        return np.mean(
            stats.mannwhitneyu(ours, theirs, axis=1, method="exact" if n < 30 else "asymptotic").pvalue < 0.05
        )

    assert power(seeds) > 0.77 and power(int(0.7 * seeds)) < 0.8


def test_the_printed_command_trains_those_very_methods_on_fresh_seeds(emix):
    task = {"map": "2s3z", "opponent": "kite", "env_args": {"reward_win": 5}, "steps": 900}
    store(CLOSE, configuration="A", beta=0.1, **task), store(LOW, configuration="B", algo="qmix", td_lambda=0.2, **task)
    printed = emix("report", "s").out
    seeds = statistics.seeds_needed(np.array(CLOSE), np.array(LOW), 0.05)
    line = re.search(r"emix (sweep .*)", printed)[1]
    assert f"{seeds} fresh seeds each" in printed and line.endswith(f"--first-seed 5 --seeds {seeds} --out s-more")
    assert len(emix(*shlex.split(line), "--dry-run").out.splitlines()) == 2 * seeds
    folders = Path("s/0"), Path("s/5")
    stored = [json.loads((folder / "summary.json").read_bytes())["spec"] for folder in folders]
    assert [run.spec.flat() for run in plan_runs(study_like(folders))] == stored


def test_a_repeated_run_keeps_its_settings_when_the_defaults_have_changed(presets):
    store(LOW[:1], map="8m")
    presets["fast"].tasks["8m"] = {"agent": "set", "td_lambda": 0.1}
    [run] = plan_runs(study_like([Path("s/0")]))
    assert (run.spec.learner.agent, run.spec.learner.td_lambda) == ("gru", 0.6)


def test_a_repeated_runs_agent_needs_trust_even_if_its_origin_does_not_list_it(refused):
    store(LOW[:1])
    path = Path("s/0/summary.json")
    content = json.loads(path.read_text())
    content["spec"]["agent"] = "theirs:Agent"
    path.write_text(json.dumps(content))
    Path("theirs.py").write_text("open('code_was_run', 'w').close()")
    assert "imports code: theirs:Agent" in refused("sweep", "--like", "s/0", "--dry-run")
    assert not Path("code_was_run").exists()


def test_equal_methods_and_single_seeds_get_honest_advice(emix):
    store(LOW), store(LOW, algo="qmix"), store(LOW[:1], algo="vdn")
    printed = emix("report", "s").out
    assert "EMIX and QMIX are so close on 3m" in printed and "One seed says nothing" in printed


def test_names_and_order(refused):
    store(HIGH), store(LOW, algo="qmix"), store(LOW, beta=0.1, hidden_size=32), store(LOW, map="8m")
    [grid] = presented(
        grids(), ["emix=Ours", "EMIX (hidden_size=32, beta=0.1)=Small, β=0.1", "8m=Eight"], "qmix, Small, β=0.1,8m"
    )
    assert (grid.methods, grid.tasks) == (["QMIX", "Small, β=0.1", "Ours"], ["Eight", "3m"])
    assert grid.cells["3m", "Ours"].scores.tolist() == HIGH
    assert "would call both" in refused("report", "s", "--name", "qmix=EMIX")
    assert "did you mean 'qmix'" in refused("report", "s", "--order", "qmx").lower()
    assert "for a median" in refused("report", "s", "--centre", "median", "--band", "sd")


@pytest.mark.parametrize(
    ("look", "expected"),
    [
        ({}, (3, 0, 6)),
        ({"band": "ci"}, (3, -4.4524, 10.4524)),
        ({"centre": "median"}, (3, 1.5, 4.5)),
        ({"band": "range"}, (3, 0, 6)),
    ],
)
def test_centres_and_bands(look, expected):
    assert Look.checked(look).summarise(np.array([0.0, 3, 6])) == pytest.approx(expected, abs=1e-4)


def test_figures_fit_a_column_and_their_curves_are_in_csv(emix):
    store(HIGH), store(LOW, beta=0.1), store(LOW, beta=0), store(LOW, beta=1, hidden_size=32)
    [grid] = grids()
    [series] = swept_settings(grid)["beta"]
    assert (series.title, list(series.cells)) == ("EMIX", [0, 0.01, 0.1])
    figure = figures.learning_curves(grid, Look.checked({"has_title": False})).figure
    assert (figure.get_suptitle(), figure.axes[0].get_ylabel()) == ("", "Win rate (%)")
    assert emix("report", "s", "--out", "out", "--width", "column", "--centre", "median").status == 0
    pictures = list(Path("out/figures").glob("*.png"))
    assert {Image.open(path).width for path in pictures} == {650} and any("by_beta" in path.name for path in pictures)
    text = Path("out/report.md").read_text("utf-8")
    assert "medians over seeds, and bands show the first to the third quartile" in text
    assert text.index("Mann-Whitney tests: ") < text.index("Interquartile mean: ") < text.index("Observed surprise")
    rows = list(csv.DictReader(Path("out/curves.csv").read_text().splitlines()))
    assert len(rows) == 60 and [(row["step"], row["win_rate"]) for row in rows[:2]] == [("0", "0.0"), ("10", "1.0")]
    assert [row["value"] for row in csv.DictReader(Path("out/curve_bands.csv").read_text().splitlines())][:3] == [
        "0.0",
        "1.0",
        "1.0",
    ]


def test_latex_tables_have_labels_and_compile():
    name = r"β λ ς é Ş ß → 星 ≥ <b>&$\x{_}|[r]%#~^"
    text = as_latex([Table("Win rate (%): " + name, name, ["Task", name], [[name, Bold("1 ± 2", name)]] * 9)] * 70)
    assert len(set(re.findall(r"\\label\{(tab:win-rate[-0-9]*)\}", text))) == 70
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed, so only the labels were checked")
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,adjustbox}}\begin{{document}}{chr(10)}{text}\end{{document}}",
        "utf-8",
    )
    result = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], capture_output=True
    )
    assert result.returncode == 0, result.stdout[-800:]
