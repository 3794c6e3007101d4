import shlex
from pathlib import Path

import pytest

from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.studies import read_study
from tests.support import spec_of


def places(*layers):
    return [run.place.as_posix() for run in plan_runs(*layers)]


def test_a_setting_multiplies_only_the_methods_that_use_it(emix):
    line = "sweep --map 3m,8M --algo emix,QMIX --beta 0.001,1e-2 --seeds 5 --steps 2e3 --out s --dry-run"
    result = emix(*shlex.split(line))
    names = [line.split()[0] for line in result.out.splitlines()]
    assert result.status == 0 and len(names) == len(set(names)) == 2 * 3 * 5 and not Path("s").exists()
    assert names[:3] == ["3m/emix-steps=2000-beta=0.001/seed0", "3m/emix-steps=2000/seed0", "3m/qmix-steps=2000/seed0"]


def test_a_run_has_the_spec_that_train_would_give_it():
    [run] = plan_runs({"map": ["3m"], "beta": [0.5], "seed": [7], "env_args.difficulty": ["7"]})
    assert run.spec == spec_of(beta=0.5, seed=7, env_args={"difficulty": "7"})


def test_a_runs_place_does_not_depend_on_the_rest_of_the_grid():
    assert set(places(read_study("table1"))) & set(places(read_study("beta"))) == set(
        places(read_study("table1"), {"algo": ["emix"]})
    )
    assert places({"map": ["3m", "3M"], "threads": [1], "beta": [0.01]}) == ["3m/emix/seed0"]


@pytest.mark.parametrize(("study", "count"), [("table1", 180), ("table2", 140), ("Ablation", 30), ("beta", 90)])
def test_the_papers_studies(study, count):
    fast, published = places(read_study(study)), places(read_study(study), {"preset": ["paper"], "backend": ["sc2"]})
    assert len(fast) == len(published) == count and not set(fast) & set(published)
    assert {"-sc2/" in place for place in published} == {study != "table2"}


def test_the_design_that_settles_the_papers_claim():
    runs = plan_runs(read_study("claim"), {"seeds": [1]})
    assert {run.place.as_posix().partition("/")[2] for run in runs} == {
        f"{method}/seed1000" for method in ("emix-agent=gru", "emix-agent=gru-beta=0", "qmix-agent=gru")
    }


def test_a_study_file_as_windows_saves_it_and_flags_over_it():
    Path("étude.yaml").write_bytes("\ufeffmap: [3m, 8m]\r\nsteps: 2e3 # short\r\nseeds: '2'\r\n".encode())
    assert places(read_study("étude.yaml"), {"map": ["2s3z"], "seed": [4]}) == ["2s3z/emix-steps=2000/seed4"]
    assert len(places(read_study("étude.yaml"))) == 4


def test_scenarios_stay_inside_the_folder_and_apart():
    scenario = "name: ../../x\n" + (Path(__file__).parents[2] / "docs" / "ambush.yaml").read_text()
    Path("sub").mkdir()
    Path("sub/a.yaml").write_text(scenario)
    Path("sub/b.yaml").write_text(scenario.replace("count: ", "count: 1", 1))
    Path("sub/study.yaml").write_text("map: [a.yaml, b.yaml]")
    first, second = places(read_study("sub/study.yaml"))
    assert first != second and first.startswith("x-") and second.startswith("x-")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--map 3m,8n --out s", "unknown map '8n'"),
        ("--map 3m --beta 0.01,-1 --out s", "beta: input should be greater"),
        ("--map 3m --algo qmix,vdn --beta 0.1 --out s", "beta is not a setting of qmix or vdn"),
        ("--map 3m --set discont=1 --out s", "did you mean 'discount'"),
        ("--map 3m --steps 100,000 --out s", "could be one number or several"),
        ("--map 3m --steps 1,500 --out s", "could be one number or several"),
        ("--map 3m --beta 0,01 --out s", "could be one number or several"),
        ("--map 3m --set threads=1,2 --out s", "threads takes one value"),
        ("--map 3m --seeds 0 --out s", "seeds: input should be greater"),
        ("--map 3m --set seeds=1,2 --out s", "list them under seed"),
        ("--map 3m,8m --seeds 1000 --out s", "2,000 runs, over the limit"),
        ("--map 3m --set init=gone.pt --out s", "no checkpoint at gone.pt"),
        (
            "--map 3m --set hidden_size=64,2048 --set batch_episodes=4000 --set buffer_episodes=4000 --out s",
            "could need",
        ),
        ("--map 3m --partition gpu --out s", "need --launcher slurm"),
        ("--map 3m", "--out"),
        ("--out s", "name one task"),
        ("tabel1 --out s", "did you mean 'table1'"),
        ("gone.yaml --out s", "can't read gone.yaml"),
    ],
)
def test_one_bad_run_stops_the_sweep_before_any_starts(refused, line, cause):
    assert cause in refused("sweep", *shlex.split(line))
    assert not Path("s").exists()


STUDY = """
map: 3m
seeds: 2
beta: 0.5
configurations:
  Ours: {learning_rate: 2e-3}
  Theirs: {algo: qmix, td_lambda: [0.2, 0.4]}
"""


def test_a_study_names_whole_configurations(refused):
    Path("s.yaml").write_text(STUDY)
    assert places(read_study("s.yaml"), {"first_seed": [7]})[:4] == [
        "3m/Ours-emix-learning_rate=0.002-beta=0.5/seed7",
        "3m/Theirs-qmix-td_lambda=0.2/seed7",
        "3m/Theirs-qmix-td_lambda=0.4/seed7",
        "3m/Ours-emix-learning_rate=0.002-beta=0.5/seed8",
    ]
    assert "leave out --algo" in refused("sweep", "s.yaml", "--algo", "vdn", "--dry-run")
    for entry, cause in [
        ("{algo: vdn, beta: 1}", "Third: beta is not a setting of vdn"),
        ("{algo: 'mine:Mine'}", "imports code: mine:Mine; if you trust it, add --trust"),
        ("{discont: 1}", "did you mean 'discount'"),
        ("qmix", "Third: input should be a valid dictionary"),
    ]:
        Path("s.yaml").write_text(f"{STUDY}  Third: {entry}")
        assert cause in refused("sweep", "s.yaml", "--dry-run")
