import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from emix_cli import parallel_env
from emix_cli.envs.battle.scenario.scenario import map_names


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*map_names(), "terran_5_vs_5", "predator_prey"])
def test_pettingzoos_own_api_and_seed_tests(name):
    parallel_api_test(parallel_env(name), num_cycles=500)
    parallel_seed_test(lambda: parallel_env(name))


def test_observations_lie_in_their_spaces_and_the_dead_leave():
    env = parallel_env("2S3Z")
    observations, _ = env.reset(seed=0)
    assert env.agents == ["stalker_0", "stalker_1", "zealot_2", "zealot_3", "zealot_4"]
    team_sizes = set()
    while env.agents:
        observations, rewards, terminations, _, _ = env.step(dict.fromkeys(env.agents, 1))
        assert all(env.observation_space(agent).contains(seen) for agent, seen in observations.items())
        assert env.state_space.contains(env.state()) and len(set(rewards.values())) == 1
        team_sizes.add(len(env.agents))
    assert all(terminations.values()) and len(team_sizes) > 2


def test_the_tasks_that_are_no_battles():
    env = parallel_env("predator_prey_punish")
    observations, _ = env.reset(seed=0)
    assert env.agents == [f"predator_{seat}" for seat in range(8)]
    assert all(env.observation_space(agent).contains(seen) for agent, seen in observations.items())
    before, (*_, infos) = env.state(), env.step(dict.fromkeys(env.agents, 99))
    assert infos["predator_0"] == {"illegal_action": True} and env.state().sum() == before.sum()
    assert list(parallel_env("particle_world").reset(seed=0)[0]) == [f"adversary_{seat}" for seat in range(3)]


def test_a_masked_action_counts_as_stop_and_is_reported():
    env = parallel_env("3m")
    env.reset(seed=0)
    before = env.state()[2:4]
    *_, infos = env.step({"marine_0": 8, "marine_1": 1, "marine_2": 4})
    assert [info["illegal_action"] for info in infos.values()] == [True, False, False]
    np.testing.assert_array_equal(env.state()[2:4], before)


def test_env_args_and_render_modes():
    env = parallel_env("3m", {"obs_timestep_number": True}, "rgb_array", opponent="focus")
    env.reset(seed=0)
    before, (observations, *_) = env.render(), env.step(dict.fromkeys(env.agents, 4))
    assert observations["marine_0"]["observation"][-1] == pytest.approx(1 / 60)
    assert before.dtype == np.uint8 and before.shape[2] == 3 and not np.array_equal(before, env.render())
    for name in "predator_prey", "particle_world":
        env = parallel_env(name, env_args={"predators": 2}, render_mode="rgb_array")
        assert len(env.reset(seed=0)[0]) == 2 and env.render().std() > 0
    with pytest.raises(ValueError, match="did you mean 'rgb_array'"):
        parallel_env("3m", render_mode="rgb-array")
