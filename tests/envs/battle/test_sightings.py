"""SMACv2's switches over what agents see."""

import numpy as np
import pytest

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.sensing.view import View
from tests.envs.battle.fight import EAST, Fight
from tests.support import RandomActor, spec_of


def enemy_rows(env_args, steps=12):
    """Whether each [step, episode, agent, enemy] is seen, and the states, under the same random actions."""
    env, actor = spec_of(map="protoss_5_vs_5", env_args=env_args).task.open(256), RandomActor()
    now, block = env.reset(range(256)), env.scenario.layout.observation["enemies"]
    seen, states = [], []
    for _ in range(steps):
        seen.append(now.obs[..., block.start : block.end].reshape(256, 5, 5, -1).any(3))
        states.append(now.state.copy())
        now = env.step(actor.act(now, None))
    return np.array(seen), np.array(states)


@pytest.mark.parametrize("env_args", [{"wipe_enemy_rows": True}, {"prob_obs_enemy": 0.5}])
def test_a_switch_hides_some_enemies_and_leaves_the_battle_alone(env_args):
    (all_seen, usual), (seen, states) = enemy_rows({}), enemy_rows(env_args)
    assert (states == usual).all() and (seen <= all_seen).all() and 0.4 < seen.sum() / all_seen.sum() < 0.98


def test_with_no_chance_of_a_permit_only_the_spotter_sees_an_enemy():
    all_seen, seen = (enemy_rows(env_args, 1)[0] for env_args in ({}, {"prob_obs_enemy": 0}))
    assert (seen.sum(2) == all_seen.any(2)).all()
    crowded = all_seen.all(2)
    assert np.bincount(seen.argmax(2)[crowded], minlength=5).min() > 0.08 * crowded.sum()


def test_without_the_mask_a_target_out_of_range_leaves_the_last_order_standing():
    fight = Fight([("marine", 5, 16)], [("marine", 25, 16)], view=View(action_mask=False))
    assert fight.env.timestep.avail[0, 0, 6]
    fight.step(EAST).step(fight.attack(1), times=3)
    assert fight[0]["x"] == pytest.approx(7) and fight.target_of(0) is None


def test_without_unit_ranges_every_agent_has_smacs():
    env = spec_of(map="zerg_5_vs_5", env_args={"use_unit_ranges": False}).task.open(1)
    env.reset([0])
    assert set(env.units[["sight", "aim_range"]][0, :5].tolist()) == {(9, 6)}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env_args": {"conic_fov": True}}, "conic_fov: SMACv2's conic field of view is not supported"),
        ({"env_args": {"conic_fov": True, "num_fov_actions": 12}, "backend": "sc2"}, "conic field of view"),
        ({"env_args": {"prob_obs_enemy": 2}}, "less than or equal to 1"),
        ({"env_args": {"action_mask": False}, "map": "3m", "backend": "sc2"}, "only on SMACv2's scenarios"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(settings, message):
    with pytest.raises(UsageError, match=message):
        spec_of(**{"map": "protoss_5_vs_5"} | settings)
