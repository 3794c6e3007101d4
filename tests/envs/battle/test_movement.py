import numpy as np
import pytest

from emix_cli.envs.battle.rules.records import IDLE
from tests.envs.battle.fight import EAST, NORTH, STOP, WEST, Fight

FAR = ("marine", 29, 29)
WALLED = """
............
............
.....#......
.....#......
.....#......
.....#......
.....#......
.....#......
"""


def test_a_marine_covers_1_125_cells_a_step_whichever_way_it_faced():
    fight = Fight([("marine", 10, 10)], [FAR]).step(NORTH).step(WEST)
    assert (fight[0]["x"], fight[0]["y"]) == pytest.approx((8.875, 11.125))


def test_a_medivac_gathers_speed_and_glides_to_a_stop():
    fight = Fight([("marine", 3, 3), ("medivac", 10, 10)], [FAR]).step(STOP, EAST, times=4).step(STOP, STOP, times=3)
    pace = np.diff(fight.track(1, "x"), prepend=10) * 16
    assert pace[[0, 31, 32, -1]] == pytest.approx([2.3125 / 16, 2.75, 2.75 - 2.3125 / 16, 0])


def test_a_wall_stops_a_marine_0_3125_short_and_lets_it_slide_along():
    fight = Fight([("marine", 3.2, 10)], [FAR]).step(WEST)
    assert fight[0]["x"] == pytest.approx(2.3125)
    assert fight.step(NORTH)[0]["y"] == pytest.approx(11.125)


def test_an_enemy_takes_the_short_way_round_a_wall():
    fight = Fight([("marine", 0.5, 7.5)], [("zealot", 8, 1)], WALLED, {"kind": "attack_move", "point": [3, 1]})
    fight[1]["scan_range"] = 0
    fight.step(STOP, times=13)
    assert (fight[1]["x"], fight[1]["y"]) == pytest.approx((3, 1), abs=0.01)
    assert 6.3 < fight.track(1, "y").max() < 7


@pytest.mark.parametrize(("kind", "crosses"), [("colossus", True), ("medivac", True), ("stalker", False)])
def test_only_striders_and_fliers_cross_cliffs(kind, crosses):
    terrain = "\n".join([".....c......"] * 12)
    order = {"kind": "attack_move", "point": [3, 2]}
    fight = Fight([("marine", 11.5, 11.5)], [(kind, 8, 1), ("zergling", 8, 3)], terrain, order)
    assert (fight.step(STOP, times=10)[1]["x"] < 5) == crosses


def test_a_marching_group_keeps_its_shape():
    order = {"kind": "attack_move", "point": [10, 10]}
    fight = Fight([FAR], [("marine", 20, 9), ("marine", 22, 13)], order=order).step(STOP, times=12)
    assert [(fight[index]["x"], fight[index]["y"]) for index in (1, 2)] == [
        pytest.approx(p) for p in [(9, 8), (11, 12)]
    ]


def test_an_idle_friend_is_pushed_aside():
    fight = Fight([("marine", 10, 10), ("marine", 10.8, 10.1)], [FAR]).step(EAST, STOP, times=2)
    assert fight[0]["x"] > 12 and np.hypot(fight[1]["x"] - 10.8, fight[1]["y"] - 10.1) > 0.5


def test_a_firing_friend_cannot_be_pushed_and_is_walked_round():
    fight = Fight([("marine", 10, 10), ("marine", 11, 10.1)], [("marauder", 11, 6)]).freeze(2)
    fight.step(EAST, fight.attack(2), times=3)
    assert (fight[1]["x"], fight[1]["y"]) == (11, 10.1)
    assert fight[0]["x"] > 12.5 and fight[0]["y"] < 9.6


def test_a_move_ends_on_bumping_into_a_firing_friend_that_stands_on_its_goal():
    fight = Fight([("marine", 10, 10), ("marauder", 11.5, 10)], [("marauder", 11.5, 6)]).freeze(2)
    fight.step(EAST, fight.attack(2))
    assert fight[0]["order"] == IDLE and fight[0]["x"] < 11


def test_no_push_makes_a_unit_faster_than_it_walks():
    lings = [("zergling", 14 + 0.75 * (n % 4), 9 + 0.75 * (n // 4)) for n in range(16)]
    fight = Fight([("zealot", 10, 10)], lings).disarm(*range(1, 17)).step(STOP, times=3)
    strides = [np.hypot(np.diff(fight.track(index, "x")), np.diff(fight.track(index, "y"))) for index in range(1, 17)]
    assert np.percentile(strides, 99) == pytest.approx(2.9531 / 16)


def test_units_that_meet_head_on_pass_on_the_right_and_the_westbound_one_gives_less():
    fight = Fight([("marine", 9, 16), ("marine", 9.6885, 16)], [FAR]).step(EAST, WEST)
    assert fight[0]["y"] < 16 < fight[1]["y"]
    assert 0 < fight[0]["x"] - 9 < 9.6885 - fight[1]["x"]


def test_a_colossus_steps_over_ground_units():
    fight = Fight([("colossus", 10, 10), ("marine", 11.5, 10)], [FAR]).step(EAST, STOP, times=3)
    assert (fight[0]["x"], fight[0]["y"], fight[1]["x"]) == pytest.approx((13.375, 10, 11.5))


def test_attackers_spread_round_their_target():
    fight = Fight([("zealot", 10, 10)], [("zergling", 13 + 0.75 * n, 10) for n in range(4)]).disarm(1, 2, 3, 4)
    fight.step(STOP, times=12)
    assert all(fight[index]["planted"] for index in range(1, 5))


def test_a_structure_blocks_moves_and_never_budges():
    fight = Fight([("marine", 10, 7)], [("spine_crawler", 10, 10)]).disarm(1).step(NORTH)
    assert not fight.env.timestep.avail[0, 0, NORTH]
    assert (fight[1]["x"], fight[1]["y"]) == (10, 10)


def test_a_marching_medivac_stops_short_of_the_agents():
    order = {"kind": "attack_move", "point": [3, 10]}
    fight = Fight([("marine", 5, 10)], [("medivac", 25, 10), ("spine_crawler", 25, 29)], order=order)
    assert 9.5 < fight.step(STOP, times=20)[1]["x"] < 11.2


def test_a_chaser_swings_round_rather_than_turning_on_the_spot():
    fight = Fight([("zealot", 10, 10)], [("marine", 10, 15), FAR]).freeze(1, 2).step(EAST)
    fight.step(fight.attack(1))
    assert fight.track(0, "velocity_x")[8] > 0 > fight.track(0, "velocity_x")[-1]
