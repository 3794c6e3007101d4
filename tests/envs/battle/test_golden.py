"""The encoding against vectors computed by SMAC's own code."""

from pathlib import Path

import numba
import numpy as np
import pytest

from emix_cli.envs.battle.catalogue import unit_kinds
from emix_cli.envs.battle.encoding import enemy_worth, observe, score
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.records import GROUND
from emix_cli.envs.battle.scenario import map_names, smac_map

GOLDEN = Path(__file__).parents[2] / "data" / "smac_golden"


@numba.njit
def encode(battles, grounds, obs, state, avail, alive):
    observe(battles[0], grounds[0], obs[0], state[0], avail[0], alive[0])
    return enemy_worth(battles[0])


@numba.njit
def close_step(battles, worth_before):
    return score(battles[0], worth_before)


def set_units(env, golden, case, moment):
    def both(field):
        return np.concatenate([golden[f"{side}_{field}"][case, moment] for side in ("ally", "enemy")])

    env.units[0] = env.starting_units
    for field in "x", "y", "health", "shield", "cooldown", "energy":
        env.units[field][0] = both(field)
    env.units["alive"][0] = both("health") > 0
    env.units["last_action"][0, : env.shapes.n_agents] = golden["actions" if moment else "last_actions"][case]


def test_every_map_has_vectors():
    assert map_names() == sorted(path.stem for path in GOLDEN.glob("*.npz"))
    assert len(map_names()) == 23


@pytest.mark.parametrize("name", map_names())
def test_armies_and_sizes(name):
    golden, scenario = np.load(GOLDEN / f"{name}.npz"), smac_map(name)
    env = BattleEnv(scenario, 1)
    kinds = [list(unit_kinds())[kind] for kind in env.starting_units["kind"]]
    assert kinds == [*golden["ally_type"], *golden["enemy_type"]]
    for ours, theirs in ("max_health", "health_max"), ("max_shield", "shield_max"), ("type_bit", "type_bit"):
        assert list(env.starting_units[ours]) == [*golden[f"ally_{theirs}"], *golden[f"enemy_{theirs}"]]
    keys = "n_agents", "n_actions", "obs_shape", "state_shape", "episode_limit"
    assert list(vars(scenario.shapes).values()) == [golden[key] for key in keys]


@pytest.mark.parametrize("name", map_names())
def test_observations_state_masks_rewards_and_endings(name):
    golden = dict(np.load(GOLDEN / f"{name}.npz"))
    env = BattleEnv(smac_map(name), 1)
    ground, out = np.zeros(1, GROUND), env.timestep
    for case, kind in enumerate(golden["kind"]):
        ground["walkable"][0, :32, :32] = golden["walkable"][case]
        env.battles["scale_x"], env.battles["scale_y"] = golden["max_distance"][case]
        env.battles["steps"] = golden["steps_before"][case]
        worth = []
        for moment in 0, 1:
            set_units(env, golden, case, moment)
            worth.append(encode(env.battles, ground, out.obs, out.state, out.avail, out.alive))
            np.testing.assert_allclose(out.obs[0], golden["obs"][case, moment], atol=1e-6, rtol=0, err_msg=kind)
            np.testing.assert_allclose(out.state[0], golden["state"][case, moment], atol=1e-6, rtol=0, err_msg=kind)
            np.testing.assert_array_equal(out.avail[0], golden["avail"][case, moment], err_msg=kind)
        reward, terminated, truncated, won = close_step(env.battles, worth[0])
        assert reward == pytest.approx(golden["reward"][case], abs=1e-5), kind
        assert (terminated or truncated, truncated, won) == tuple(
            golden[key][case] for key in ("terminated", "timed_out", "battle_won")
        ), kind
