import json

import imageio.v3 as imageio
import numpy as np
import pytest

from emix_cli.envs.predator_prey.env import PredatorPreyEnv
from emix_cli.envs.predator_prey.hunt import Hunt
from emix_cli.envs.predator_prey.rules import CATCH, EAST, EMPTY, NORTH, RIM, STAY, WEST
from emix_cli.training.hardware import use_threads
from tests.support import QUICK, RandomActor, collect, play_round, spec_of


def staged(predators, prey, actions, seed=0, penalty=-1.5):
    """One step from the given cells."""
    env = PredatorPreyEnv(Hunt(predators=len(predators), prey=len(prey), penalty=penalty), 1)
    env.reset([seed])
    env.grids[0, RIM:-RIM, RIM:-RIM] = EMPTY
    for index, (x, y) in enumerate(predators + prey):
        env.bodies[0, index] = x + RIM, y + RIM, True
        env.grids[0, x + RIM, y + RIM] = index
    env.timestep.avail[:] = True
    return env.step(np.array([actions])), env.scenes(0)[0]


@pytest.mark.parametrize(
    ("actions", "reward", "present"),
    [
        ([CATCH, CATCH, STAY, STAY], 10, [0, 0, 1, 1, 0, 1]),
        ([CATCH, CATCH, CATCH, STAY], 10, [0, 0, 0, 1, 0, 1]),
        ([CATCH, STAY, STAY, STAY], -1.5, [1] * 6),
        ([CATCH, STAY, STAY, CATCH], -1.5, [1] * 6),
        ([STAY] * 4, 0, [1] * 6),
    ],
)
def test_catching_takes_two_who_stand_beside_the_prey(actions, reward, present):
    now, scene = staged([(4, 5), (6, 5), (5, 4), (6, 6)], [(5, 5), (0, 0)], actions)
    assert (now.reward[0], scene.present.tolist(), now.over[0]) == (reward, present, False)
    gone = ~now.alive[0]
    assert not now.obs[0, gone].any() and now.avail[0, gone].tolist() == [[1, 0, 0, 0, 0, 0]] * gone.sum()


def test_the_episode_ends_when_a_side_has_left():
    assert staged([(4, 5), (6, 5)], [(5, 5), (0, 0)], [CATCH, CATCH])[0].terminated[0]


def test_a_contested_cell_goes_to_either_predator():
    ends = {str(staged([(4, 5), (6, 5)], [(0, 0)], [EAST, WEST], seed)[1].cells[:2].tolist()) for seed in range(20)}
    assert ends == {"[[5, 5], [6, 5]]", "[[4, 5], [5, 5]]"}


def test_prey_move_to_any_free_neighbouring_cell_and_stay_only_when_boxed_in():
    ends = {tuple(staged([(1, 5), (9, 9)], [(0, 5)], [STAY, STAY], seed)[1].cells[2]) for seed in range(20)}
    assert ends == {(0, 4), (0, 6)}
    assert tuple(staged([(1, 0), (0, 1)], [(0, 0)], [STAY, STAY])[1].cells[2]) == (0, 0)


def test_observations_state_and_masks_equal_a_plain_reading_of_the_cells():
    env = spec_of(map="predator_prey_easy").task.open(3)

    def check(now, envs, actions):
        for place in envs:
            scene, grid = env.scenes(place)[0], np.zeros((2, 14, 14), np.float32)
            for body in np.flatnonzero(scene.present):
                grid[int(body >= 8), *scene.cells[body] + 2] += 1
            assert grid.sum(0).max() == 1
            np.testing.assert_array_equal(now.state[place], grid[:, 2:-2, 2:-2].ravel())
            for agent in np.flatnonzero(scene.present[:8]):
                x, y = scene.cells[agent]
                window = grid[:, x : x + 5, y : y + 5]
                beside = window[1, [1, 3, 2, 2], [2, 2, 1, 3]].any()
                np.testing.assert_array_equal(now.obs[place, agent], window.ravel())
                assert now.avail[place, agent].tolist() == [True, y < 9, y > 0, x < 9, x > 0, beside]

    outcomes = play_round(env, RandomActor(), range(3), check)
    assert [outcome.length for outcome in outcomes] == [200] * 3 and env.timestep.truncated.all()
    assert any(outcome.total_reward > 0 for outcome in outcomes)


def test_results_do_not_depend_on_threads():
    def states():
        return [
            e.state.tobytes()
            for e, _ in collect(spec_of(map="predator_prey").task.open(6), RandomActor(), range(6), False)
        ]

    alone = states()
    use_threads(2)
    assert states() == alone and len(set(alone)) == 6


def test_the_four_variants():
    hunts = [spec_of(map=f"predator_prey{suffix}").task.hunt for suffix in ("_easy", "", "_punish", "_hard")]
    assert [(hunt.prey, hunt.penalty) for hunt in hunts] == [(12, 0), (8, 0), (8, -1), (6, -1.5)]
    assert staged([(0, 0), (9, 9)], [(5, 5)], [NORTH, STAY])[1].cells[0].tolist() == [0, 1]


def test_settings_return_without_a_win_rate_and_a_replay(emix, refused):
    sizes = [
        word for pair in ("grid_size=5", "predators=4", "prey=2", "limit=20") for word in ("--set", f"env_args.{pair}")
    ]
    trained = emix("train", "--map", "predator_prey_hard", *sizes, *QUICK)
    assert "evaluation return" in trained.err and "win rate" not in trained.err
    report = json.loads(emix("evaluate", "ckpt.pt", "--json").out)
    assert (report["win_rate"], report["win_rate_ci"], report["episodes"][0]["won"]) == (None, None, None)
    assert report["mean_length"] <= 20
    assert emix("replay", "ckpt.pt").status == 0 and len(imageio.imread("video.gif", index=None)) > 1
    assert "don't fit on 9 cells" in refused("train", "--map", "predator_prey", "--set", "env_args.grid_size=3")
    assert "did you mean 'penalty'" in refused("train", "--map", "predator_prey", "--set", "env_args.penality=-1")
