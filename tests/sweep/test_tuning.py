import csv
import math
import shlex
from pathlib import Path

import pytest

from emix_cli.base.errors import EmixError
from emix_cli.base.validation import dump_yaml
from emix_cli.spec.seeds import FIRST_TUNING_SEED
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.summary import Summary
from emix_cli.sweep import tuning
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.runs import Run, Status
from emix_cli.sweep.spaces import parse_space
from emix_cli.sweep.studies import read_study
from tests.support import EXAMPLES, QUICK, spec_of

pytestmark = pytest.mark.filterwarnings("ignore:read PyMARL's keys")


def searched(trials, fails=lambda rate: rate > 0.03):
    """Made-up runs that win most at a learning rate of 0.005. Gives the searches, and the spec of each run."""
    specs = []

    def run_of(spec):
        specs.append(spec)
        if fails(rate := spec.learner.learning_rate):
            return Run(spec, RunFolder(Path()), "", Status.FAILED, cause="it diverged")
        score = {"episodes": 1, "mean_return": 0, "mean_length": 1, "observed_surprise": 0}
        score["win_rate"] = math.exp(-abs(math.log(rate / 0.005)))
        curve = {"step": [0], "win_rate": [0], "mean_return": [0]}
        summary = Summary(format_version=3, spec={}, backend_version="2", seconds=1, last=score, best=None, curve=curve)
        return Run(spec, RunFolder(Path()), "", Status.DONE, summary)

    space = parse_space(["learning_rate=1e-4..0.1", "beta=0..1"])
    searches = tuning.searches_for({"map": ["3m"], "algo": ["emix", "qmix"]}, space, trials, 2)
    tuning.tune(searches, trials, "final", lambda planned: [run_of(run.spec) for run in planned])
    return searches, specs


def test_each_method_gets_the_same_budget_and_finds_the_best_region():
    (emix, qmix), specs = searched(18)
    assert len(emix.trials) == len(qmix.trials) == 18 and emix.trials[0].settings == {}
    assert all(0.0033 < search.best.settings["learning_rate"] < 0.0075 for search in (emix, qmix))
    assert 0 < emix.best.settings["beta"] < 1 and "beta" not in qmix.best.settings
    assert {spec.seed for spec in specs} == {FIRST_TUNING_SEED, FIRST_TUNING_SEED + 1}
    assert any(trial.cause == "it diverged" for trial in emix.trials)
    # A shorter search asks for the first of the same runs, which is how one resumes.
    _, first = searched(10)
    assert first == specs[: len(first)]
    with pytest.raises(EmixError, match="every trial of emix failed: it diverged"):
        searched(2, fails=lambda _: True)


@pytest.mark.usefixtures("jobs_in_this_process")
def test_tune_resumes_and_writes_a_study_of_the_winners(emix):
    line = "tune", "--map", "3m", "--algo", "qmix", "--trials", 2, "--seeds", 1, "--episodes", 4, "--out", "t", *QUICK
    line += "--threads", 1
    first = emix(*line)
    assert first.status == 0 and "emix sweep t/study.yaml --out t/final" in first.out, first
    rows = list(csv.DictReader(Path("t/trials.csv").read_text().splitlines()))
    best = max(rows, key=lambda row: (float(row["score"]), float(row["mean_return"])))
    runs = plan_runs(read_study("t/study.yaml"))
    assert [(run.spec.seed, run.spec.origin.configuration) for run in runs] == [(n, "QMIX, tuned") for n in range(5)]
    assert runs[0].spec.learner.learning_rate == float(best["set.learning_rate"]) and runs[0].spec.envs == 4
    assert (rows[0]["set.learning_rate"], rows[0]["set.td_lambda"]) == ("0.0015", "0.6")
    assert "threads: 1" in next(Path("t").rglob("spec.yaml")).read_text()
    again = emix(*line)
    assert again.out == first.out and "running" not in again.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--search steps=1k..9k", "same method, task and budget"),
        ("--search t_max=1k..9k", "same method, task and budget"),
        ("--search mixer=qmix,vdn", "same method, task and budget"),
        *((f"--search learning_rate={text}", "takes a range") for text in ("3e-4...6e-3", "0...5", "1..2..3", "..1")),
        ("--search learning_rate=0.001,0.002..0.003", "takes a range"),
        ("--search hidden_size=16.5..64", "valid integer"),
        ("--search lr=0.001..0.01 --search learning_rate=0.001..0.01", "under two names"),
        ("--search lr=0.001..0.01 --set learning_rate=0.001", "both fixed and searched"),
        ("--search learning_rate=0.1..0.01", "takes a range"),
        ("--search learning_rate=0.1", "takes a range"),
        ("--search lerning_rate=0.01..0.1", "did you mean 'learning_rate'"),
        ("--search discount=0.5..2", "discount: input should be less"),
        ("--search beta=0..1 --algo emix,qmix", "qmix has no setting to search"),
        ("--search beta=0..1 --set beta=1", "both fixed and searched"),
        ("--set beta=1,2", "give them to --search"),
        ("--set seed=3", "seeds of its own"),
        ("--trials 1000", "2,000 runs, over the limit"),
    ],
)
def test_a_bad_search_trains_nothing(refused, words, cause):
    assert cause in refused("tune", "--map", "3m", "--out", "t", *shlex.split(words))
    assert not Path("t").exists()


@pytest.mark.parametrize(
    ("search", "ends"),
    [
        ("gamma=0..1", [0.0, 1.0]),
        ("discount=0..1", [0.0, 1.0]),
        ("grad_norm_clip=1..10", [1.0, 10.0]),
        ("lr=3e-4..6e-3", [3e-4, 6e-3]),
        ("epsilon_anneal_time=1e4..1e5", [10_000, 100_000]),
        ("epsilon_steps=10k..0.1M", [10_000, 100_000]),
        ("hidden_size=16.0..64.0", [16, 64]),
    ],
)
def test_a_range_follows_its_settings_type(search, ends):
    [found] = tuning.searches_for({"map": ["3m"], "algo": ["qmix"]}, parse_space([search]), 4, 1)
    assert [repr(span.extremes) for span in found.space.values()] == [repr(ends)]


def test_a_setting_that_is_fixed_under_another_name_is_not_searched():
    [search] = tuning.searches_for({"map": ["3m"], "algo": ["qmix"], "lr": [0.001]}, {}, 4, 1)
    assert set(search.space) == {"td_lambda", "target_every"}


@pytest.mark.parametrize(
    ("algos", "search"), [(["qmix", "lstm_agent:LstmQmix"], []), (["qmix"], ["agent=gru,set", "lr=1e-4..1e-2"])]
)
@pytest.mark.parametrize("maps", [["MMM2"], ["MMM2", "3m", "2s3z"]])
def test_every_trial_and_the_final_study_get_equal_steps(monkeypatch, algos, search, maps):
    monkeypatch.syspath_prepend(EXAMPLES)
    shared, wanted = {"map": maps, "algo": algos}, {"MMM2": 2_000_000, "3m": 400_000, "2s3z": 400_000}
    searches, runs = tuning.searches_for(shared, parse_space(search), 6, 1), []
    for each in searches:
        for trial in (each.ask() for _ in range(6)):
            runs += each.runs_of(trial)
            trial.score = trial.mean_return = -trial.number
    Path("study.yaml").write_bytes(dump_yaml(tuning.study_of(searches, shared)))
    runs += plan_runs(read_study("study.yaml"))
    assert {(run.spec.map, run.spec.learner.steps) for run in runs} == {(name, wanted[name]) for name in maps}
    assert spec_of(map="MMM2").learner.steps == 600_000


def test_the_winners_study_finds_its_files_from_another_folder(tiny_run):
    Path("start.pt").write_bytes(tiny_run.latest.read_bytes())
    shared = {"map": ["3m"], "algo": ["qmix"], "init": ["start.pt"], "opponent": ["start.pt"]}
    [search] = tuning.searches_for(shared, {}, 2, 1)
    trial = search.ask()
    trial.score = trial.mean_return = 0
    Path("t").mkdir()
    Path("t/study.yaml").write_bytes(dump_yaml(tuning.study_of([search], shared)))
    spec = plan_runs(read_study("t/study.yaml"))[0].spec
    assert spec.init == spec.opponent == str(Path("start.pt").resolve())
