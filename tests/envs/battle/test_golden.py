"""The encoding against vectors computed by SMAC's and SMACv2's own code."""

from pathlib import Path

import numba
import numpy as np
import pytest

from emix_cli.envs.battle.assembly import fresh_units
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.rules.records import GROUND
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.scenario import map_names, smac_map
from emix_cli.envs.battle.sensing.encoding import observe, reward_left, score
from emix_cli.envs.battle.sensing.sightings import forget_sightings, hide_enemies
from emix_cli.envs.battle.sensing.view import View

DATA = Path(__file__).parents[2] / "data"
SMAC, SMACV2 = ({path.stem: path for path in (DATA / f"{name}_golden").glob("*.npz")} for name in ("smac", "smacv2"))


@numba.njit
def encode(battles, grounds, obs, state, avail, alive):
    observe(battles[0], grounds[0], obs[0], state[0], avail[0], alive[0])
    return reward_left(battles[0])


@numba.njit
def close_step(battles, left_before):
    forget_sightings(battles[0], False)
    return score(battles[0], left_before)


@numba.njit
def hide(battles, obs):
    hide_enemies(battles[0], obs[0])


class Stage:
    """A battle that is set by hand to a golden case, and only encoded."""

    def __init__(self, name, **view):
        self.golden = dict(np.load((SMAC | SMACV2)[name]))
        self.env = BattleEnv(smac_map(name), 1, view=View(**view))
        self.ground, self.out = np.zeros(1, GROUND), self.env.timestep

    def of_both_sides(self, field, *index):
        return np.concatenate([self.golden[f"{side}_{field}"][index] for side in ("ally", "enemy")])

    def field_armies(self, *case):
        """SMAC's files have one pair of armies, and SMACv2's one for each case."""
        kinds, env = self.of_both_sides("type", *case).tolist(), self.env
        wanted = [(kind, index < env.shapes.n_agents) for index, kind in enumerate(kinds)]
        env.units[0] = fresh_units(env.scenario, View(), wanted)
        for ours, theirs in ("max_health", "health_max"), ("max_shield", "shield_max"), ("type_bit", "type_bit"):
            assert list(env.units[ours][0]) == list(self.of_both_sides(theirs, *case))

    def show(self, case, moment):
        """Checks the state and the masks, and gives what the enemy is worth."""
        env, golden, out = self.env, self.golden, self.out
        self.ground["walkable"][0, :32, :32] = golden["walkable"][case]
        env.battles["scale_x"], env.battles["scale_y"] = golden["max_distance"][case]
        env.battles["steps"] = golden["steps_before"][case]
        for field in "x", "y", "health", "shield", "cooldown", "energy":
            env.units[field][0] = self.of_both_sides(field, case, moment)
        env.units["alive"][0] = env.units["health"][0] > 0
        env.units["last_action"][0, : env.shapes.n_agents] = golden["actions" if moment else "last_actions"][case]
        worth = encode(env.battles, self.ground, out.obs, out.state, out.avail, out.alive)
        self.expect("state", out.state[0], case, moment)
        self.expect("avail", out.avail[0], case, moment)
        return worth

    def expect(self, field, ours, case, moment):
        theirs, label = self.golden[field][case, moment], f"{field} in {self.golden['kind'][case]}"
        np.testing.assert_allclose(ours, theirs, atol=1e-6, rtol=0, err_msg=label)

    def close(self, case, worth):
        reward, terminated, truncated, won = close_step(self.env.battles, worth)
        assert reward == pytest.approx(self.golden["reward"][case], abs=1e-5), self.golden["kind"][case]
        endings = tuple(self.golden[key][case] for key in ("terminated", "timed_out", "battle_won"))
        assert (terminated or truncated, truncated, won) == endings, self.golden["kind"][case]


def test_every_smac_map_and_smacv2_race_has_vectors():
    assert map_names() == sorted(SMAC) and len(SMAC) == 23
    assert {name.partition("_")[0] for name in SMACV2} == {"protoss", "terran", "zerg"}


@pytest.mark.parametrize("name", sorted(SMAC | SMACV2))
def test_sizes(name):
    golden, keys = (
        np.load((SMAC | SMACV2)[name]),
        ("n_agents", "n_actions", "obs_shape", "state_shape", "episode_limit"),
    )
    assert list(smac_map(name).shapes.sizes.values()) == [golden[key] for key in keys]


@pytest.mark.parametrize("name", sorted(SMAC))
def test_smacs_armies_observations_state_masks_rewards_and_endings(name):
    stage = Stage(name)
    stage.env.reset([0])
    n_agents, fielded = stage.env.shapes.n_agents, [list(unit_kinds())[kind] for kind in stage.env.units["kind"][0]]
    assert fielded[:n_agents] == list(stage.golden["ally_type"])
    assert sorted(fielded[n_agents:]) == sorted(stage.golden["enemy_type"])
    stage.field_armies()
    for case in range(len(stage.golden["kind"])):
        worth = []
        for moment in 0, 1:
            worth.append(stage.show(case, moment))
            stage.expect("obs", stage.out.obs[0], case, moment)
        stage.close(case, worth[0])


@pytest.mark.parametrize("name", sorted(SMACV2))
def test_smacv2_with_and_without_wiped_rows(name):
    stage = Stage(name, wipe_enemy_rows=True)
    golden, battles, layout = stage.golden, stage.env.battles, stage.env.scenario.layout
    viewers = battles["sightings"]["viewers"][0, : layout.n_agents]
    spotter = battles["sightings"]["spotter"][0, : layout.n_enemies]
    permit = battles["sightings"]["permit"][0, : layout.n_enemies, : layout.n_agents]
    for case in range(len(golden["kind"])):
        stage.field_armies(case)
        battles["reward_scale"] = 20 / golden["max_reward"][case]
        spotter[:], permit[:] = golden["spotter_in"][case, 0], golden["permit_in"][case, 0]
        worth = []
        for moment in 0, 1:
            worth.append(stage.show(case, moment))
            stage.expect("obs_unwiped", stage.out.obs[0], case, moment)
            if moment:
                stage.close(case, worth[0])
            viewers[:] = golden["agent_order"][case, moment]
            hide(battles, stage.out.obs)
            stage.expect("obs", stage.out.obs[0], case, moment)
            stage.expect("spotter_out", spotter, case, moment)
            # A dead agent's permits change nothing that is seen.
            living = stage.out.alive[0]
            np.testing.assert_array_equal(permit[:, living], golden["permit_out"][case, moment][:, living])
