"""emix_cli.smac. The stored vectors are what smac's own code computed from the units of these very episodes."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import emix_cli
from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.scenario.scenario import map_names
from emix_cli.smac import StarCraft2Env, StarCraft2EnvV2, StarCraftCapabilityEnvWrapper, get_map_params
from tests.support import DATA, TINY, spec_of, train

VECTORS = np.load(DATA / "smac_arguments.npz")
PROTOSS = {
    "map_name": "10gen_protoss",
    "use_unit_ranges": True,
    "obs_own_pos": True,
    "num_fov_actions": 12,
    "capability_config": {
        "n_units": 5,
        "n_enemies": 5,
        "team_gen": {
            "dist_type": "weighted_teams",
            "unit_types": ["stalker", "zealot", "colossus"],
            "weights": [0.45, 0.45, 0.1],
            "observe": True,
        },
        "start_positions": {"dist_type": "surrounded_and_reflect", "p": 0.5, "map_x": 32, "map_y": 32},
    },
}


def play(env, seed=0, choose=None):
    random, (_, state), ended = np.random.default_rng(seed), env.reset(), False
    states = [state]
    while not ended:
        avail = np.array(env.get_avail_actions())
        _, ended, info = env.step(choose(avail) if choose else (random.random(avail.shape) + avail).argmax(1))
        states.append(env.get_state())
    return np.array(states), info


@pytest.mark.parametrize("name", sorted({key.partition("/")[0] for key in VECTORS}))
def test_rewards_and_optional_features_are_smacs(name):
    env = StarCraft2Env(name, **json.loads(str(VECTORS[f"{name}/arguments"])))
    env.reset()
    for step, actions in enumerate(VECTORS[f"{name}/actions"]):
        reward, ended, info = env.step(actions)
        assert reward == pytest.approx(VECTORS[f"{name}/reward"][step], abs=1e-6)
        assert list(info.values()) == VECTORS[f"{name}/info"][step].tolist()
        if step % 6 == 0:
            np.testing.assert_allclose(env.get_obs(), VECTORS[f"{name}/obs"][step // 6], atol=1e-5)
            np.testing.assert_allclose(env.get_state(), VECTORS[f"{name}/state"][step // 6], atol=1e-5)
    assert ended and (env.get_obs_size(), env.get_state_size()) == (len(env.get_obs_agent(0)), len(env.get_state()))


def test_a_sparse_win_pays_one():
    seed = json.loads(str(VECTORS["so_many_baneling/arguments"]))["seed"]
    env = StarCraft2Env("so_many_baneling", seed=seed, reward_sparse=True, reward_scale=False)
    env.reset()
    *before, last = [env.step(actions)[0] for actions in VECTORS["so_many_baneling/actions"]]
    assert (set(before), last, env.battles_won) == ({0}, 1, 1)


@pytest.mark.parametrize("name", map_names())
def test_sizes_and_units_are_smacs(name):
    golden, env = np.load(DATA / "smac_golden" / f"{name}.npz"), StarCraft2Env(map_name=name)
    info = env.get_env_info()
    assert all(
        info[key] == golden[key] for key in ("n_agents", "n_actions", "obs_shape", "state_shape", "episode_limit")
    )
    env.reset()
    assert [unit.health_max for unit in env.agents.values()] == golden["ally_health_max"].tolist()
    assert len(env.get_unit_types()) == env.n_agents + get_map_params(name)["n_enemies"]


@pytest.mark.parametrize(
    ("make", "task"),
    [
        (lambda: StarCraft2Env("MMM", opponent="kite"), {"map": "MMM", "opponent": "kite"}),
        (lambda: StarCraftCapabilityEnvWrapper(**PROTOSS), {"map": "protoss_5_vs_5"}),
    ],
)
def test_the_fast_step_plays_what_a_batch_plays(make, task):
    states, _ = play(env := make())
    [record], batch = env._match.records, emix_cli.make_env(spec_of(**task))
    expected = [batch.reset([record.seed]).state[0].copy()]
    expected += [batch.step(np.array([actions])).state[0].copy() for actions in record.actions]
    np.testing.assert_array_equal(states, expected)


@pytest.mark.parametrize(
    "make", [lambda: StarCraftCapabilityEnvWrapper(**PROTOSS, seed=3), lambda: StarCraft2Env("zerg_5_vs_5", seed=3)]
)
def test_workers_that_share_a_seed_each_draw_their_own_teams_and_places(make):
    workers = [make() for _ in range(8)]
    episodes = {play(env, choose=lambda avail: avail.argmax(1))[0].tobytes() for env in workers for _ in range(4)}
    assert len(episodes) == 32 and workers[0].seed() == 3


def test_a_seed_repeats_and_workers_that_share_one_drift_apart():
    first, second, third = envs = [StarCraftCapabilityEnvWrapper(**PROTOSS) for _ in range(3)]
    assert [env.seed(3) for env in envs] == [3, 3, 3]
    np.testing.assert_array_equal(play(first)[0], play(second)[0])
    play(third, seed=1)
    assert np.array_equal(first.reset()[1], second.reset()[1]) and not np.array_equal(
        first.get_state(), third.reset()[1]
    )
    unseeded = StarCraftCapabilityEnvWrapper(**PROTOSS)
    assert not np.array_equal(pickle.loads(pickle.dumps(unseeded)).reset()[1], unseeded.reset()[1])


@pytest.mark.parametrize("continuing", [False, True])
def test_the_time_limit_and_the_statistics(continuing):
    env = StarCraft2Env("2s_vs_1sc", continuing_episode=continuing)
    states, info = play(env, choose=lambda avail: torch.ones(2, dtype=torch.long))
    assert len(states) == 301 and info == {"battle_won": False, "dead_allies": 0, "dead_enemies": 0} | (
        {"episode_limit": True} if continuing else {}
    )
    assert env.get_stats() == {
        "battles_won": 0,
        "battles_game": 1,
        "battles_draw": 1,
        "win_rate": 0,
        "timeouts": 1,
        "restarts": 0,
    }


def test_what_it_returns_is_the_callers_own_and_a_refused_step_changes_nothing():
    env = StarCraft2Env("3m", seed=0)
    obs, state = env.reset()
    kept, env.get_avail_actions()[0][8] = np.array(obs), 1
    with pytest.raises(AssertionError, match="Agent 0 cannot perform action 8"):
        env.step([8, 1, 1])
    with pytest.raises(UsageError, match="each of the 3 agents"):
        env.step([1, 1])
    np.testing.assert_array_equal(env.get_state(), state)
    env.step([4, 4, 4])
    assert np.array_equal(obs, kept) and not np.array_equal(env.get_state(), state)
    assert env.agents[0].pos.x > env.previous_ally_units[0].pos.x and env.last_action[:, 4].all()


@pytest.mark.parametrize(
    ("kind", "arguments", "error", "words"),
    [
        (StarCraft2Env, {"map_name": "2s3y"}, KeyError, "^unknown map '2s3y'; did you mean '2s3z'"),
        (StarCraft2Env, {"reward_spars": True}, TypeError, "did you mean 'reward_sparse'"),
        (StarCraft2Env, {"prob_obs_enemy": 0.5}, TypeError, "prob_obs_enemy"),
        *(
            (StarCraft2Env, {key: value}, ValueError, key)
            for key, value in [
                ("step_mul", 4),
                ("difficulty", "A"),
                ("move_amount", 1),
                ("obs_terrain_height", True),
                ("heuristic_ai", True),
                ("game_version", "4.6.2"),
                ("seed", -1),
                ("opponent", "self"),
            ]
        ),
        *((StarCraft2EnvV2, PROTOSS | {key: True}, ValueError, key) for key in ("conic_fov", "fully_observable")),
        (
            StarCraft2EnvV2,
            PROTOSS | {"capability_config": PROTOSS["capability_config"] | {"attack": {}}},
            ValueError,
            "attack",
        ),
        (StarCraft2EnvV2, {"map_name": "3m", "use_unit_ranges": True}, ValueError, "use_unit_ranges"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(kind, arguments, error, words):
    with pytest.raises(error, match=words):
        kind(**arguments)


def test_a_subclass_cannot_lose_its_own_reward_unnoticed():
    with pytest.raises(UsageError, match="Shaped's own reward_battle"):
        type("Shaped", (StarCraft2Env,), {"reward_battle": lambda self: 1})("3m")


def test_a_rule_that_is_replaced_in_any_other_way_is_refused(monkeypatch):
    env, mixin = StarCraft2Env("3m"), type("Mixin", (), {"can_move": lambda *_: True})
    with pytest.raises(UsageError, match="Mixed's own can_move"):
        type("Mixed", (mixin, StarCraft2Env), {})("3m")
    with pytest.raises(UsageError, match="a replaced unit_sight_range"):
        env.unit_sight_range = lambda agent: 30
    monkeypatch.setattr(StarCraft2Env, "unit_shoot_range", lambda *_: 9)
    with pytest.raises(UsageError, match="own unit_shoot_range"):
        env.reset()


def test_the_registrys_limit_is_honoured_and_its_other_changes_are_refused(monkeypatch):
    monkeypatch.setitem(get_map_params("3m"), "limit", 5)
    assert len(play(StarCraft2Env("3m"))[0]) == 6
    monkeypatch.setitem(get_map_params("3m"), "unit_type_bits", 2)
    with pytest.raises(UsageError, match="the registry's unit_type_bits"):
        StarCraft2Env("3m")


@pytest.mark.parametrize("form", [np.array, list, lambda column: [*np.array(column)]])
def test_actions_may_be_a_column_and_a_wrappers_subclass_may_use_its_env(form):
    class FiveValues(StarCraftCapabilityEnvWrapper):
        def step(self, actions):
            return self.get_obs(), *self.env.step(actions), super().get_state()

    def last_state(actions):
        (env := FiveValues(**PROTOSS | {"seed": 3})).reset()
        return env.step(actions)[-1]

    column = [[1]] * 5 if form is not list else [1] * 5
    np.testing.assert_array_equal(last_state(form(column)), last_state([1] * 5))


@pytest.mark.parametrize(("name", "value"), [("episode_limit", 5), ("reward_win", 0), ("obs_last_action", True)])
def test_a_later_change_that_the_simulator_would_miss_is_refused(name, value):
    env = StarCraft2Env("3m")
    setattr(env, name, before := getattr(env, name))
    with pytest.raises(UsageError, match=f"a change to {name}"):
        setattr(env, name, value)
    assert getattr(env, name) == before


def test_smacv2s_names_and_capabilities():
    env = StarCraftCapabilityEnvWrapper(**PROTOSS, obs_last_action=True, obs_timestep_number=True)
    obs, state = env.reset()
    seen = dict(zip(env.get_obs_feature_names(), obs[0], strict=True))
    assert seen["own_pos_x"] == pytest.approx(env.env.agents[0].pos.x / 32) and seen["timestep"] == 0
    assert dict(zip(env.get_state_feature_names(), state, strict=True))["enemy_health_4"] == 1
    assert env.get_capabilities_agent(0).tolist() == [seen[f"own_unit_type_bit_{bit}"] for bit in range(3)]


def test_a_replay_is_the_viewers_page_of_the_episodes_since_closing():
    env = StarCraft2Env("2s3z", replay_dir="deep/er", replay_prefix="../x", obs_last_action=True)
    play(env), env.close()
    lengths = [len(play(env, seed)[0]) - 1 for seed in (1, 2)]
    first, second = env.save_replay(), env.save_replay()
    assert first != second and first.parent == Path("deep/er")
    data = json.loads(re.search(r'(\{"remarks".*?)</script>', first.read_text("utf-8"))[1])
    assert [take["length"] for [take] in data["episodes"]] == lengths and "simulator" in data["remarks"][0]
    assert env.render("rgb_array").std() > 0


def test_emix_trains_with_those_arguments_too():
    run = train(
        spec_of(**TINY, map="2s3z", env_args={"obs_last_action": True, "reward_sparse": True, "reward_scale": False}),
        "run",
    )
    assert {outcome.total_reward for outcome in emix_cli.evaluate(run.path, 4, trace=True).episodes} <= {-1, 0, 1}
    assert emix_cli.load_policy(run.path).agent.shapes.obs_size == 80 + 4 * 11


SCRIPT = """
import multiprocessing, sys
from smac.env import MultiAgentEnv, StarCraft2Env
from smac.env.starcraft2.maps import get_map_params

def size():
    from smacv2.env.starcraft2.wrapper import StarCraftCapabilityEnvWrapper
    return len(StarCraftCapabilityEnvWrapper(map_name="3m").reset()[1])

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(sys.argv[1:], pool.apply(size), get_map_params("3m")["limit"], "torch" in sys.modules, sys.customised)
    sys.exit(7)
"""


def test_an_unedited_script_and_its_subprocesses_get_the_simulator(monkeypatch, refused):
    Path("main.py").write_text(SCRIPT)
    Path("smac.py").write_text("raise SystemExit('the real smac')")
    Path("site").mkdir(), Path("site/sitecustomize.py").write_text("import sys; sys.customised = True")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))
    words = ["--config=qmix", "--help", "--", "with", "a b"]
    result = subprocess.run(
        [sys.executable, "-m", "emix_cli", "run", "main.py", *words], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (7, f"{words} 48 60 False True\n"), result.stderr
    assert result.stderr.count("not StarCraft II results") == 1
    assert "no script at gone.py" in refused("run", "gone.py")


def test_a_replay_that_cannot_be_written_leaves_no_empty_page(monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    play(env := StarCraft2Env("3m", seed=0))
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(emix_cli.EmixError, match="No space left"):
        env.save_replay()
    assert not list(Path("replays").iterdir())
