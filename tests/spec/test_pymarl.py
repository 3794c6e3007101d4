import re
from pathlib import Path

import pytest
import yaml

import emix_cli
from emix_cli.base.errors import UsageError
from emix_cli.base.status import notes_to
from emix_cli.spec import pymarl_keys
from emix_cli.spec.layers import parse_assignments, resolve_spec
from emix_cli.spec.run_spec import all_keys
from emix_cli.sweep.grid import plan_runs
from emix_cli.sweep.studies import parse_axes
from tests.support import DATA, RandomActor, spec_of


def read(config=None, *assignments, **flags):
    if isinstance(config, dict):
        Path("c.yaml").write_text(yaml.safe_dump(config))
    with notes_to((notes := []).append):
        spec = resolve_spec(
            Path("c.yaml") if isinstance(config, dict) else config, parse_assignments(assignments), flags
        )
    return spec.flat(), " ".join(notes)


def has(settings, **expected):
    return {key: settings.get(key) for key in expected} == expected


def test_a_config_as_its_users_write_it():
    settings, said = read(DATA / "pymarl_style.yaml")
    assert has(
        settings, algo="emix", preset="paper", map="3m", steps=2_050_000, beta=0.01, envs=1, epsilon_steps=50_000
    )
    assert "t_max → steps=2050000" in said and "temp → beta=0.01" in said and "env_args" not in settings
    assert has(
        read(DATA / "pymarl_style.yaml", "gamma=0.9", algo="vdn", map="8m")[0], algo="vdn", map="8m", discount=0.9
    )


def test_a_parallel_round_is_one_update_and_targets_count_episodes():
    config = {"name": "my run", "learner": "nq_learner", "mixer": "qmix", "batch_size_run": 8, "critic_lr": 1}
    settings, said = read(config | {"target_update_interval": 200, "optimizer": "adam", "label": "x"}, map="3m")
    assert has(settings, algo="qmix", envs=8, updates_per_episode=0.125, target_every=25, optimiser="adam")
    assert re.search("change nothing here: .*critic_lr.*label", said)


def test_epymarls_ppo_on_gymnasium():
    config = {"learner": "ppo_learner", "critic_type": "cv_critic", "lr": 3e-4, "hidden_dim": 128, "q_nstep": 5}
    config |= {"batch_size": 10, "buffer_size": 10, "batch_size_run": 10, "target_update_interval_or_tau": 0.01}
    config |= {
        "use_rnn": False,
        "mask_before_softmax": True,
        "standardise_returns": False,
        "reward_scalarisation": "sum",
    }
    settings, _ = read(config | {"env": "gymma", "env_args": {"key": "rware:rware-tiny-2ag-v2", "time_limit": 500}})
    assert has(settings, algo="mappo", env="rware:rware-tiny-2ag-v2", episode_limit=500, team_reward="sum", envs=10)
    assert has(settings, critic_rate=3e-4, critic_width=128, return_steps=5, agent="mlp", death_masks=False)


def test_all_that_cannot_be_honoured_is_named_at_once():
    config = {"learner": "qtran_learner", "opt_loss": 1, "double_q": False, "gama": 1, "lr": 0.1, "env": "sc2"}
    with pytest.raises(UsageError) as refusal:
        read(config | {"env_args": {"map_name": "3m", "difficulty": "9", "heuristic_ai": True}}, "use_per=true")
    named = (
        "qtran_learner",
        "opt_loss",
        "double_q=False",
        "did you mean 'gamma'",
        "difficulty=9",
        "heuristic_ai",
        "use_per",
    )
    assert all(name in str(refusal.value) for name in named) and "lr" not in str(refusal.value)


def test_single_keys_change_nothing_else():
    settings, _ = read(None, "lr=0.002", "t_max=60k", "env_args.map_name=8m")
    assert settings == spec_of(map="8m", learning_rate=0.002, steps=60_000).flat()
    with pytest.raises(UsageError, match="qmix doesn't use beta"):
        read(None, "temp=1", map="3m", algo="qmix")
    with pytest.raises(UsageError, match="lr, since learning_rate is also given"):
        read(None, "lr=0.1", "learning_rate=0.2", map="3m")


def test_a_sweep_takes_them_too():
    with notes_to(lambda _: None):
        runs = plan_runs({"map": ["3m"], "algo": ["emix", "qmix"]}, parse_axes(["temp=0.1,0.2", "t_max=60k"]))
    assert [str(run.place.parent.name) for run in runs] == [
        "emix-steps=60000-beta=0.1",
        "emix-steps=60000-beta=0.2",
        "qmix-steps=60000",
    ]


def test_a_methods_own_setting_keeps_its_name():
    Path("mine.py").write_text(
        "from emix_cli import Qmix\nclass M(Qmix):\n class Settings(Qmix.Settings):\n  gamma: int = 1"
    )
    assert has(read(None, "gamma=3", "lr=0.5", map="3m", algo="mine:M")[0], gamma=3, discount=0.99, learning_rate=0.5)


def test_the_table_names_only_settings_that_exist_and_the_page_has_each_renaming():
    page = (Path(__file__).parents[2] / "docs" / "existing-code.md").read_text()
    for theirs, ours in pymarl_keys.RENAMED.items():
        assert ours in all_keys() and re.search(rf"`{theirs}`.*\| `{ours}`", page), theirs


def test_the_simulator_can_leave_the_last_actions_out_of_the_state():
    states = []
    for keeps in True, False:
        env = spec_of(env_args={"state_last_action": keeps}).task.open(1)
        states.append(env.step(RandomActor().act(env.reset([0]), None)).state[0])
    assert (states[0][:-27] == states[1][:-27]).all() and (states[0][-27:].sum(), states[1][-27:].sum()) == (3, 0)


PPO = {"name": "x", "learner": "ppo_learner", "critic_type": "cv_critic", "target_update_interval_or_tau": 0.01}
QMIX = {"name": "qmix", "learner": "q_learner", "mixer": "qmix", "target_update_interval_or_tau": 200}
GYMMA = {"env": "gymma", "env_args": {"key": None, "time_limit": 100}, "t_max": 200}
RWARE = "rware:rware-tiny-2ag-v2"


def test_several_files_are_read_in_pymarls_order():
    defaults = {"runner": "episode", "env": "sc2", "t_max": 100, "test_nepisode": 3, "gamma": 0.5}
    files = {"alg": PPO | {"t_max": 300}, "env": GYMMA | {"test_nepisode": 7}, "default": defaults}
    for name, values in files.items():
        Path(name).write_text(yaml.safe_dump(values))
    settings, _ = read(list(map(Path, files)), "env_args.time_limit=25", env=RWARE)
    assert has(settings, algo="mappo", steps=300, test_episodes=7, discount=0.5, episode_limit=25, env_args=None)


def test_epymarls_outside_tasks_end_at_their_limit_and_gymma_has_no_state():
    settings, _ = read(GYMMA, "env_args.key=pz-mpe-simple-spread-v4")
    assert has(settings, env="mpe2.simple_spread_v4:parallel_env", team_reward="sum", ignore_state=True)
    assert settings["time_limit"] == read(QMIX, env=RWARE)[0]["time_limit"] == "terminal"
    assert read(GYMMA, "time_limit=bootstrap", env=RWARE)[0]["time_limit"] == "bootstrap"
    assert read(QMIX, map="3m")[0]["time_limit"] == "auto"
    settings, _ = read({"env": "smaclite", "env_args": {"map_name": None, "time_limit": 150}}, map="MMM")
    assert has(settings, env="smaclite:smaclite/MMM-v0", episode_limit=150, time_limit="terminal", ignore_state=None)
    assert read({"env": "sc2v2", "env_args": {"map_name": "sc2_gen_zerg"}})[0]["map"] == "zerg_5_vs_5"


@pytest.mark.parametrize(
    ("config", "algo", "sampled"),
    [
        (PPO | {"action_selector": "soft_policies", "test_greedy": True}, "mappo", True),
        (PPO | {"action_selector": "soft_policies"}, "qmix", False),
        ({"learner": "coma_learner", "action_selector": "multinomial", "test_greedy": True}, "coma", False),
        ({"learner": "coma_learner", "action_selector": "multinomial", "test_greedy": False}, "coma", True),
        ({"learner": "q_learner", "action_selector": "epsilon_greedy", "test_greedy": False}, "iql", False),
    ],
)
def test_who_samples_in_evaluations(config, algo, sampled):
    config = {key: value for key, value in config.items() if "tau" not in key}
    assert read(config, map="3m", algo=algo)[0]["sampled_evaluation"] == sampled


def test_epymarls_a2c_with_separate_critics():
    changes = {"learner": "actor_critic_learner", "critic_type": "ac_critic_ns", "target_update_interval_or_tau": 200}
    settings, _ = read(PPO | changes, map="3m")
    assert has(settings, algo="ippo", epochs=1, share_critic=False, critic_target_every=200)


def test_a_qmix_that_names_no_hypernet_layers_has_one():
    config = {"learner": "q_learner", "mixer": "qmix", "mixing_embed_dim": 32}
    assert [read(config | more, map="3m")[0]["hypernet_layers"] for more in ({}, {"hypernet_layers": 2})] == [1, 2]


@pytest.mark.parametrize(
    "assignment",
    [
        *("save_replay=True", "render=True", "env_args.debug=True", "obs_individual_obs=True"),
        *("action_selector=epsilon_greedy", "agent_output_type=q"),
    ],
)
def test_a_key_that_would_change_something_is_refused(assignment):
    with pytest.raises(UsageError, match=assignment):
        read(None, assignment, map="3m", algo="mappo")


@pytest.mark.parametrize("assignment", ["save_model=true", "local_results_path=there", "log_interval=5"])
def test_what_emix_does_in_its_own_way_is_said(assignment):
    said = read(None, assignment, map="3m")[1]
    assert f"{assignment.partition('=')[0]} → " in said and "change nothing" not in said


def test_their_name_for_an_agent_is_never_the_set_agent():
    with pytest.warns(UserWarning, match="agent=gru"):
        assert emix_cli.make_spec(map="corridor", agent="rnn").learner.agent == "gru"


@pytest.mark.parametrize("learner", ["ppo_learner", "actor_critic_learner"])
@pytest.mark.parametrize("critic", ["cv_critic", "ac_critic_ns"])
def test_epymarls_policy_gradients_bootstrap_at_the_limit(learner, critic):
    config = PPO | {"learner": learner, "critic_type": critic}
    assert read(config | GYMMA, env=RWARE)[0]["time_limit"] == read(config, map="3m")[0]["time_limit"] == "bootstrap"
    assert read(config, "env=gymma", f"env_args.key={RWARE}")[0]["time_limit"] == "bootstrap"
    assert read(config, "time_limit=terminal", map="3m")[0]["time_limit"] == "terminal"


WHOLE_PPO = PPO | {"lr": 3e-4, "hidden_dim": 128, "batch_size": 10, "buffer_size": 10, "batch_size_run": 10}
PYMARLS_QMIX = {"name": "qmix", "learner": "q_learner", "mixer": "qmix", "batch_size_run": 1}
PYMARLS_QMIX |= {"target_update_interval": 200, "mixing_embed_dim": 32}


@pytest.mark.parametrize(
    ("config", "changes"),
    [
        (WHOLE_PPO, {"lr": 0.01, "hidden_dim": 32}),
        (WHOLE_PPO, {"batch_size": 32, "buffer_size": 32, "batch_size_run": 16}),
        (WHOLE_PPO, {"critic_type": "ac_critic"}),
        (WHOLE_PPO, {"name": "ippo"}),
        (WHOLE_PPO, {"learner": "actor_critic_learner"}),
        (WHOLE_PPO | {"learner": "actor_critic_learner"}, {"learner": "ppo_learner"}),
        (WHOLE_PPO | {"critic_type": "cv_critic_ns", "mac": "non_shared_mac"}, {"critic_type": "cv_critic"}),
        (WHOLE_PPO | {"mac": "non_shared_mac", "agent": "rnn_ns"}, {"mac": "basic_mac", "agent": "rnn"}),
        (WHOLE_PPO | {"target_update_interval_or_tau": 200}, {"target_update_interval_or_tau": 0.05}),
        (WHOLE_PPO | {"standardise_returns": True}, {"standardise_returns": False}),
        (WHOLE_PPO | {"obs_individual_obs": True, "use_cuda": False}, {"obs_individual_obs": False, "use_cuda": True}),
        (PYMARLS_QMIX, {"batch_size_run": 8}),
        (PYMARLS_QMIX, {"mixer": "vdn"}),
        (PYMARLS_QMIX, {"mixer": None}),
        (PYMARLS_QMIX | {"mixer": "vdn"}, {"mixer": "qmix"}),
        (PYMARLS_QMIX | {"mixer": "qatten", "double_q": False}, {"mixer": "qmix", "double_q": True}),
        (PYMARLS_QMIX | {"hypernet_layers": 2}, {"learner": "q_learner", "mixer": "qmix", "mixing_embed_dim": 8}),
        (QMIX, {"learner": "ppo_learner", "critic_type": "cv_critic"}),
    ],
)
def test_an_override_is_as_if_the_file_were_edited(config, changes):
    overridden, edited = read(config, **changes, map="3m")[0], read(config | changes, map="3m")[0]
    assert overridden | {"origin": None} == edited | {"origin": None}


@pytest.mark.parametrize(
    ("config", "changes", "expected"),
    [
        (WHOLE_PPO, {"learning_rate": 0.01, "hidden_size": 32}, {"critic_rate": 0.01, "critic_width": 32}),
        (WHOLE_PPO | {"critic_rate": 0.5}, {"lr": 0.01}, {"critic_rate": 0.5, "learning_rate": 0.01}),
        (WHOLE_PPO, {"batch_episodes": 20}, {"batch_episodes": 20}),
        (QMIX | {"target_update_interval_or_tau": 0.01}, {"target_every": 7}, {"target_every": 7}),
        (PYMARLS_QMIX, {"envs": 8}, {"envs": 8, "updates_per_episode": 1, "target_every": 200}),
        (PYMARLS_QMIX, {"algo": "mappo", "action_selector": "soft_policies"}, {"sampled_evaluation": True}),
        (PYMARLS_QMIX | {"name": "emix"}, {"mixer": "vdn"}, {"algo": "vdn"}),
        (PYMARLS_QMIX | {"mixer": "qatten"}, {"algo": "vdn"}, {"algo": "vdn"}),
        ({"algo": "vdn"}, {"mixer": "qmix", "mixing_embed_dim": 8}, {"algo": "qmix", "mixer_embedding": 8}),
        ({"share_parameters": False}, {"mac": "basic_mac"}, {"share_parameters": True}),
        (
            {"algo": "mappo", "critic_target_every": 5},
            {"target_update_interval_or_tau": 0.1},
            {"critic_target_every": None},
        ),
        (WHOLE_PPO, {"standardise_returns": True}, {"normalise_values": True, "advantage_units": "critic"}),
    ],
)
def test_a_later_layer_wins_in_either_ones_keys(config, changes, expected):
    assert has(read(config, **changes, map="3m")[0], **expected)


def test_a_buffer_that_an_override_leaves_unlike_the_batch_is_refused():
    with pytest.raises(UsageError, match="buffer_size=10"):
        read(WHOLE_PPO, "batch_size=20", map="3m")


def test_a_sweep_over_epymarls_rate_moves_the_critics_too():
    study = {key: [value] for key, value in (PPO | {"lr": 3e-4}).items()} | {"map": ["3m"], "algo": ["mappo"]}
    with notes_to(lambda _: None):
        runs = plan_runs(study, parse_axes(["lr=0.1,0.2"]))
    assert [run.spec.learner.critic_rate for run in runs] == [0.1, 0.2]


def test_a_mixer_is_never_passed_over_for_an_algo_beside_it():
    with pytest.raises(UsageError, match=r"mixer=vdn \(that is vdn, but algo is emix"):
        read(None, "mixer=vdn", "algo=emix", map="3m")
