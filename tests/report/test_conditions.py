"""Every output says what agent, budget and earlier stages its runs had."""

import json
import shutil
from pathlib import Path

import pytest
from rich.console import Console

from emix_cli.cli.sweep_table import runs_table
from emix_cli.report.conditions import Conditions, described
from emix_cli.report.exports import as_csv, run_records
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.runs import survey
from tests.report.made_up import HIGH, LOW, grids, rewrite, rows_of, store

PLAIN = Conditions("gru", 400_000, None, 0, None)
WARMED = {"agent": "set", "warm_up_map": "8m", "warm_up_map_steps": 1000}


def unvaried(folder, **settings):
    """As if the defaults of its day had given the run these settings. `...` takes one out."""

    def change(content):
        content["spec"] = {key: value for key, value in (content["spec"] | settings).items() if value is not ...}

    rewrite(folder, change)


def test_every_output_names_what_the_winner_had(emix):
    store(HIGH, configuration="Ours", **WARMED), store(LOW, algo="qmix", configuration="Theirs")
    for seed in range(5, 10):
        unvaried(f"s/{seed}", agent="own")
    printed = " ".join(emix("report", "s", "--out", "out").out.split())
    ours = "Ours had the set agent and a warm-up on 8m for the first 1k steps"
    theirs = "Theirs had an agent of its own and no earlier stage"
    said = f"Every run had a budget of 400k steps. On 3m, {ours}. On 3m, {theirs}."
    assert said in printed
    markdown, latex, page = (Path(f"out/report.{kind}").read_text("utf-8") for kind in ("md", "tex", "html"))
    sections = [section.partition("\n|")[0] for section in markdown.split("\n## ")[1:]]
    assert [section.partition(":")[0] for section in sections if said not in section] == []
    assert latex.count(said) == latex.count(r"\caption") == page.count(f"{said}</p>") == len(sections) > 5
    assert page.count(f"{said}</figcaption>") == page.count("<figure")
    assert f"over 5 seeds each, where {ours}, while {theirs}. That lead is significant" in page
    for name in "results", "runs", "curves", "curve_bands":
        found = {tuple(row[key] for key in ("method", *Conditions._fields)) for row in rows_of(f"out/{name}.csv")}
        assert found == {("Ours", "set", "400000", "8m", "1000", "", ""), ("Theirs", "own", "400000", "", "0", "", "")}
    [row] = rows_of("out/comparisons.csv")
    assert (row["reference_agent"], row["reference_warm_up_map"], row["other_agent"]) == ("set", "8m", "own")
    [tasks] = json.loads(Path("out/marl_eval.json").read_text()).values()
    assert list(tasks["3m"]) == [
        "Ours [agent=set; warm_up_map=8m; warm_up_map_steps=1000]",
        "Theirs [agent=own; warm_up_map=null; warm_up_map_steps=0]",
    ]


def test_what_is_shared_is_said_once():
    cells = {(task, method): PLAIN for task in ("3m", "8m", "MMM") for method in "ABC"}
    assert described(cells) == "Every run had the gru agent, a budget of 400k steps and no earlier stage."
    cells |= {("MMM", method): PLAIN._replace(init="a.pt") for method in "AB"}
    assert described(cells) == (
        "Every run had the gru agent and a budget of 400k steps. On 3m and 8m, every run had no earlier stage. "
        "On MMM, A and B had starting weights from a.pt. On MMM, C had no earlier stage."
    )


@pytest.mark.parametrize("other", [{"agent": "set"}, {"steps": 9}, {"init": "a.pt"}, WARMED | {"agent": "gru"}])
def test_runs_with_other_conditions_are_not_pooled_though_nothing_was_varied(other):
    store(LOW[:2])
    unvaried("s/0", agent=..., init=..., warm_up_map=..., warm_up_map_steps=...), unvaried("s/1", **other)
    assert [len(cell.results) for cell in grids()[0].cells.values()] == [1, 1]


def test_a_remark_that_tells_two_runs_apart_pools_neither_with_a_third():
    store(LOW[:2]), store(LOW[:1], first_seed=2, steps=9)
    unvaried("s/0", agent="set"), unvaried("s/1", agent="set", steps=9)
    assert [len(cell.results) for cell in grids()[0].cells.values()] == [1, 1, 1]


def test_the_checkpoint_says_whether_a_method_of_format_2_built_its_agent():
    shutil.copytree(Path(__file__).parents[1] / "data/format_2/study", "s")
    assert "QMIX had the gru agent. On 3m, LstmQmix had an agent of its own." in grids()[0].conditions()
    for path in list(Path("s").rglob("*.pt")):
        path.unlink()
    assert "LstmQmix had the gru agent or one of its own." in grids()[0].conditions()


def test_the_sweeps_table_says_them_too():
    runs = survey(plan_runs({"map": ["3m"], "algo": ["qmix"], "agent": ["gru", "set"], "steps": [500]}), None)
    with (console := Console(width=80)).capture() as shown:
        console.print(runs_table(runs))
    text = " ".join(shown.get().split())
    assert "Every run had a budget of 500 steps and no earlier stage." in text and "set had the set agent." in text


def test_the_scores_against_a_pool_shift_no_column():
    store(LOW[:1]), store(LOW[:1], opponent="mixed")
    rewrite("s/1", lambda content: content["last"].update(by_opponent={"kite": 0.5}))
    Path("runs.csv").write_text(as_csv(run_records(grids()[0])))
    assert [(row["over_training"], row["agent"]) for row in rows_of("runs.csv")] == [("0.875", "gru")] * 2
