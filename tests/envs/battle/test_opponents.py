"""The scripts' behaviour, and the ways in which an opponent's orders reach the battle."""

import numpy as np
import pytest

from emix_cli import Opponent
from emix_cli.base.errors import EmixError, UsageError
from emix_cli.envs.battle.opponents.names import SCRIPTS, opponent_name
from emix_cli.envs.battle.opponents.scripts import scripted
from emix_cli.envs.battle.rules.orders import STOP
from emix_cli.kernels.compiling import entry_point
from tests.envs.battle.fight import EAST, Fight
from tests.support import RandomActor, collect, spec_of

SQUAD = [("marine", 20, 15), ("marine", 20, 16), ("marine", 20, 17)]


def targets(fight, units):
    return [fight.target_of(unit) for unit in units]


def test_nearest_attacks_the_nearest_however_weak_another_is():
    fight = Fight([("marine", 16, 16), ("marine", 15.2, 16)], SQUAD, opponent="nearest")
    fight[1]["health"] = 20
    assert targets(fight.step(STOP, STOP), [2, 3, 4]) == [0, 0, 0]


def test_focus_concentrates_on_the_weakest_without_overkill():
    def attacked(health):
        fight = Fight([("marine", 16, 16), ("marine", 15.2, 16)], SQUAD, opponent="focus")
        fight[1]["health"] = health
        fight.step(STOP, STOP)
        return sorted(fight.seats.index(fight[unit]["fired_on"]) for unit in (2, 3, 4)), bool(fight[1]["alive"])

    assert (attacked(20), attacked(11)) == (([1, 1, 1], True), ([0, 1, 1], False))


def test_kite_keeps_a_stalker_out_of_a_zealots_reach():
    def losses(opponent):
        fight = Fight([("zealot", 3, 16)], [("stalker", 10, 16)], opponent=opponent)
        for _ in range(20):
            fight.step(fight.attack(1) if fight.env.timestep.avail[0, 0, fight.attack(1)] else EAST)
        return sum(fight.hits(1).values()), sum(fight.hits(0).values())

    (taken, dealt), (taken_standing, _) = losses("kite"), losses("nearest")
    assert taken < taken_standing / 3 and dealt > 30


def test_spread_stands_apart_and_shares_out_its_fire():
    def width(opponent):
        fight = Fight([("marine", 2, 16)], [(kind, 28, y) for kind, _, y in SQUAD], opponent=opponent).step(
            STOP, times=8
        )
        return np.ptp([fight[unit]["y"] for unit in (1, 2, 3)])

    assert width("spread") > 2 * width("nearest")
    fight = Fight([("marine", 16, y) for y in (15, 16, 17)], SQUAD, opponent="spread").step(STOP, STOP, STOP)
    assert sorted(targets(fight, [3, 4, 5])) == [0, 1, 2]


def test_a_scripts_healer_heals_the_most_hurt_friend():
    fight = Fight([("marine", 3, 16)], [*SQUAD, ("medivac", 21, 16)], opponent="nearest")
    fight[1]["health"], fight[2]["health"] = 30, 10
    fight.step(STOP, times=2)
    assert fight[2]["health"] > 10 and fight[1]["health"] == 30


@pytest.mark.parametrize("task", ["corridor", "so_many_baneling", "2c_vs_64zg", "MMM2", "zerg_5_vs_5"])
def test_every_script_finds_its_way_to_agents_that_stand_still(task):
    now = (env := spec_of(map=task, opponent="+".join(SCRIPTS)).task.open(4)).reset(range(4))
    while not now.over.all():
        now = env.step(np.where(now.alive, STOP, 0))
    assert now.terminated.all()


class Idle(Opponent):
    def act(self, battle, unit):
        battle.own.health = 1e6
        return self.STOP


def test_commanded_units_never_fight_back_on_their_own_and_an_opponent_cannot_cheat():
    fight = Fight([("marine", 16, 16)], SQUAD, order={"kind": "attack_nearest"}, opponent=f"{__name__}:Idle")
    fight.step(fight.attack(2), times=6)
    assert not fight.hits(0) and 0 < fight[2]["health"] < 45


@entry_point()
def _order(script, battle, unit):
    return scripted(script, battle, unit)


class Kiting(Opponent):
    def act(self, battle, unit):
        return _order(
            SCRIPTS.index("kite"), battle._replace(own=np.asarray(battle.own), foes=np.asarray(battle.foes)), unit
        )


def rewards_against(opponent, seeds, task="MMM"):
    played = collect(spec_of(map=task, opponent=opponent).task.open(len(seeds)), RandomActor(), seeds, True)
    return [episode.reward.tolist() for episode, _ in played]


def test_a_script_plays_the_same_through_the_public_interface():
    assert rewards_against(Kiting, range(3)) == rewards_against("kite", range(3)) != rewards_against("focus", range(3))


def test_a_pools_episode_is_that_of_the_member_that_its_seed_draws():
    pooled, task = rewards_against("mixed", range(5), "3m"), spec_of(opponent="mixed").task
    assert sorted(map(task.member_of, range(5))) == sorted(["default", *SCRIPTS])
    assert all(pooled[seed] == rewards_against(task.member_of(seed), range(5), "3m")[seed] for seed in range(5))
    several = spec_of(map="3m+8m", opponent="focus+kite").task
    assert len({(seed % 2, several.member_of(seed)) for seed in range(4)}) == 4


class Illegal(Opponent):
    def act(self, battle, unit):
        return self.ATTACK


class Broken(Opponent):
    def act(self, battle, unit):
        return 1 // 0


@pytest.mark.parametrize(
    ("kind", "cause"), [(Illegal, "not available"), (Broken, "ZeroDivision"), (Opponent, "an act"), (Fight, "subclass")]
)
def test_an_opponents_fault_is_named(kind, cause):
    with pytest.raises(EmixError, match=cause):
        rewards_against(kind, [0], "3m")


def test_each_opponent_has_one_name():
    names = "Kite + focus", "default", "focus+focus", "mixed+kite", "+".join(["default", *SCRIPTS]), "a+b/c.pt"
    assert list(map(opponent_name, names)) == ["focus+kite", None, "focus", "mixed", "mixed", "a+b/c.pt"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"opponent": "fokus"}, "did you mean 'focus'"),
        ({"opponent": "focus+self"}, "a pool holds only"),
        ({"opponent": "mine.py"}, "MODULE:CLASS"),
        ({"opponent": "focus", "backend": "sc2"}, "--backend sc2 can't play against focus"),
        ({"opponent": "focus", "map": "predator_prey"}, "only a battle"),
        ({"opponent": "self", "map": "5m_vs_6m"}, "alike"),
        ({"opponent": "self", "map": "terran_10_vs_11"}, "alike"),
        ({"opponent": "self", "map": "3m+8m"}, "one battle at a time"),
    ],
)
def test_what_cannot_be_faced_is_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        spec_of(**settings)
