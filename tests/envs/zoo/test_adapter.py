import numpy as np
import pytest

from emix_cli.base.errors import EmixError
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.zoo.adapter import ZooTeam
from emix_cli.envs.zoo.particle_world import flee, parallel_env

TOY = "tests.envs.zoo.toy:Toy"


def moments(team_reward="mean", limit=None, **arguments):
    team = ZooTeam(TOY, arguments, team_reward, limit, filmed=False)
    played = [team.reset(1)]
    while not (played[-1].terminated or played[-1].truncated):
        played.append(team.step(played[-1].avail.argmax(1)))
    return played


def test_different_spaces_are_padded_and_joined_into_a_state():
    assert ZooTeam(TOY, {}, "mean", None, False).shapes() == Shapes(3, 4, 4, 12, 1000)
    first = moments()[0]
    assert first.obs[1:].tolist() == [[0, 1, 0, 0], [1, 0, 0, 0]] and first.state.tolist() == first.obs.ravel().tolist()
    assert first.avail.tolist() == [[1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 1, 0]]


def test_the_environments_own_state_is_preferred():
    assert [moment.state.tolist() for moment in moments(has_state=True)] == [[step, 7] for step in range(5)]


@pytest.mark.parametrize("masks", ["observation", "info"])
def test_masks_are_read_and_are_not_features(masks):
    first, second = moments(masks=masks)[:2]
    assert first.obs.tolist() == moments()[0].obs.tolist()
    assert first.avail.tolist() == [[0, 1, 1, 1], [0, 1, 0, 0], [0, 1, 1, 0]] and not second.avail[:, 1].any()


def test_an_agent_that_leaves_sees_zeros_and_is_sent_nothing():
    played = moments()
    assert [moment.alive[2] for moment in played] == [True, True, False, False, False]
    assert not played[2].obs[2].any() and played[2].avail[2].tolist() == [1, 0, 0, 0]


def test_an_agent_may_join_late():
    first, second = moments(late=True)[:2]
    assert first.alive.all() and not first.obs[1].any() and second.obs[1].any()


@pytest.mark.parametrize(("team_reward", "expected"), [("sum", [6, 6, 3, 3]), ("mean", [2, 2, 1.5, 1.5])])
def test_the_team_reward(team_reward, expected):
    assert [moment.reward for moment in moments(team_reward)[1:]] == expected


def test_termination_against_truncation():
    cut, ended, capped = moments()[-1], moments(ending="terminate")[-1], moments(ending=None, limit=6)
    assert (cut.terminated, cut.truncated, cut.alive.tolist()) == (False, True, [True, True, False])
    assert cut.obs[0].any() and (ended.terminated, ended.truncated) == (True, False)
    assert (len(capped), capped[-1].truncated) == (7, True)
    assert moments(ending="terminate", limit=4)[-1].terminated


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"fault": "continuous"}, "narrow has continuous actions"),
        ({"fault": "nan"}, "a reward of nan at step 1"),
        ({"fault": "empty mask", "masks": "info"}, "wide's action mask allows nothing"),
        ({"colour": 1}, "unexpected keyword argument 'colour'"),
    ],
)
def test_what_cannot_be_learned_from_is_named(arguments, cause):
    with pytest.raises(EmixError, match=cause):
        moments(**arguments)


def test_scripted_prey_run_from_predators_but_not_off_the_screen():
    still = np.zeros(2)
    assert flee(still, still, np.array([[0.2, 0]])) == 1
    assert flee(np.array([-0.9, 0]), still, np.array([[-0.7, 0.05]])) == 3


@pytest.mark.parametrize(("effort", "moves"), [(0, False), (0.4, True)])
def test_prey_effort_decides_whether_prey_push(effort, moves):
    env = parallel_env(prey=1, predators=1, obstacles=0, limit=5, prey_effort=effort)
    env.reset(seed=0)
    for _ in range(3):
        env.step({"adversary_0": 0})
    assert (np.abs(env.unwrapped.world.agents[1].state.p_vel).max() > 0.1) == moves
