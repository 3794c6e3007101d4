from pathlib import Path

import numpy as np
import pytest
import yaml

import emix_cli
from emix_cli.envs.battle.rehearsal import idle_enemy_warning
from emix_cli.envs.battle.scenario.scenario import Scenario, read_scenario, smac_map
from tests.envs.battle.fight import STOP, Fight
from tests.support import DATA, QUICK

PINCER = yaml.safe_load((DATA / "pincer.yaml").read_text())
TO_THE_CENTRE, NEAREST = {"kind": "attack_move", "point": [16, 16]}, {"kind": "attack_nearest"}


def offsets(fight, enemies):
    return np.array([(fight[index]["x"], fight[index]["y"]) for index in enemies]) - 16


def test_separate_groups_each_march_to_the_point_in_their_own_shape():
    enemies = [("marine", 6, 16), ("marine", 6, 17), ("marine", 26, 16), ("marine", 27, 16)]
    fight = Fight([("marine", 3, 3)], enemies, order=TO_THE_CENTRE)
    goals = np.array([(fight[index]["goal_x"], fight[index]["goal_y"]) for index in range(1, 5)])
    np.testing.assert_allclose(goals - 16, [[0, -0.5], [0, 0.5], [-0.5, 0], [0.5, 0]], atol=1e-9)
    assert abs(offsets(fight.step(STOP, times=14), range(1, 5))).max() < 2


def test_a_ring_round_the_point_closes_in():
    ring = [("zergling", 16 + 7 * np.cos(angle), 16 + 7 * np.sin(angle)) for angle in np.arange(20) * np.pi / 10]
    fight = Fight([("marine", 3, 3)], [(kind, float(x), float(y)) for kind, x, y in ring], order=TO_THE_CENTRE)
    assert abs(offsets(fight.step(STOP, times=8), range(1, 21))).max() < 3


def test_an_enemy_sent_at_the_nearest_agent_keeps_to_it_until_it_dies():
    fight = Fight([("marine", 16, 16), ("marine", 3, 3)], [("zealot", 28, 16)], order=NEAREST).step(STOP, STOP)
    assert fight.target_of(2) == 0
    fight[1]["x"], fight[1]["y"] = 25, 17
    assert fight.step(STOP, STOP, times=3).target_of(2) == 0
    fight[1]["x"], fight[1]["y"], fight[0]["health"] = 3, 3, 1
    assert fight.step(STOP, STOP, times=10).target_of(2) == 1 and not fight[0]["alive"]


def test_an_enemy_that_cannot_hit_the_nearest_agent_waits_and_a_healer_follows_it():
    enemies = [("marauder", 28, 10), ("medivac", 28, 22)]
    fight = Fight([("medivac", 14, 16), ("marine", 3, 16)], enemies, order=NEAREST).step(STOP, STOP, times=3)
    assert fight[2]["x"] == 28 and fight[3]["x"] < 27


@pytest.mark.parametrize("name", ["pincer", "MMM2", "corridor", "2c_vs_64zg", "2s_vs_1sc", "terran_10_vs_11"])
def test_enemies_that_come_to_fight_draw_no_warning(name):
    assert idle_enemy_warning(read_scenario(DATA / "pincer.yaml") if name == "pincer" else smac_map(name)) is None


WALLED = "\n".join(["." * 21 + "#" + "." * 10] * 32)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"enemy_order": {"kind": "none"}}, "6 of the 6 enemies don't attack agents that stand still: they never come"),
        (
            {"enemy_order": {"kind": "attack_move", "point": [5, 28]}, "allies": [{"unit": "marine", "at": [16, 3]}]},
            "6 of",
        ),
        ({"terrain": WALLED, "enemy_order": NEAREST}, "3 of the 6 enemies don't attack .*: they can't reach them"),
    ],
)
def test_enemies_that_never_fight_are_counted(change, warning):
    with pytest.warns(match=warning):
        emix_cli.train(
            emix_cli.make_spec(
                scenario=Scenario.checked(PINCER | change | {"name": "x"}), steps=1, envs=1, test_episodes=1
            )
        )


def test_training_evaluating_and_replaying_against_statues_say_so(emix):
    Path("statues.yaml").write_text(yaml.safe_dump(PINCER | {"enemy_order": {"kind": "none"}}))
    trained = emix("train", "--map", "statues.yaml", *QUICK, "--steps", 10, "--out", "run")
    for result in trained, emix("evaluate", "run", "--episodes", 1), emix("replay", "run"):
        assert result.status == 0 and result.err.count("note: in statues, 6 of the 6 enemies don't attack") == 1
