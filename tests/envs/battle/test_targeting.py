from collections import Counter

import pytest

from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.scenario.scenario import smac_map
from tests.envs.battle.fight import EAST, NORTH, STOP, WEST, Fight


def test_an_enemy_notices_agents_only_within_its_scan_range():
    assert Fight([("marine", 10, 10)], [("marine", 16.2, 10)]).step(STOP).target_of(1) == 0
    assert Fight([("marine", 10, 10)], [("marine", 16.3, 10)]).step(STOP, times=3).target_of(1) is None


def test_each_enemy_scans_every_eight_loops_on_a_beat_of_its_own():
    first_shots = set()
    for seed in range(60):
        fight = Fight([("marine", 10, 10)], [("marine", 10, 14)], seed=seed)
        first_shots.add(next(iter(fight.step(STOP, times=2).hits(0))))
    # One loop to react, one to wind up.
    assert first_shots == set(range(1, 9))


def two_agents(near=3.0, far=4.0, enemy="marine"):
    fight = Fight([("marine", 10 - near, 10), ("marine", 10 + far, 10)], [(enemy, 10, 10)])
    return fight.disarm(0, 1, 2).step(STOP, STOP, times=2)


def test_it_takes_the_nearest_and_keeps_it_while_it_is_in_range():
    fight = two_agents()
    assert fight.target_of(2) == 0
    assert fight.step(WEST, STOP, times=2).step(STOP, STOP, times=3).target_of(2) == 0


def test_it_switches_when_its_target_leaves_range():
    assert two_agents().step(WEST, STOP, times=4).step(STOP, STOP).target_of(2) == 1


@pytest.mark.parametrize("enemy", ["marine", "spine_crawler"])
def test_an_agent_that_attacks_it_comes_before_a_nearer_one_that_does_not(enemy):
    fight = two_agents(enemy=enemy)
    assert fight.step(STOP, fight.attack(2), times=2).target_of(2) == 1


def test_an_attacker_is_no_threat_until_it_has_all_but_arrived():
    fight = Fight([("marine", 7, 10), ("zealot", 14, 10)], [("marine", 10, 10)]).disarm(0, 1, 2).step(STOP, STOP)
    fight.freeze(1).step(STOP, fight.attack(2), times=2)
    assert fight.target_of(2) == 0
    fight[1]["x"] = 12.4
    assert fight.step(STOP, fight.attack(2), times=2).target_of(2) == 1


def test_an_agent_that_attacks_someone_else_is_no_threat():
    fight = Fight([("marine", 7, 10), ("marine", 14, 10)], [("marine", 10, 10), ("marine", 19, 10)]).disarm(0, 1, 2, 3)
    assert fight.step(STOP, fight.attack(3), times=4).target_of(2) == 0


@pytest.mark.parametrize("kind", ["medivac", "colossus"])
def test_medivacs_and_colossi_always_count_as_threats(kind):
    fight = Fight([("marine", 7, 10), (kind, 14, 10)], [("marine", 10, 10)]).disarm(1)
    assert fight.step(STOP, STOP, times=2).target_of(2) == 1


def test_a_hit_alerts_friends_within_four_cells():
    fight = Fight([("stalker", 10, 10)], [("zealot", 16, 10), ("zealot", 20.9, 10), ("zealot", 21.2, 12)]).freeze(1)
    fight.step(fight.attack(1), times=2)
    assert [fight.target_of(index) for index in (1, 2, 3)] == [0, 0, None]


def test_an_enemy_stands_through_its_backswing_before_it_chases():
    fight = Fight([("stalker", 10, 14)], [("marine", 10, 8.1)]).step(STOP)
    while fight[1]["hold"] < 6:
        fight.step(STOP)
    hold, loops = fight[1]["hold"], len(fight.film)
    fight.step(NORTH, times=3)
    assert (fight.track(1, "y")[loops:] > 8.1).argmax() == hold - 1


def test_a_chase_ends_at_the_leash_and_the_enemy_goes_back():
    lane = "\n".join(["." * 64] * 4)
    fight = Fight([("stalker", 6, 2)], [("zealot", 2, 2)], lane).step(STOP).step(EAST, times=25).step(STOP, times=25)
    assert 23 < fight.track(1, "x").max() < 24.2 and fight[1]["x"] == pytest.approx(2, abs=0.01)


def test_hunters_share_the_agents_out_and_keep_to_their_orders():
    lings = [("zergling", 20 + n, 20) for n in range(4)]
    fight = Fight([("marine", 19, 19), ("marine", 3, 3)], lings, order={"kind": "attack_agents"}).step(STOP, STOP)
    assert sorted(fight.target_of(index) for index in range(2, 6)) == [0, 0, 1, 1]


def test_enemies_are_listed_in_the_four_orders_that_the_game_shows_on_3m():
    env = BattleEnv(smac_map("3m"), 2000)
    env.reset(range(2000))
    places = [
        ["south" if y < 15.6 else "east" if x > 23.3 else "centre" for x, y in row]
        for row in env.units[["x", "y"]][:, 3:].tolist()
    ]
    orders = Counter("".join(place[0] for place in row) for row in places)
    assert set(orders) == {"cse", "ces", "sec", "esc"} and min(orders.values()) > 440
