"""Teams and places that are drawn each episode."""

from collections import Counter

import numpy as np
import pytest

from emix_cli.envs.battle.assembly import draw_armies, mean_enemy_life
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.scenario import Scenario, smac_map, smacv2_names

KINDS = np.array(list(unit_kinds()))
MANY = 2000


def draws(scenario, count=MANY):
    """The kinds [episode, slot] and the points [episode, slot, (x, y)] asked for."""
    kinds, points = zip(*(draw_armies(scenario, seed) for seed in range(count)), strict=True)
    return np.array(kinds), np.array(points)


def custom(allies, enemies, **more):
    values = {"name": "test", "limit": 50, "terrain": "open_field", "border": 2, "enemy_order": {"kind": "none"}}
    return Scenario.checked(values | {"allies": allies, "enemies": enemies} | more)


def started(scenario, count=64):
    env = BattleEnv(scenario, count)
    env.reset(range(count))
    return env


@pytest.fixture(scope="module")
def zerg():
    return draws(smac_map("zerg_10_vs_11"))


def test_smacv2s_fifteen_scenarios_have_its_sizes():
    sizes = {"5_vs_5": (11, 82, 120), "10_vs_10": (16, 162, 290), "10_vs_11": (17, 170, 306)}
    sizes |= {"20_vs_20": (26, 322, 780), "20_vs_23": (29, 346, 858)}
    assert smacv2_names() == [f"{race}_{size}" for race in ("protoss", "terran", "zerg") for size in sizes]
    for name in smacv2_names():
        (race, _, size), scenario = name.partition("_"), smac_map(name)
        (actions, obs, state), shields = sizes[size], len(scenario.slots) * (race == "protoss")
        assert list(scenario.shapes.sizes.values())[1:] == [actions, obs + shields, state + shields, 200]


def test_agents_are_drawn_by_their_odds_and_the_enemy_copies_them(zerg):
    kinds, _ = zerg
    shares = {kind: count / kinds[:, :10].size for kind, count in Counter(kinds[:, :10].ravel()).items()}
    assert shares == pytest.approx({"zergling": 0.45, "hydralisk": 0.45, "baneling": 0.1}, abs=0.01)
    assert (kinds[:, :10] == kinds[:, 10:20]).all()


def test_a_lone_extra_enemy_is_never_the_barred_kind(zerg):
    assert Counter(zerg[0][:, 20]) == pytest.approx({"zergling": MANY / 2, "hydralisk": MANY / 2}, rel=0.08)


def test_the_reward_is_scaled_by_the_mean_army(zerg):
    life = np.mean([sum(unit_kinds()[kind].life for kind in army) for army in zerg[0][:, 10:]])
    assert mean_enemy_life(smac_map("zerg_10_vs_11")) == pytest.approx(life, rel=0.01)
    assert started(smac_map("zerg_5_vs_5")).battles["reward_scale"] == pytest.approx(20 / (250 + 5 * 59.25), rel=1e-5)


def test_half_of_the_starts_are_reflected(zerg):
    points = zerg[1][(zerg[1][:, 0] != 16).any(1)]
    assert len(points) == pytest.approx(MANY / 2, rel=0.08)
    np.testing.assert_allclose(points[:, 10:20], [32, 0] + [-1, 1] * points[:, :10])
    for units, box in (points[:, :10].reshape(-1, 2), [[0, 0], [15, 32]]), (points[:, 20], [[16, 0], [32, 32]]):
        np.testing.assert_allclose(np.quantile(units, [0, 1], axis=0), box, atol=0.3)
        np.testing.assert_allclose(units.mean(0), np.mean(box, 0), atol=0.8)


def test_the_rest_are_surrounded_by_up_to_four_groups_on_the_diagonals(zerg):
    points = zerg[1][(zerg[1][:, 0] == 16).all(1)] - 16
    assert not points[:, :10].any()
    enemies = points[:, 10:]
    np.testing.assert_allclose(abs(enemies[..., 0]), abs(enemies[..., 1]))
    np.testing.assert_allclose(np.quantile(abs(enemies), [0, 0.5, 1]), [2, 9, 16], atol=0.5)
    groups = 1 + np.diff(enemies, axis=1).any(2).sum(1)
    assert list(groups) == [len(np.unique(np.sign(army), axis=0)) for army in enemies]
    # Of 11 units dealt evenly, three groups leave one empty 3.5% of the time, and four groups 17%.
    np.testing.assert_allclose(np.bincount(groups)[1:] / len(groups), [0.25, 0.26, 0.28, 0.21], atol=0.04)


def test_an_episode_fields_what_its_seed_draws_with_agents_in_smacs_order():
    scenario = smac_map("protoss_20_vs_23")
    units, (kinds, _) = started(scenario).units, draws(scenario, 64)
    assert (np.sort(KINDS[units["kind"][:, 20:]]) == np.sort(kinds[:, 20:])).all()
    assert (KINDS[units["kind"][:, :20]] == np.sort(kinds[:, :20])).all()
    for agents in units[:, :20]:
        assert all((np.diff(agents["x"][agents["kind"] == kind]) > -0.2).all() for kind in set(agents["kind"]))


def test_units_asked_for_at_one_point_stand_about_touching():
    units = started(custom([{"unit": "stalker", "count": 9}], [{"unit": "marine"}], starts={"surrounded": 1})).units
    places = np.stack([units["x"][0, :9], units["y"][0, :9]], 1)
    nearest = np.sort(np.linalg.norm(places[:, None] - places, axis=2), 1)[:, 1]
    assert nearest == pytest.approx(1.19, abs=0.02) and abs(places - 16).max() < 1.25


def test_a_unit_asked_for_outside_the_playable_box_stands_at_its_edge():
    corner = [{"unit": "colossus", "within": [[0, 0], [1, 1]]}, {"unit": "zealot", "within": [[31, 31], [32, 32]]}]
    units = started(custom(corner, [{"unit": "marine", "at": [16, 16]}])).units
    assert units[["x", "y"]][0, :2].tolist() == [(2.5, 2.5), (29.6875, 29.6875)]


def test_a_fixed_team_may_start_anywhere_within_a_box_and_a_drawn_one_at_a_point():
    drawn = {"draw": {"zealot": 1, "stalker": 3}, "at": [20, 20]}
    units = started(custom([{"unit": "marine", "within": [[9, 12], [4, 6]]}], [drawn]), 512).units
    np.testing.assert_allclose(
        np.quantile([units["x"][:, 0], units["y"][:, 0]], [0, 1], 1), [[4, 6], [9, 12]], atol=0.1
    )
    assert (units["x"][:, 1] == 20).all() and np.mean(KINDS[units["kind"][:, 1]] == "zealot") == pytest.approx(
        0.25, abs=0.05
    )


def test_the_order_of_a_draws_keys_changes_nothing():
    def kinds(odds):
        return draws(custom([{"draw": odds, "count": 4, "at": [9, 9]}], [{"unit": "marine", "at": [20, 20]}]), 20)[0]

    assert (kinds({"zealot": 1, "stalker": 3}) == kinds({"stalker": 0.75, "zealot": 0.25})).all()


def test_ranges_are_by_unit_and_default_to_smacs():
    allies = [{"unit": "marine", "at": [10, 10]}, {"unit": "stalker", "at": [10, 21]}]
    ranges = {"stalker": {"sight": 12, "attack": 11.5}}
    env = started(custom(allies, [{"unit": "spine_crawler", "at": [19.5, 16]}], ranges=ranges), 1)
    start = env.scenario.layout.observation["enemies"].start
    assert env.timestep.avail[0, :, 6].tolist() == [False, True]
    assert env.timestep.obs[0, :, start + 2] == pytest.approx([0, 9.5 / 12])


def test_drawn_healers_have_an_action_for_every_ally():
    allies = [{"draw": {"marine": 1, "medivac": 1}, "not_all": "medivac", "count": 6, "at": [9, 9]}]
    assert custom(allies, [{"unit": "marine", "at": [20, 20]}]).shapes.n_actions == 12
