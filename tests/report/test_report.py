import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import emix_cli
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.evaluation.summaries import SCORING_SEED
from emix_cli.report.assembly import Report
from emix_cli.report.comparisons import bold_cells, compare, interquartile_means
from emix_cli.report.documents import as_latex, as_markdown
from emix_cli.report.exports import as_csv, as_marl_eval
from emix_cli.report.grids import make_grids
from emix_cli.report.page import as_html
from emix_cli.report.remarks import Remarked
from emix_cli.report.tables import Bold, Table
from emix_cli.storage.summary import Curve, Score
from emix_cli.study.reading import read_results
from tests.report.made_up import HIGH, LOW, grids, store


def test_every_file_of_a_report(emix):
    store(HIGH), store(LOW, algo="qmix"), store(LOW[:2], beta=0.1)
    store(HIGH, map="8m"), store(HIGH, map="8m", algo="qmix")
    result = emix("report", "s", "--out", "out/deep")
    out = Path("out/deep")
    assert result.status == 0 and "90.0 ± 7.9" in result.out and "30.0 ± 15.8" in result.out

    row = next(csv.DictReader((out / "results.csv").open()))
    expected = {"seeds": 5, "final_mean": 0.9, "final_std": 0.0790569, "over_training_mean": 35 / 40}
    assert {key: float(row[key]) for key in expected} == pytest.approx(expected)
    assert (row["task"], row["method"], row["backend"], row["observed_surprise_mean"]) == ("3m", "EMIX", "sim", "0.25")
    assert len(list(csv.DictReader((out / "runs.csv").open()))) == 22
    run = json.loads((out / "marl_eval.json").read_text())["sim-1-fast-win_rate"]["3m"]["QMIX"]["run_5"]
    assert list(run) == ["step_1", "step_2", "step_3", "absolute_metrics"]
    assert run["step_3"] == {"step_count": 40, "return": [2], "win_rate": [1]}
    assert run["absolute_metrics"]["win_rate"] == [0.75]
    figures = {file.name.partition("-")[0] + file.suffix for file in (out / "figures").glob("*.p*")}
    assert figures == {
        name + suffix for name in ("curves", "emix", "by_beta", "surprise", "iqm") for suffix in (".png", ".pdf")
    }
    page = (out / "report.html").read_text()
    assert page.count("<img") == page.count('src="data:image/png;base64,') == 5 and "http" not in page.split("<img")[0]
    assert "<strong>+60.0</strong>" in page and r"\textbf{+60.0}" in (out / "report.tex").read_text()
    assert "**+60.0**" in (out / "report.md").read_text()
    assert "75.0 ± 0.0" in emix("report", "s", "--best").out


def test_a_return_that_is_close_to_zero_keeps_its_sign(emix):
    store([None, None], mean_return=-0.001, map="predator_prey_hard")
    store([None, None], mean_return=30, map="predator_prey_hard", algo="qmix")
    printed = emix("report", "s").out
    assert "-0.001 ± 0.000" in printed and "30.0 ± 0.0" in printed


@pytest.mark.parametrize(
    ("returns", "texts"),
    [
        ((0.095, 0.065), ["0.0950", "0.0650"]),
        ((100.02, 100.04), ["100.02", "100.04"]),
        ((38.84, 16.2), ["38.8", "16.2"]),
    ],
)
def test_returns_have_the_digits_that_tell_cells_apart(returns, texts):
    for algo, mean_return in zip(("emix", "qmix"), returns, strict=True):
        store([None], mean_return=mean_return, map="predator_prey_hard", algo=algo)
    [[_, *cells]] = Report(*read_results(Path("s"), False, None), False).headlines[0].rows
    assert [cell.split()[0] for cell in cells] == texts


def test_marl_evals_own_rule_gives_each_budget_its_true_axis():
    for name, steps, tests in ("3m", 300, range(3, 310, 15)), ("8m", 700, [*range(0, 350, 7), *range(350, 701, 35)]):
        store(LOW[:2], map=name, steps=steps, tests=[0, *list(tests)[1:]])
    environments = json.loads(as_marl_eval(grids()))
    for steps, tasks in zip((300, 700), environments.values(), strict=True):
        [run, _] = next(iter(tasks.values()))[f"EMIX (steps={steps})"].values()
        counts = [test["step_count"] for test in run.values()]
        axis = np.arange(len(run) - 1) * round(np.diff(counts, prepend=0).mean())
        assert axis[-1] == pytest.approx(steps, rel=0.03) and np.abs(axis - counts[:-1]).max() < 0.08 * steps


def test_the_page_opens_with_a_summary_contents_and_curves(emix):
    store(HIGH), store(LOW, algo="qmix")
    emix("report", "s", "--out", "out")
    page = Path("out/report.html").read_text()
    assert page.index("A method is significantly ahead of the next best: EMIX on 1.") < page.index("<nav>")
    assert page.partition("<img")[0].count("<table>") == 1
    assert re.findall(r'href="#(\w+)"', page) == re.findall(r' id="(\w+)"', page)


def test_an_impossible_score_is_left_out():
    store(HIGH)
    path = Path("s/0/summary.json")
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content | {"last": content["last"] | {"win_rate": 5}}))
    results, [(name, reason)] = read_results(Path("s"), False, None)
    assert (len(results), name) == (4, "0") and "last.win_rate" in reason


@pytest.mark.parametrize(
    ("ours", "theirs", "bold"),
    [(HIGH, LOW, "EMIX"), (LOW, HIGH, "QMIX"), ([1] * 3, [0] * 3, None), ([0.3, 0.45, 0.6, 0.9, 1], LOW, None)],
)
def test_only_a_supported_difference_is_bold(ours, theirs, bold):
    store(ours), store(theirs, algo="qmix")
    assert bold_cells(compare(grids()[0])) == ({("3m", bold)} if bold else set())


def test_marl_eval_gets_method_names_without_commas():
    store(LOW), store(LOW, beta=1, hidden_size=32)
    methods = json.loads(as_marl_eval(grids()))["sim-1-fast-win_rate"]["3m"]
    assert list(methods) == ["EMIX", "EMIX (hidden_size=32; beta=1)"]


def test_unlike_runs_are_never_pooled():
    for change in {}, {"version": "2"}, {"backend": "sc2"}, {"preset": "paper"}, {"steps": 5}, {"beta": 1}:
        store(LOW, **change)
    store(LOW, env_args={"difficulty": "7"})
    store(LOW, algo="qmix", steps=5, threads=2)
    found = grids()
    assert len(found) == 4 and {len(cell.results) for grid in found for cell in grid.cells.values()} == {5}
    [grid] = [grid for grid in found if len(grid.cells) > 1]
    assert grid.methods == ["EMIX", "EMIX (beta=1)", "EMIX (steps=5)", "QMIX (steps=5)"]
    assert grid.tasks == ["3m", "3m (env_args.difficulty=7)"] and list(interquartile_means(grid)) == ["EMIX"]
    assert [(c.method, c.other) for c in compare(grid) if "QMIX" in c.other] == [("EMIX (steps=5)", "QMIX (steps=5)")]


def test_two_scenarios_of_one_name_are_two_tasks():
    store(LOW), store(LOW, scenario=smac_map("8m").model_dump() | {"name": "3m"})
    assert grids()[0].tasks == ["3m (scenario=1)", "3m (scenario=2)"]


def test_a_trained_run_is_scored_afresh_and_broken_ones_are_flagged(emix, tiny_run):
    for name in "good", "twin", "short", "damaged":
        shutil.copytree(tiny_run.path, f"s/{name}")
        Path(f"s/{name}/resume.pt").unlink()
    Path("s/short/metrics.jsonl").write_text(tiny_run.metrics.read_text().splitlines()[0])
    Path("s/damaged/metrics.jsonl").write_text('{"step": 4')
    results, left_out = read_results(Path("s"), False, 16)
    [grid] = make_grids(results, left_out)
    [[result]] = [cell.results for cell in grid.cells.values()]
    fresh = emix_cli.evaluate(tiny_run.path, 16, SCORING_SEED)
    assert result.score.mean_return == pytest.approx(fresh.mean_return, rel=1e-4)
    reasons = dict(left_out)
    assert reasons["short"] == "unfinished, at step 0 of 400" and "is not JSON" in reasons["damaged"]
    assert "same settings and seed as good" in reasons["twin"]
    assert "left out short: unfinished" in emix("report", "s", "--episodes", 1).err


def test_names_stay_text(emix):
    name = r"=<b>&$\x{_}|[r]%"
    table = [Table(name, name, [name], [[Bold(name)]])]
    assert as_html(table).count("=&lt;b&gt;&amp;") == 5 and "=<b>" not in as_html(table)
    assert as_latex(table).count(r"=\textless{}b\textgreater{}\&\$\textbackslash{}x\{\_\}\textbar{}{[}r{]}\%") == 4
    assert as_markdown(table).count(r"=&lt;b&gt;&amp;\$\\x{\_}\|\[r\]%") == 4
    assert as_csv([{"task": name, "gain": -1.5}]).splitlines()[1] == f"'{name},-1.5"
    store(LOW[:1], scenario=smac_map("8m").model_dump() | {"name": "$\\x{ [red]"}, algo="vdn")
    result = emix("report", "s", "--out", "out")
    assert result.status == 0 and "$\\x{ [red]" in result.out


def test_a_remark_goes_under_its_number_and_stays_text():
    table = [Table("", "", ["Task", "EMIX"], [["3m (short)", Bold("9.0", "<5> & 6")]])]
    assert '<td>3m (short)</td><td class="number"><strong>9.0<br><small>(&lt;5&gt; &amp; 6)</small>' in as_html(table)
    assert r"9.0\\\footnotesize(\textless{}5\textgreater{} \& 6)\end{tabular}}" in as_latex(table)
    assert "| 3m (short) | **9.0 (&lt;5&gt; &amp; 6)** |" in as_markdown(table)


@pytest.mark.parametrize(("cell", "rows_a_float"), [("1.0", [36, 4]), (Remarked("1.0", "5 seeds"), [18, 18, 4])])
def test_a_long_latex_table_goes_on_over_pages(cell, rows_a_float):
    text = as_latex([Table("Wins", "", ["Task", "EMIX"], [[f"map{n}", cell] for n in range(40)])])
    floats = text.split(r"\begin{table}")[1:]
    assert [part.count("\nmap") for part in floats] == rows_a_float
    assert all(text.count(f"\nmap{n} &") == 1 for n in range(40))
    assert all("Task & EMIX" in part for part in floats) and "Wins, continued." in floats[-1]


def test_refusals(refused):
    assert "no folder s" in refused("report", "s")
    Path("s").mkdir()
    assert "no runs in s" in refused("report", "s")
    Path("s/summary.json").write_text('{"format_version": 99}')
    assert "upgrade emix" in refused("report", "s")
    assert "is a file" in refused("report", "s", "--out", "s/summary.json")


@pytest.mark.parametrize(("wins", "expected"), [([None, None, None], 0), ([0, 0.5, 1], 0.375), ([0.5], 0.8)])
def test_the_score_over_training_counts_evaluations_that_never_heard_of_a_win(wins, expected):
    curve = Curve(step=[0, 30, 40][: len(wins)], win_rate=wins, mean_return=[9.0] * len(wins))
    final = Score(episodes=10, win_rate=0.8, mean_return=9, mean_length=1, observed_surprise=None)
    assert curve.over_training(final) == expected
