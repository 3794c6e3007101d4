"""Runs that were made from other code or other weights, or that were extended, are never reused or pooled."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import emix_cli
from emix_cli.report.assembly import Report
from emix_cli.study.reading import read_results
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.job import Job
from emix_cli.sweep.runs import _prepared, survey
from tests.support import EXAMPLES, QUICK, TINY, spec_of, stop_halfway

MINE = "from emix_cli import Vdn\nimport shaping\nclass Mine(Vdn):\n"
MINE += "  def loss(self, b): return self.td_loss(b, shaping.of(b))\n"


@pytest.fixture
def write(monkeypatch):
    """As between two commands, so the next one imports the user's modules afresh."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def call(**texts):
        for name, text in texts.items():
            Path(f"{name}.py").write_text(text)
        for file in Path().glob("*.py"):
            sys.modules.pop(file.stem, None)

    call(mine=MINE, shaping="def of(batch): return -batch.reward")
    yield call
    call()


def sweep(**grid):
    """In this process, for speed. Returns the names of the runs that it trained."""
    grid = {key: [value] for key, value in (TINY | {"map": "3m"}).items()} | grid
    runs = [run for run in survey(plan_runs(grid), Path("study")) if not run.summary]
    for run in runs:
        with _prepared([run], Path("study")):
            assert run.job(2).run()
    return [run.name for run in runs]


def columns(root="study", **options):
    report = Report(*read_results(Path(root), False, 2, **options), False)
    return [{method: len(cell.results) for (_, method), cell in grid.cells.items()} for grid in report.grids]


def test_a_sweep_reuses_a_run_after_a_comment_but_not_after_a_fix(write):
    assert len(sweep(algo=["mine:Mine"])) == 1
    write(shaping="def of(batch):\n    # The sign is wrong.\n    return -(batch.reward)\n")
    assert sweep(algo=["mine:Mine"]) == []
    write(shaping="def of(batch): return batch.reward")
    assert len(sweep(algo=["mine:Mine"], seed=[0, 1])) == 2 and sweep(algo=["mine:Mine"], seed=[0, 1]) == []
    [grid] = columns()
    assert sorted(grid.values()) == [1, 2] and all(name.startswith("Mine (code ") for name in grid)


def test_a_job_refuses_code_that_was_edited_after_the_sweep_began(write):
    [run] = survey(plan_runs({"map": ["3m"], "algo": ["mine:Mine"]}), Path("study"))
    with _prepared([run], Path("study")):
        write(shaping="def of(batch): return batch.reward")
        assert not Job(str(run.folder.path), {"algo": "mine:Mine"}, 2).run()
    assert "has changed since this run began" in run.folder.failure.read_text()


def test_resuming_refuses_other_code_until_it_is_put_back(write, emix, refused):
    stop_halfway(spec_of(algo="mine:Mine", **TINY), "run")
    write(mine=MINE.replace("shaping.of(b)", "-shaping.of(b)"))
    assert "the code of mine:Mine has changed" in refused("train", "--resume", "run", "--trust")
    write(mine="# As it was.\n" + MINE)
    assert emix("train", "--resume", "run", "--trust").status == 0


def test_a_run_keeps_the_code_that_it_was_trained_with(write, emix, refused):
    stop_halfway(spec_of(algo="mine:Mine", **TINY), "run")
    kept = {file.stem: file.read_text() for file in Path("run/code").iterdir()}
    assert kept == {"mine": MINE, "shaping": Path("shaping.py").read_text()}
    write(shaping="def of(batch): return batch.reward")
    assert f"back from {Path('run/code')}" in refused("train", "--resume", "run", "--trust")
    write(**kept)
    assert emix("train", "--resume", "run", "--trust").status == 0


def test_an_edited_environment_is_another_task(write, emix, refused):
    write(world="from mpe2.simple_spread_v4 import parallel_env\ndef make(): return parallel_env(N=2, max_cycles=5)")
    line = "train", "--env", "world:make", *QUICK, "--steps", 20, "--out"
    assert emix(*line, "runs/a").status == 0
    assert emix("report", "runs", "--map", "world:make", "--episodes", 2).status == 0
    write(world=Path("world.py").read_text().replace("=5", "=6"))
    assert "the code of world:make has changed" in refused("train", "--resume", "runs/a", "--trust", "--steps", 99)
    assert emix(*line, "runs/b", "--seed", 1).status == 0
    report = Report(*read_results(Path("runs"), False, None), False)
    assert [task[:16] for grid in report.grids for task in grid.tasks] == ["world:make (code"] * 2


def test_weights_that_were_trained_further_start_another_run():
    emix_cli.train(spec_of(**TINY), "start")
    assert len(sweep(init=["start"])) == 1 and sweep(init=["start"]) == []
    emix_cli.resume("start", steps=800)
    assert len(sweep(init=["start"], seed=[1])) == len(sweep(init=["start"])) == 1
    [grid] = columns()
    assert sorted(grid.values()) == [1, 2] and all("(weights " in name for name in grid)


def test_an_extended_run_is_kept_apart_from_straight_ones():
    for seed in 0, 1:
        emix_cli.train(spec_of(**TINY | {"seed": seed}), f"runs/straight{seed}")
        emix_cli.resume(emix_cli.train(spec_of(**TINY | {"seed": 2 + seed, "steps": 200}), f"runs/{seed}"), steps=400)
    emix_cli.resume(stop_halfway(spec_of(**TINY | {"seed": 4}), "runs/stopped"))
    assert columns("runs") == [{"EMIX": 3, "EMIX (extended from 200 steps)": 2}]


def test_an_agent_whose_code_now_computes_something_else_is_refused(write, emix, refused):
    source, algo = (EXAMPLES / "lstm_agent.py").read_text(), "agent:LstmQmix"
    write(agent=source)
    emix_cli.train(spec_of(algo=algo, **TINY), "run")
    played = emix("evaluate", "run", "--trust", "--json").out
    write(agent=source + "\n    def loss(self, batch):\n        return 2 * super().loss(batch)\n")
    assert emix("evaluate", "run", "--trust", "--json").out == played
    write(agent=source.replace("x + memory", "x - memory"))
    assert "no longer computes what it did in training" in refused("evaluate", "run", "--algo", algo)


def test_every_cell_of_a_table_is_scored_alike(write, emix):
    shutil.copy(EXAMPLES / "lstm_agent.py", ".")
    for number, algo in enumerate(["qmix", "lstm_agent:LstmQmix"]):
        emix_cli.train(spec_of(algo=algo, **TINY), f"runs/{number}")
    apart = " ".join(emix("report", "runs", "--episodes", 6).out.split())
    assert apart.count("Win rate (%)") == 2 and "last evaluation during training, of 4 episodes" in apart
    for trust in ["--trust"], ["--algo", "qmix,lstm_agent:LstmQmix"]:
        together = " ".join(emix("report", "runs", "--episodes", 6, *trust).out.split())
        assert together.count("Win rate (%)") == 1 and "on 6 fresh episodes" in together
    assert json.loads(Path("runs/1/scores.json").read_text())["scores"][0]["score"]["episodes"] == 6
