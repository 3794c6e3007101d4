import json
from pathlib import Path

import gymnasium
import imageio.v3 as imageio
import numpy as np
import pytest

from emix_cli.base.errors import EmixError
from emix_cli.envs.zoo.adapter import ZooTeam
from emix_cli.envs.zoo.pictures import AGENT, WANTED
from tests.support import QUICK

FORAGING, WAREHOUSE = "lbforaging:Foraging-8x8-2p-2f-coop-v3", "rware:rware-tiny-2ag-v2"


class Duel(gymnasium.Env):
    action_space = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(2)] * 2)
    observation_space = gymnasium.spaces.Tuple([gymnasium.spaces.Box(0, 1)] * 2)

    def __init__(self, reward, seen=2):
        self.reward, self.seen = reward, seen

    def reset(self, seed=None, options=None):
        return np.ones((self.seen, 1)), {}

    def step(self, actions):
        return np.ones((2, 1)), self.reward, [True, True], False, {"battle_won": actions == (1, 1)}


@pytest.mark.parametrize("name", ["lbforaging:Foraging-5x5-2p-1f-v3", WAREHOUSE])
def test_episodes_are_those_of_a_plain_loop(name):
    team, random, earned = ZooTeam(name, {}, None, None, False), np.random.default_rng(0), 0
    for seed in range(3):
        plain = gymnasium.make(name, disable_env_checker=True)
        moment, (observations, _), done = team.reset(seed), plain.reset(seed=seed), False
        while not done:
            np.testing.assert_array_equal(moment.obs, observations)
            actions = random.integers(team.sizes.n_actions, size=2).tolist()
            moment, (observations, rewards, done, _, _) = team.step(actions), plain.step(actions)
            assert (moment.reward, moment.terminated, moment.truncated) == (sum(rewards), done, False)
            earned += moment.reward
    assert earned or name == WAREHOUSE


@pytest.mark.parametrize(
    ("reward", "team_reward", "expected"), [([1, 2], None, 3), ([1, 2], "mean", 1.5), (2, None, 2)]
)
def test_rewards_and_wins(reward, team_reward, expected):
    team = ZooTeam(f"{__name__}:Duel", {"reward": reward}, team_reward, None, False)
    for actions in [1, 1], [0, 1]:
        team.reset(0)
        moment = team.step(actions)
        assert (moment.reward, moment.terminated, moment.won, moment.is_judged) == (expected, True, all(actions), True)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("rware:rware-tiny-2ag-v9", {}, "did you mean 'rware-tiny-2ag-v2'"),
        ("gymnasium:CartPole-v1", {}, "is not multi-agent"),
        ("nowhere:Task-v0", {}, "can't import nowhere"),
        (FORAGING, {"colour": 1}, "unexpected keyword argument 'colour'"),
        (f"{__name__}:Duel", {"reward": 0, "seen": 3}, "gave 3 observations for its 2 agents"),
    ],
)
def test_refusals(name, arguments, cause):
    with pytest.raises(EmixError, match=cause):
        ZooTeam(name, arguments, None, None, False).reset(0)


@pytest.mark.parametrize("name", [FORAGING, WAREHOUSE])
def test_it_trains_evaluates_and_replays_without_a_display(emix, monkeypatch, name):
    monkeypatch.delenv("DISPLAY", raising=False)
    assert emix("train", "--env", name, *QUICK, "--set", "episode_limit=20").status == 0
    result = json.loads(emix("evaluate", "ckpt.pt", "--env", name, "--episodes", 2, "--json").out)
    assert (result["backend"], result["mean_length"], result["win_rate"]) == ("gymnasium", 20, None)
    assert name.partition(":")[0] in result["backend_version"] and emix("replay", "ckpt.pt", "--env", name).status == 0
    frame = imageio.imread("video.gif", index=0, mode="RGB").astype(int)
    assert all((np.abs(frame - colour).max(2) < 25).sum() > 500 for colour in (AGENT, WANTED))


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("version", ["v0", "v2"])
def test_highway_envs_intersection_plays_as_in_a_plain_loop(monkeypatch, version):
    """The first gives one reward and one flag, and the second a tuple of each."""
    pytest.importorskip("highway_env")
    name, config = f"highway_env:intersection-multi-agent-{version}", {"duration": 2, "initial_vehicle_count": 1}
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    team = ZooTeam(name, {"config": config}, None, None, filmed=True)
    plain = gymnasium.make(name, config=config, disable_env_checker=True)
    team.reset(3)
    plain.reset(seed=3)
    for actions in (2, 0), (1, 2):
        moment, (observations, rewards, _, truncated, _) = team.step(actions), plain.step(actions)
        np.testing.assert_array_equal(moment.obs, np.reshape(observations, (2, -1)))
        assert (moment.reward, moment.truncated) == (np.sum(rewards), truncated)
    assert moment.truncated and team.scenes()[0].pixels.std() > 0


@pytest.mark.usefixtures("jobs_in_this_process")
def test_it_sweeps_and_reports(emix):
    assert emix("sweep", "--env", FORAGING, "--algo", "vdn", *QUICK, "--episodes", 2, "--out", "s").status == 0
    assert "Return: Gymnasium" in emix("report", "s").out and list(Path("s").rglob("summary.json"))
