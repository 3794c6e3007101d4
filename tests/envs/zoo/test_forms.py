"""Each form that an environment may give is read as what it means, or is refused by name."""

from fractions import Fraction

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Text, Tuple, flatten

from emix_cli.base.errors import EmixError
from emix_cli.envs.zoo.actions import Actions
from emix_cli.envs.zoo.adapter import ZooTeam
from emix_cli.envs.zoo.masks import mask_in, read_mask
from emix_cli.envs.zoo.observations import Observations

SEEN = np.ones(1, np.float32)
USUAL = {"obs": [SEEN] * 2, "rewards": [1, 2], "terminated": False, "truncated": False, "info": {}}
NEITHER = {"a": False, "b": False}
BY_NAME = USUAL | {"obs": {"a": SEEN, "b": SEEN}, "rewards": {"a": 1, "b": 2}}
BY_NAME |= {"terminated": NEITHER, "truncated": NEITHER}


class Scripted(gymnasium.Env):
    """Each step gives the usual results, with the next entry of `script` laid over them."""

    observation_space, action_space = Tuple([Box(0, 1)] * 2), Tuple([Discrete(3)] * 2)
    usual = USUAL

    def __init__(self, script, **attributes):
        self.script = script
        vars(self).update(attributes)

    def reset(self, seed=None, options=None):
        self.steps = iter(self.script)
        return self.usual["obs"], {}

    def step(self, actions):
        self.sent, results = actions, self.usual | next(self.steps)
        self.agents = results.pop("agents", ["a", "b"])
        return tuple(value for value in results.values() if value is not ...)


class Parallel(Scripted):
    possible_agents, usual = ["a", "b"], BY_NAME
    observation_space, action_space = staticmethod(lambda _: Box(0, 1)), staticmethod(lambda _: Discrete(3))

    def reset(self, seed=None, options=None):
        self.agents = ["a", "b"]
        return super().reset()


def wrapped(**arguments):
    return gymnasium.Wrapper(gymnasium.Wrapper(Scripted(**arguments)))


def play(*script, kind="Scripted", team_reward=None, **attributes):
    """The team, and the moment after the last step."""
    team = ZooTeam(f"{__name__}:{kind}", {"script": script, **attributes}, team_reward, None, False)
    return team, [team.reset(0), *(team.step([1, 2]) for _ in script)][-1]


def after(*script, **options):
    return play(*script, **options)[1]


@pytest.mark.parametrize(
    "rewards",
    [
        *(3, np.float32(3), np.array(3.0), Fraction(3), (1, 2), [True, 2], np.array([[1], [2]]), torch.tensor([1, 2])),
        *({1: 2, 0: 1}, {"agent_0": 1, "agent_1": 2}, {"1": 3}, {np.int64(0): 3}),
    ],
)
def test_rewards(rewards):
    assert after({"rewards": rewards}).reward == 3


@pytest.mark.parametrize(
    ("results", "ending"),
    [
        ({"terminated": np.True_}, (True, False)),
        ({"terminated": np.array([1, 0])}, (False, False)),
        ({"terminated": {0: False, 1: False, "__all__": False}, "truncated": {"__all__": False}}, (False, False)),
        ({"terminated": {"__all__": True}, "truncated": True}, (True, False)),
        ({"terminated": [True, False], "truncated": {"__all__": True}}, (False, True)),
        ({"terminated": [True, True], "truncated": ...}, (True, False)),
        ({"terminated": True, "truncated": ..., "info": {"TimeLimit.truncated": True}}, (False, True)),
    ],
)
def test_endings(results, ending):
    moment = after(results)
    assert (moment.terminated, moment.truncated) == ending


def test_an_agent_that_is_flagged_and_then_left_out_stays_done():
    first, rest = {"terminated": {0: True, 1: False}}, {"obs": {1: SEEN}, "rewards": {1: 4}}
    moment = after(first, rest | {"terminated": {1: False}}, team_reward="mean")
    assert (moment.reward, moment.obs.tolist(), moment.avail[0].tolist()) == (4, [[0], [1]], [1, 0, 0])
    assert after(first, rest | {"terminated": {1: True}}).terminated


def test_results_go_by_key_and_not_by_order():
    results = {"obs": {"fox": SEEN * 2, "hen": SEEN * 3}, "rewards": {"fox": 5}}
    assert after(results, agent_ids=["hen", "fox"]).obs.tolist() == [[3], [2]]


def test_actions_come_in_the_container_of_their_space():
    keyed = {"observation_space": Dict(a=Box(0, 1), b=Box(0, 1)), "action_space": Dict(a=Discrete(3), b=Discrete(3))}
    assert play({}, usual=BY_NAME, **keyed)[0].env.sent == {"a": 1, "b": 2}
    assert play({}, action_space=[Discrete(3), Discrete(3, start=-1)])[0].env.sent == [1, 1]
    assert [type(action) for action in play({})[0].env.sent] == [int, int]


def test_an_older_reset_takes_no_seed_and_gives_no_info():
    seeds = []
    assert after(reset=lambda: (SEEN, SEEN * 2), seed=seeds.append).obs.tolist() == [[1], [2]] and seeds == [0, 0]


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ({"rewards": ["1", "2"]}, "gave the reward '1' at step 1"),
        ({"rewards": None}, "gave the reward None"),
        ({"rewards": [np.inf, -np.inf]}, "a reward of inf"),
        ({"rewards": [1, 2, 3]}, "gave 3 rewards for its 2 agents"),
        ({"rewards": {0: 1, 2: 1}}, r"gave rewards for 2 at step 1; its agents are \[0, 1\]"),
        ({"rewards": {0: 1, "0": 1}}, "names one agent twice"),
        ({"terminated": "False"}, "gave 'False' for terminated"),
        ({"truncated": 0.5}, "gave 0.5 for truncated"),
        ({"terminated": {"won": False}}, "gave terminated flags for 'won'"),
        ({"terminated": ..., "truncated": ...}, r"step\(\) gave 3 values"),
        ({"info": "fine"}, "gave the info 'fine'"),
        ({"info": {"battle_won": "no"}}, "gave 'no' for battle_won"),
        ({"obs": [SEEN, None]}, "agent 1 got no observation at step 1"),
        ({"obs": [SEEN, SEEN * np.nan]}, "an observation that is not finite at step 1"),
        ({"info": {"action_mask": [[1, 1, 1], [0, 0, 0]]}}, "agent 1's action mask allows nothing"),
        ({"info": {"action_mask": [1, 1, 1]}}, "gave 3 masks for its 2 agents"),
    ],
)
def test_results_that_are_refused(results, cause):
    with pytest.raises(EmixError, match=cause) as refusal:
        after(results)
    assert "\n" not in str(refusal.value)


LEAVES = {"terminated": {"a": True, "b": False}, "agents": ["b"]}


@pytest.mark.parametrize(("pay", "team_reward", "expected"), [(10, "sum", 12), (10, "mean", 6), (0, "mean", 2)])
def test_an_agent_that_has_left_pettingzoo_may_still_be_paid(pay, team_reward, expected):
    later = {"rewards": {"a": pay, "b": 2}, "agents": ["b"]}
    assert after(LEAVES, later, kind="Parallel", team_reward=team_reward).reward == expected


def test_an_episode_that_is_cut_without_observations_bootstraps_from_the_last_ones():
    moment = after({"obs": {}, "truncated": {"a": True, "b": True}, "agents": []}, kind="Parallel")
    assert moment.truncated and moment.obs.all() and moment.avail.all() and moment.alive.all()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([LEAVES, {}], "a came back at step 2"),
        ([LEAVES | {"agents": ["a", "b"]}, {}], "a came back at step 2"),
        ([{"rewards": {"a": 1, "b": 1, "c": 1}}], "gave rewards for 'c'"),
        ([{"rewards": {"a": 1}}], "b acted and got no reward"),
        ([{"rewards": [1, 2]}], "must be a dict by agent"),
        ([{"agents": ["a", "b", "c"]}], "lists c"),
    ],
)
def test_what_is_refused_of_pettingzoo(script, cause):
    with pytest.raises(EmixError, match=cause):
        after(*script, kind="Parallel")


MASKS = [[0, 1, 1], [1, 0, 1]]


@pytest.mark.parametrize(
    "info",
    [
        {"action_mask": np.array(MASKS, float), "score": 1},
        {"avail_actions": dict(enumerate(MASKS))},
        {"action_masks": np.ravel(MASKS)},
        {"legal_actions": [[1, 2], [2, 0]]},
        {seat: {"action_mask": mask} for seat, mask in enumerate(MASKS)},
        [{"action_mask": tuple(mask)} for mask in MASKS],
    ],
)
def test_masks_in_an_info(info):
    assert after({"info": info}).avail.tolist() == MASKS


@pytest.mark.parametrize(
    ("kind", "name", "method"),
    [
        ("wrapped", "get_avail_actions", lambda: MASKS),
        ("wrapped", "get_avail_agent_actions", lambda seat: MASKS[seat]),
        ("wrapped", "action_masks", lambda: np.ravel(MASKS).astype(bool)),
        ("Parallel", "get_avail_actions", lambda: MASKS),
        ("Parallel", "action_masks", lambda: {"b": MASKS[1], "a": MASKS[0]}),
        ("Parallel", "action_mask", lambda agent: MASKS[agent == "b"]),
    ],
)
def test_masks_from_a_method(kind, name, method):
    assert after({}, kind=kind, **{name: method}).avail.tolist() == MASKS


class MaskedByProperty(Scripted):
    action_masks = property(lambda self: MASKS)


def test_masks_from_a_property():
    assert after({}, kind="MaskedByProperty").avail.tolist() == MASKS


def test_only_smacs_method_may_allow_more_than_the_space():
    """SMAClite declares a medivac one action too few."""
    narrow, masks = Tuple([Discrete(2), Discrete(3)]), [[0, 1, 1], [1, 1, 1]]
    assert after(action_space=narrow, get_avail_actions=lambda: masks).avail.tolist() == masks
    with pytest.raises(EmixError, match="allows an action beyond the 2 of its space"):
        after(action_space=narrow, action_masks=lambda: masks)


def test_a_run_that_was_stored_without_get_state_goes_on_without_it():
    arguments = {"script": [], "get_state": lambda: [7, 8, 9]}
    teams = [ZooTeam(f"{__name__}:Scripted", arguments, None, None, False, "own", size) for size in (2, 3)]
    assert [team.reset(0).state.tolist() for team in teams] == [[1, 1], [7, 8, 9]]


def test_where_the_state_comes_from():
    assert after(kind="wrapped", get_state=lambda: [7, 8, 9]).state.tolist() == [7, 8, 9]
    assert after(get_state=lambda: {"snapshot": None}).state.tolist() == [1, 1]
    parts = {"state": lambda: {"day": 1, "heat": [0.5]}, "state_space": Dict(day=Discrete(2), heat=Box(0, 1))}
    assert after(**parts).state.tolist() == [0, 1, 0.5]
    for state, cause in (lambda: ["1"], "no array of numbers"), (lambda: None + 1, "raised TypeError"):
        with pytest.raises(EmixError, match=f"{cause}.*ignore_state=true"):
            after(state=state)


NESTED = Dict(gear=Discrete(2, start=1), keys=Tuple([MultiBinary(2), MultiDiscrete([[2, 3]], start=[[1, 0]])]))


@pytest.mark.parametrize("space", [NESTED, MultiBinary([2, 2]), MultiDiscrete([2, 3]), Box(-1, 1, (2,), int)])
def test_numbered_actions_are_all_the_members_of_their_space(space):
    actions = Actions("a", space)
    members = [actions.member(number) for number in range(actions.count)]
    assert all(map(space.contains, members)) and type(members[0]) is type(space.sample())
    distinct = {tuple(flatten(space, member)) for member in members}
    assert len(distinct) == actions.count and {tuple(flatten(space, space.sample())) for _ in range(50)} <= distinct


@pytest.mark.parametrize(
    ("space", "mask", "allowed"),
    [
        (Discrete(3, start=5), [0.0, 1.0, 1.0], [6, 7]),
        (MultiDiscrete([2, 3]), ([0, 1], [1, 0, 1]), [[1, 0], [1, 2]]),
        (MultiDiscrete([2, 3]), [0, 1, 1, 0, 1], [[1, 0], [1, 2]]),
        (MultiDiscrete([2, 3]), [1, 0, 0, 0, 0, 1], [[0, 0], [1, 2]]),
        (MultiDiscrete([2, 3]), np.array([[1, 0, 0], [0, 0, 1]]), [[0, 0], [1, 2]]),
        (MultiDiscrete([3, 3]), np.array([[1, 0, 0], [0, 0, 1]]), [[0, 2]]),
        (MultiBinary(2), [1, 1, 0, 1], [[0, 1], [1, 1]]),
        (MultiBinary(2), np.array([2, 1], np.int8), [[0, 1], [1, 1]]),
        (Tuple([Discrete(2)] * 2), ([0, 1], None), [[1, 0], [1, 1]]),
        (Dict(x=Discrete(2), y=Discrete(2)), {"y": [0, 1], "x": [1, 0]}, [{"x": 0, "y": 1}]),
    ],
)
def test_layouts_of_a_mask(space, mask, allowed):
    actions = Actions("a", space)
    assert [np.array(actions.member(n)).tolist() for n in np.flatnonzero(read_mask(actions, mask))] == allowed


@pytest.mark.parametrize(
    ("space", "holder", "cause"),
    [
        (Discrete(3), {"action_mask": [1, 1]}, "2 entries for 3 actions"),
        (Discrete(3), {"action_mask": []}, "0 entries for 3 actions"),
        (Discrete(3), {"action_mask": [0, 1, 2]}, "must be 0 or 1"),
        (Discrete(2), {"action_mask": [0, -np.inf]}, "must be 0 or 1"),
        (Discrete(2), {"action_mask": [1, np.nan]}, "must be 0 or 1"),
        (Discrete(2), {"action_mask": {0, 1}}, "doesn't fit its space"),
        (Discrete(2), {"legal_actions": [1, 5]}, r"got the legal actions \[1, 5\]"),
        (MultiDiscrete([2, 2]), {"action_mask": np.eye(2)}, "give a tuple of parts"),
        (MultiBinary(3), {"action_mask": [1, 0, 1]}, "needs 6 for its parts end to end, or 8"),
    ],
)
def test_masks_that_are_refused(space, holder, cause):
    with pytest.raises(EmixError, match=cause):
        mask_in(holder, Actions("a", space), 3)


@pytest.mark.parametrize("space", [NESTED, Tuple([Box(0, 9, (2, 3)), Text(3), Discrete(4, start=-2)])])
def test_observations_are_laid_out_as_gymnasium_does(space):
    space.seed(0)
    for observation in (space.sample() for _ in range(5)):
        np.testing.assert_array_equal(Observations("a", space).read(observation), flatten(space, observation))


def test_numbers_keep_their_values_inside_nested_spaces():
    space = Dict(x=Tuple([Box(0, 255, (2,), np.uint8)]))
    assert Observations("a", space).read({"x": ([-1.5, 300],)}).tolist() == [-1.5, 300]


@pytest.mark.parametrize(
    ("space", "observation", "cause"),
    [
        *((Discrete(3), value, f"a observed {value}") for value in (-1, 3, 0.5, np.nan)),
        (MultiDiscrete([2, 2]), [2, 0], r"observed \[2, 0\]"),
        (Box(0, 1), ["0.5"], r"observed \['0.5'\]"),
        (Box(0, 1), [None], r"observed \[None\]"),
        (Box(0, 1), {"observation": [1], "goal": [1]}, "observed {"),
        (Tuple([Box(0, 1)] * 2), ([1, 1], []), "observed 2 numbers"),
        (Tuple([Box(0, 1)] * 2), ([1], [1], [1]), "observed"),
        (Dict(x=Box(0, 1)), {"x": [1], "y": [1]}, "observed the key 'y'"),
        (Dict(x=Box(0, 1)), {}, "without the key 'x'"),
        (Sequence(Discrete(2)), (), "no fixed size"),
    ],
)
def test_observations_that_are_refused(space, observation, cause):
    with pytest.raises(EmixError, match=cause):
        Observations("a", space).read(observation)
