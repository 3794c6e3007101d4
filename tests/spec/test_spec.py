import codecs
import json
import math
import random
from pathlib import Path
from types import SimpleNamespace

import pydantic
import pytest

from emix_cli.base.errors import UsageError
from emix_cli.base.validation import dump_yaml, parse_yaml
from emix_cli.envs.tasks import NAMED_TASKS
from emix_cli.learner.registry import BUILT_IN
from emix_cli.spec.layers import parse_assignments, resolve_spec
from emix_cli.spec.presets import read_preset
from emix_cli.spec.run_spec import RunSpec, all_keys
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.studies import read_study
from emix_cli.training.memory import refuse_what_cannot_fit
from tests.support import EXAMPLES, Q_METHODS, spec_of

CLEAN = "map: 3m\nlearning_rate: 0.0005\nsteps: 2000000\nepsilon_steps: 1000000\nseed: 10\n"


def from_file(content, *overrides):
    path = Path("é spec.yaml")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return resolve_spec(path, *overrides)


def test_a_spec_is_frozen():
    with pytest.raises(pydantic.ValidationError, match="frozen"):
        spec_of().learner.beta = 1


def test_later_layers_win():
    spec = from_file("map: 8m\nbeta: 1\nseed: 1\nenvs: 1", parse_assignments(["beta=2", "seed=2"]), {"seed": 3})
    assert (spec.learner.discount, spec.envs, spec.learner.beta, spec.seed) == (0.99, 1, 2, 3)


def test_the_paper_preset_is_the_published_protocol():
    flat = spec_of(preset="paper").flat()
    assert (
        flat
        | {
            **{"steps": 2_000_000, "updates_per_episode": 1, "batch_episodes": 32, "buffer_episodes": 5000},
            **{"optimiser": "rmsprop", "learning_rate": 5e-4, "final_rate_share": 1, "grad_clip": 10, "td_lambda": 0},
            **{"discount": 0.99, "target_every": 200, "epsilon_end": 0.05, "epsilon_steps": 50_000, "beta": 0.01},
            **{"test_every": 10_000, "test_episodes": 32, "target_mixers": 2, "surprise_width": 256},
        }
        == flat
    )


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_every_spec_survives_flattening_and_q_methods_share_every_common_setting(preset):
    for task in NAMED_TASKS:
        specs = [spec_of(map=task, algo=algo, preset=preset) for algo in BUILT_IN]
        assert all(RunSpec.from_flat(spec.flat()) == spec for spec in specs)
        flats = [spec.flat() for spec in specs if spec.algo in Q_METHODS]
        # Grounded EMIX's beta is another quantity than the paper's.
        for key in set().union(*flats) - {"algo", "origin", "beta"}:
            assert len({repr(flat[key]) for flat in flats if key in flat}) == 1, (task, key)


@pytest.mark.parametrize("task", [{"map": "zerg_5_vs_5"}, {"map": "5m_vs_6m"}, {"env": "rware:rware-tiny-2ag-v2"}])
def test_every_value_of_the_preset_reaches_the_spec(task):
    values = read_preset("fast").values(task)
    assert {key: spec_of(**task).flat()[key] for key in values} == values


def test_another_methods_spec_can_be_a_base_but_a_setting_meant_for_nobody_is_refused():
    assert from_file("map: 3m\nalgo: emix\nbeta: 1\nenvs: 3", {"algo": "qmix"}).envs == 3
    with pytest.raises(UsageError, match="qmix doesn't use beta"):
        from_file("map: 3m\nalgo: qmix\nbeta: 1")


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        "# café\n---\n" + CLEAN.replace("\n", "   # note\n\n"),
        "map: 3M\nlearning_rate: 5e-4\nsteps: 2e6\nepsilon_steps: 1_000_000\nseed: 010",
        "map: '3m'\nlearning_rate: '5E-4'\nsteps: 2.0e+6\nepsilon_steps: '1000000'\nseed: 10.0",
        json.dumps({"map": "3m", "learning_rate": 5e-4, "steps": 2e6, "epsilon_steps": 10**6, "seed": 10}, indent=2),
        json.dumps({"map": "3m", "learning_rate": 5e-4, "steps": 2e6, "epsilon_steps": 10**6, "seed": 10}, indent="\t"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_spec(content):
    assert from_file(content) == from_file(CLEAN)


def test_text_that_looks_like_a_number_stays_text_in_a_stored_spec():
    spec = spec_of(env="mpe2.simple_spread_v4:parallel_env", env_args={"label": "2e6", "code": "010", "size": 2e6})
    assert from_file(dump_yaml(spec.flat())).env_args == {"label": "2e6", "code": "010", "size": 2e6}


def test_numbers_parse_from_flags_too():
    assignments = ["map=3m", "learning_rate=5e-4", "steps=2e6", "epsilon_steps = 1_000_000", "seed=10"]
    assert resolve_spec(None, parse_assignments(assignments)) == from_file(CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "seed: 2", "line 6: the key 'seed' is repeated"),
        (CLEAN + "sead: 2", "unknown key 'sead'; did you mean 'seed'"),
        (CLEAN + "beta: .nan", "beta: input should be a finite number"),
        (CLEAN + "beta: 0,01", "beta: input should be a valid number"),
        (CLEAN + "discount: 1.5", "discount: input should be less than or equal to 1"),
        (CLEAN + "beta: !!python/object/apply:os.mkdir [code_was_run]", "line 6"),
        (CLEAN + "beta: [", "line 6"),
        (CLEAN + "beta:\xa01", "it has a no-break space"),
        (CLEAN + "algo:", "algo has no value"),
        ("", "must hold 'key: value' lines"),
        ("- 3m", "must hold 'key: value' lines"),
        ("map: caf\xe9".encode("latin-1"), "can't be read as YAML"),
        ("a: &a [*a]", "expands past"),
        ("a: " + "[" * 5000, "20 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "expands past"),
        ("#" * 300_000, "over the limit of 256 KiB"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_faulty_file_is_refused_by_name(content, cause):
    with pytest.raises(UsageError, match=cause):
        from_file(content)


@pytest.mark.parametrize("seed", range(5))
def test_any_value_under_any_key_gives_a_spec_or_a_one_line_refusal(seed):
    chance = random.Random(seed)
    values = [
        None,
        True,
        -1,
        0,
        1,
        8,
        0.5,
        1e300,
        10**400,
        math.nan,
        "",
        "a\nb",
        "3m",
        "8",
        [],
        [1],
        {},
        {"a": {}},
        {1: 2},
    ]
    accepted = 0
    for _ in range(150):
        settings = {key: chance.choice(values) for key in chance.sample(all_keys(), chance.randint(1, 2))}
        try:
            spec = spec_of(**{"algo": chance.choice(list(BUILT_IN))} | settings)
        except UsageError as error:
            assert "\n" not in str(error)
        else:
            accepted += 1
            assert RunSpec.from_flat(parse_yaml(dump_yaml(spec.flat()), "spec")) == spec
    assert accepted > 0


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"envs": 4096, "map": "corridor", "steps": 1}, "lower envs"),
        ({"map": "8m", "batch_episodes": 4096, "buffer_episodes": 4096}, "lower batch_episodes"),
        ({"map": "27m_vs_30m", "preset": "paper"}, "buffer_gb"),
    ],
)
def test_what_would_exhaust_memory_is_refused_with_the_setting_to_change(monkeypatch, settings, advice):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=4e9))
    spec = spec_of(**settings)
    with pytest.raises(UsageError, match=advice):
        refuse_what_cannot_fit(spec, spec.task.shapes())


def test_the_default_run_of_every_task_fits_an_8_gb_laptop(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=8e9))
    for name in NAMED_TASKS:
        spec = spec_of(map=name)
        assert refuse_what_cannot_fit(spec, spec.task.shapes()) is None


def test_an_on_policy_batch_grows_to_a_multiple_of_it_in_envs():
    spec = spec_of(algo="coma", envs=32)
    assert (spec.origin.varied, spec.origin.derived) == (("envs",), {"batch_episodes": 32})
    assert spec.learner.batch_episodes == 32
    assert spec_of(algo="coma", envs=2).learner.batch_episodes == 16
    assert spec_of(algo="qmix", envs=64).learner.batch_episodes == 16
    for settings in {"envs": 6}, {"envs": 16, "batch_episodes": 8}:
        with pytest.raises(UsageError, match="must divide"):
            spec_of(algo="coma", **settings)


def test_a_method_runs_no_more_real_games_than_the_preset_allows():
    spec = spec_of(algo="ippo", backend="sc2")
    assert (spec.envs, spec.learner.batch_episodes) == (4, 64)


def test_the_gru_keeps_its_own_budget_where_the_set_agent_is_the_default():
    default, gru = spec_of(map="corridor").learner, spec_of(map="corridor", agent="gru").learner
    assert (default.agent, default.steps, gru.agent, gru.steps) == ("set", 950_000, "gru", 2_000_000)
    assert spec_of(map="corridor", agent="SET").learner == default
    assert spec_of(map="corridor", preset="paper").learner.agent == "gru"


def test_a_method_that_brings_its_agent_gets_no_budget_of_the_set_agents(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    assert spec_of(map="corridor", algo="lstm_agent:LstmQmix").learner.steps == 2_000_000


@pytest.mark.parametrize("study", ["table1", "ablation", "beta"])
def test_the_papers_studies_keep_the_papers_agent(study):
    assert {run.spec.learner.agent for run in plan_runs(read_study(study))} == {"gru"}
