import numpy as np
import pytest

from tests.envs.battle.fight import EAST, NORTH, STOP, Fight

FAR = ("marine", 29, 29)


def duel(kind, against, apart):
    """The agent faces its frozen target, which stands `apart` cells to the south."""
    return Fight([(kind, 10, 20)], [(against, 10, 20 - apart)]).freeze(1)


@pytest.mark.parametrize(
    ("kind", "against", "damage"),
    [
        ("marine", "marine", 6),
        ("marine", "marauder", 5),
        ("marauder", "marauder", 19),
        ("stalker", "stalker", 18),
        ("stalker", "spine_crawler", 16),
        ("colossus", "zergling", 30),
        ("hydralisk", "zealot", 12),
    ],
)
def test_damage_with_bonus_and_armour(kind, against, damage):
    fight = duel(kind, against, 4)
    fight.step(fight.attack(1), times=2)
    assert next(iter(fight.hits(1).values())) == damage


def test_armour_lessens_only_what_gets_past_the_shield():
    fight = duel("marine", "zealot", 4)
    fight[1]["shield"], fight[1]["last_hurt"] = 2, 0
    fight.step(fight.attack(1))
    assert (fight[1]["shield"], fight[1]["health"]) == (0, 97)


def test_a_hit_does_at_least_half_a_point():
    fight = duel("marine", "marauder", 4)
    fight[1]["armor"] = 50
    assert fight.step(fight.attack(1))[1]["health"] == 124.5


def test_range_runs_edge_to_edge():
    inside, outside = duel("marine", "marine", 5.74), duel("marine", "marine", 5.76)
    assert inside.step(inside.attack(1))[0]["y"] == 20
    assert outside.step(outside.attack(1))[0]["y"] == pytest.approx(20 - 2.25 / 16)


def test_a_shot_follows_its_wind_up_and_a_turn_delays_it():
    ahead, behind = duel("marine", "marine", 4), duel("marine", "marine", -4)
    assert list(ahead.step(ahead.attack(1)).hits(1)) == [2]
    assert list(behind.step(behind.attack(1)).hits(1)) == [4]


def test_the_cooldown_is_the_period_plus_jitter_with_fractions_carried():
    fight = duel("marine", "marine", 4)
    fight[1]["health"] = fight[1]["max_health"] = 1e5
    gaps = np.diff(list(fight.step(fight.attack(1), times=480).hits(1)))
    assert set(gaps) - {12} == {13, 14, 15, 16}
    assert gaps.mean() == pytest.approx(0.8608 * 16 + 0.5, abs=0.15)


def test_a_missile_takes_longer_from_further_away_and_outlives_its_shooter():
    near = duel("stalker", "marine", 2)
    assert list(near.step(near.attack(1)).hits(1)) == [6]
    far = Fight([("stalker", 10, 20), FAR], [("marine", 10, 14)]).freeze(2)
    far.step(far.attack(2), STOP)
    far[0]["alive"] = False
    far.env.timestep.avail[0, far.seats[0], 0] = True
    assert far.step(0, STOP).hits(2) == {10: 13}


def test_a_cancelled_wind_up_costs_no_cooldown():
    fight = duel("stalker", "marine", 4)
    fight[0]["cooldown"] = 7
    fight.step(fight.attack(1))
    assert fight[0]["windup"] > 0
    assert fight.step(EAST, times=2).hits(1) == {} and fight[0]["cooldown"] == 0


@pytest.mark.parametrize(("interrupted", "hits"), [(False, {7: 8, 11: 8}), (True, {7: 8})])
def test_a_zealots_second_blow_needs_an_unbroken_order(interrupted, hits):
    fight = duel("zealot", "marine", 0.9)
    fight[0]["cooldown"] = 7
    fight.step(fight.attack(1)).step(STOP if interrupted else fight.attack(1))
    assert fight.hits(1) == hits


def test_shields_return_after_ten_seconds_without_damage():
    fight = duel("marine", "zealot", 4)
    fight.step(fight.attack(1)).step(STOP, times=23)
    assert set(fight.track(1, "shield")[1:162]) == {44}
    assert fight[1]["shield"] == pytest.approx(44 + 30 * 2 / 16)


def test_zerg_life_regenerates():
    fight = duel("marine", "zergling", 4)
    fight[1]["health"] = 10
    assert fight.step(STOP, times=2)[1]["health"] == pytest.approx(10.2734)


def test_a_baneling_bursts_on_contact_and_spares_its_friends():
    zealots = [("zealot", 10, 10), ("zealot", 10, 8.3), ("zealot", 10, 7)]
    fight = Fight(zealots, [("baneling", 10, 10.95), ("zergling", 11, 11.5)]).freeze(4).step(STOP, STOP, STOP, times=2)
    assert [list(fight.hits(index).values()) for index in range(3)] == [[35], [35], []]
    assert not fight[3]["alive"] and fight[4]["health"] == 35


def test_a_baneling_also_bursts_when_it_is_shot():
    fight = Fight([("marine", 10, 12)], [("baneling", 10, 10), FAR]).freeze(1, 2)
    fight[1]["health"] = 1
    assert list(fight.step(fight.attack(1)).hits(0).values()) == [35]


@pytest.mark.parametrize("seed", range(8))
def test_banelings_are_not_wasted_on_a_unit_that_one_of_them_has_killed(seed):
    fight = Fight([("zergling", 10, 10), FAR], [("baneling", 10, 11), ("baneling", 10, 9)], seed=seed)
    for index, facing in (2, -1), (3, 1):
        fight[index]["scan_beat"], fight[index]["facing_x"], fight[index]["facing_y"] = 3, 0, facing
    fight.step(STOP, STOP, times=2)
    assert not fight[0]["alive"] and int(fight[2]["alive"]) + int(fight[3]["alive"]) == 1


def test_colossus_beams_sweep_across_the_target_not_along_the_line_of_fire():
    lings = [("zergling", 10, 15), ("zergling", 11.5, 15), ("zergling", 12.3, 15), ("zergling", 10, 14)]
    fight = Fight([("colossus", 10, 20)], lings).freeze(1, 2, 3, 4)
    fight.step(fight.attack(1), times=2)
    assert [list(fight.hits(index).values()) for index in (1, 2, 3, 4)] == [[30], [15, 15], [], []]


def beams_across_three():
    """A colossus two loops into a sweep."""
    fight = Fight([("colossus", 10, 20)], [("marauder", 10, 15), ("marauder", 11.7, 15), ("marauder", 4, 20)])
    fight.freeze(1, 2, 3)
    fight[0]["cooldown"], fight[0]["windup"] = 4, 0
    fight.step(fight.attack(1))
    assert fight[0]["fired_at"] > 0 and not fight.hits(1) and not fight.hits(2)
    return fight


def test_a_beam_burns_four_loops_after_it_touches():
    fight = beams_across_three()
    fired = fight[0]["fired_at"] - 1
    assert fight.step(fight.attack(1)).hits(2) == {fired + 4: 9, fired + 7: 9}


def test_an_attack_on_another_target_cuts_a_sweep_short_but_a_move_does_not():
    moved, switched = beams_across_three().step(NORTH), beams_across_three()
    assert sum(moved.hits(2).values()) == 18 and sum(switched.step(switched.attack(3)).hits(2).values()) == 9


def test_an_idle_colossus_fires_by_itself_but_a_walking_one_does_not():
    assert duel("colossus", "marine", 8).step(STOP, times=2).hits(1)
    assert not duel("colossus", "marine", 6).step(EAST, times=3).hits(1)


def test_other_agents_never_fight_back():
    fight = Fight([("marine", 10, 20)], [("marine", 10, 16)]).step(STOP, times=6)
    assert fight.hits(0) and not fight.hits(1) and (fight[0]["x"], fight[0]["y"]) == (10, 20)


def test_an_attack_that_cannot_reach_the_air_is_rejected_and_the_old_order_goes_on():
    fight = Fight([("marauder", 10, 10)], [("medivac", 12, 12), FAR]).freeze(2)
    fight.step(NORTH).step(fight.attack(1), times=3)
    assert not fight.hits(1) and fight[0]["y"] == pytest.approx(12)


def test_a_medivac_heals_nine_a_second_for_a_third_of_that_in_energy():
    fight = Fight([("marine", 10, 17), ("medivac", 10, 20)], [FAR, FAR]).freeze(2, 3)
    fight[0]["health"], energy = 10, fight[1]["energy"]
    fight.step(STOP, fight.attack(0), times=2)
    assert fight[0]["health"] == pytest.approx(19)
    assert fight[1]["energy"] == pytest.approx(energy + 0.5625 - 9 * 0.33)


def test_a_medivac_without_energy_and_a_machine_get_no_healing():
    fight = Fight([("marine", 10, 17), ("stalker", 12, 17), ("medivac", 10, 20)], [FAR, FAR, FAR]).freeze(3, 4, 5)
    fight[0]["health"] = fight[1]["health"] = 10
    fight.step(STOP, STOP, fight.attack(1))
    fight[2]["energy"] = fight[2]["energy_regen"] = 0
    fight.step(STOP, STOP, fight.attack(0))
    assert fight[0]["health"] == fight[1]["health"] == 10


def test_an_enemy_medivac_heals_the_friend_with_the_least_of_its_life_left():
    fight = Fight([FAR], [("medivac", 10, 10), ("marine", 11, 10), ("marauder", 13, 10)])
    fight[2]["health"], fight[3]["health"] = 30, 40
    fight.step(STOP, times=3)
    assert fight[2]["health"] == 30 and fight[3]["health"] > 40
