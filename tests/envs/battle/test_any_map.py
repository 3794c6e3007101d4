"""Battles that are spelled, read from .SC2Map files, or drawn in size."""

import bz2
import hashlib
import struct
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import mpyq
import numpy as np
import pytest

import emix_cli
from emix_cli.envs.battle.scenario import sc2map
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.formation import Spawn, places_among_others
from emix_cli.envs.battle.scenario.scenario import map_names, smac_map
from emix_cli.envs.battle.scenario.spelled import named_battle, paper_limits
from emix_cli.envs.starcraft.installation import check_maps, game_folder
from tests.support import TINY, RandomActor, collect, spec_of


@pytest.mark.parametrize(
    ("name", "allies", "enemies", "limit", "terrain"),
    [
        ("4M", {"marine": 4}, {"marine": 4}, 75, "lane"),
        ("7sz", {"stalker": 7, "zealot": 7}, {"stalker": 7, "zealot": 7}, 200, "lane"),
        ("10m_vs_12m", {"marine": 10}, {"marine": 12}, 160, "lane"),
        ("2s4z_vs_3s4z", {"stalker": 2, "zealot": 4}, {"stalker": 3, "zealot": 4}, 200, "lane"),
        ("4s_vs_7z", {"stalker": 4}, {"zealot": 7}, 300, "open_field"),
        ("3c_vs_97zg", {"colossus": 3}, {"zergling": 97}, 150, "plateau"),
        ("mmm31", {"marauder": 2, "marine": 7, "medivac": 1}, {"marine": 8, "marauder": 4, "medivac": 1}, 150, "lane"),
    ],
)
def test_a_name_spells_its_battle(name, allies, enemies, limit, terrain):
    task = spec_of(map=name).task
    assert (*task.sides(), task.scenario.limit, task.scenario.terrain) == (allies, enemies, limit, terrain)


def test_the_papers_have_48_further_maps():
    assert len({named_battle(name).name for name in paper_limits()} - set(map_names())) == 48


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("129m", "over the limit of 128"),
        ("999999z", "over the limit"),
        ("2m2m", "one kind twice"),
        ("0m", "unknown map"),
    ],
)
def test_a_name_that_cannot_be_played_is_refused(refused, name, reason):
    assert reason in refused("train", "--map", name)


def test_the_rule_for_a_second_group_gives_the_places_that_were_measured_in_the_game():
    known = smac_map("3s5z_vs_3s6z")
    stalkers = [Spawn("stalker", unit_kinds()["stalker"], slot.position) for slot in known.army(False)[:3]]
    places = places_among_others(unit_kinds()["zealot"], (23, 16), known.grid, stalkers)
    assert {next(places) for _ in range(6)} == set(known.enemies[1].positions)


def encrypted(data, key):
    seed, words = 0xEEEEEEEE, []
    for (word,) in struct.iter_unpack("<I", data):
        seed = (seed + mpyq.MPQArchive.encryption_table[0x400 + (key & 0xFF)]) % 2**32
        words.append(word ^ (key + seed) % 2**32)
        key, seed = (((~key << 0x15) + 0x11111111) | (key >> 0x0B)) % 2**32, (word + seed + (seed << 5) + 3) % 2**32
    return struct.pack(f"<{len(words)}I", *words)


def archive_of(files, claimed_size=None):
    """An MPQ archive, in which each file is one compressed sector."""
    digest, body, hashes, blocks = mpyq.MPQArchive.__new__(mpyq.MPQArchive)._hash, b"", b"", b""
    for number, (name, text) in enumerate(files.items()):
        packed = min(b"\x10" + bz2.compress(text.encode()), text.encode(), key=len)
        stored = struct.pack("<2I", 8, 8 + len(packed)) + packed
        hashes += struct.pack("<2I2HI", digest(name, "HASH_A"), digest(name, "HASH_B"), 0, 0, number)
        blocks += struct.pack("<4I", 32 + len(body), len(stored), claimed_size or len(text), 0x80000200)
        body += stored
    places = 32 + len(body), 32 + len(body) + len(hashes), len(files), len(files)
    tables = encrypted(hashes, digest("(hash table)", "TABLE")) + encrypted(blocks, digest("(block table)", "TABLE"))
    return struct.pack("<4s2I2H4I", b"MPQ\x1a", 32, 0, 0, 15, *places) + body + tables


UNITS = sc2map.CATALOGUES.format("Unit")
ORDER = (
    "UnitGroupIssueOrder(UnitGroup(null, 2, RegionEntireMap(), UnitFilter(0, 0, 0, 0), 0), "
    'OrderTargetingPoint(AbilityCommand("attack", 0), PointFromId(1)), c_orderQueueReplace);'
)
TWO_AND_THREE = [(2, "Stalker_RL", 1), (3, "Zealot_RL", 1), (2, "Stalker", 2), (3, "Zealot", 2)]


@pytest.fixture
def write_map(monkeypatch):
    monkeypatch.setitem(sc2map.TERRAINS, hashlib.sha256(b"a lane").hexdigest()[:12], "lane")

    def write(name="mine", squads=TWO_AND_THREE, last=ORDER, files=(), claimed_size=None):
        lines = [f'{sc2map.CREATE}({n}, "{unit}", 0, {side}, PointFromId({side}));' for n, unit, side in squads]
        usual = {
            "MapScript.galaxy": "\r\n    ".join(["void InitMap () {", "// Wait(1);", *lines, last, "}"]),
            "Objects": '<All><ObjectPoint Id="1" Position="9,16,0"/><ObjectPoint Id="2" Position="23,16,0"/></All>',
            UNITS: '<Catalog><CUnit id="Zealot_RL"><LifeMax value="100"/></CUnit></Catalog>',
            "t3SyncCliffLevel": "a lane",
        }
        Path(f"{name}.SC2Map").write_bytes(archive_of(usual | dict(files), claimed_size))
        return f"{name}.SC2Map"

    return write


def test_a_map_file_gives_its_scenario(write_map):
    assert spec_of(map=write_map("2s3z")).scenario == smac_map("2s3z")
    assert spec_of(map=write_map()).scenario == smac_map("2s3z").model_copy(update={"name": "mine"})
    own = spec_of(map=write_map(squads=[(1, "Marine_RL", 1), (1, "Marine_RL", 1), (5, "Zergling", 2)], last=""))
    assert own.task.sides() == ({"marine": 2}, {"zergling": 5}) and own.scenario.enemy_order.kind == "none"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"squads": [(5, "Zealot_RL", 1), (1, "Ultralisk", 2)]}, "the simulator has no Ultralisk"),
        ({"squads": [(5, "Zealot", 1), (1, "Marine", 2)]}, "only _RL agents"),
        ({"squads": [(5, "Zealot_RL", 1)]}, "doesn't create both armies"),
        ({"squads": [(5, "Zealot_RL", 1), (10**8, "Marine", 2)]}, "over the limit of 128"),
        ({"last": "TechTreeUpgradeAddLevel(2, 1);"}, "uses TechTreeUpgradeAddLevel"),
        ({"last": ORDER.replace("attack", "move")}, "only one order"),
        ({"files": {"t3SyncCliffLevel": "hills"}}, "its terrain is none of SMAC's"),
        ({"files": {"PaintedPathingLayer": "x"}}, "its PaintedPathingLayer is not simulated"),
        ({"files": {"Objects": '<All><ObjectUnit UnitType="Pylon"/></All>'}}, "places a Pylon"),
        ({"files": {UNITS: '<C><U id="Zealot"><LifeMax value="90"/></U></C>'}}, "Zealot has a LifeMax of 90"),
        ({"files": {"Objects": "<All>"}}, "is damaged"),
        ({"files": {"MapScript.galaxy": " " * 2_000_000}}, "over the limit of 1 MB"),
        ({"files": {"MapScript.galaxy": " " * 20_000_000}, "claimed_size": 500}, "mine.SC2Map"),
    ],
)
def test_what_is_not_simulated_is_refused_by_name(refused, write_map, changes, reason):
    assert reason in refused("train", "--map", write_map(**changes))


def test_a_damaged_or_huge_archive_is_refused(refused, write_map):
    path, random = Path(write_map()), np.random.default_rng(0)
    whole = path.read_bytes()
    for size in 0, 3, 20, 100, len(whole) - 9:
        path.write_bytes(whole[:size])
        assert str(path) in refused("train", "--map", path)
    verdicts = Counter()
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place] + random.bytes(1) + whole[place + 1 :])
        try:
            verdicts[sc2map.read_sc2map(path).limit] += 1
        except emix_cli.UsageError:
            verdicts["refused"] += 1
    assert verdicts["refused"] > 100 and verdicts.keys() <= {"refused", 120}
    with path.open("ab") as file:
        file.truncate(10**9)
    assert "over the limit of 16 MB" in refused("train", "--map", path)


@pytest.mark.skipif(bool(check_maps(map_names()).remedy), reason="SMAC's maps are not in the game's folder")
def test_smacs_own_files_give_our_scenarios():
    files = (game_folder() / "Maps" / "SMAC_Maps" / f"{name}.SC2Map" for name in map_names())
    assert list(map(sc2map.read_sc2map, files)) == list(map(smac_map, map_names()))


DRAWN = {
    "name": "drawn",
    "limit": 60,
    "terrain": "lane",
    "allies": [{"unit": "marine", "count": 6, "at_least": 3, "at": [9, 16]}],
    "enemies": [{"like_allies": True, "count": 6, "at": [23, 16]}, {"unit": "marine", "at_least": 0, "at": [25, 16]}],
    "enemy_order": {"kind": "attack_move", "point": [9, 16]},
}


def sizes_in(episode, layout):
    block = layout.state["enemies"]
    return int((episode.lifetimes > 0).sum()), int((episode.state[0, block.start : block.end : 3] > 0).sum())


@pytest.mark.parametrize("order", [DRAWN["enemy_order"], {"kind": "attack_agents"}])
def test_a_scenario_draws_its_armies_sizes_for_each_episode(order):
    task = spec_of(scenario=DRAWN | {"enemy_order": order}).task
    first, again = (collect(task.open(128), RandomActor(), range(128), True) for _ in range(2))
    sizes = Counter(sizes_in(episode, task.layout) for episode, _ in first)
    assert sizes.keys() == {(n, n + extra) for n in range(3, 7) for extra in (0, 1)} and min(sizes.values()) > 6
    assert [outcome for _, outcome in first] == [outcome for _, outcome in again]
    # The enemy comes and wins, so no absent unit holds it up.
    standing = SimpleNamespace(begin=lambda *_: None, act=lambda timestep, _: timestep.alive.astype(int))
    assert all(outcome.length < 60 for _, outcome in collect(task.open(32), standing, range(32), True))
    assert not task.warnings()
    assert task.layout.setting.enemies == (("marine", 5),)


def test_drawn_sizes_train_and_are_filmed(emix):
    run = emix_cli.train(spec_of(scenario=DRAWN, agent="general", **TINY), "run")
    assert all(emix("replay", run, "--out", name).status == 0 for name in ("v.gif", "paths.png"))
    assert "isAbsent" in emix_cli.replay(run, episodes=4).html


@pytest.mark.parametrize(
    ("least", "reason"), [(7, "the group has only 6 units"), (0, "at least one unit needs a weapon, in every draw")]
)
def test_sizes_that_cannot_be_drawn_are_refused(least, reason):
    with pytest.raises(emix_cli.UsageError, match=reason):
        spec_of(scenario=DRAWN | {"allies": [DRAWN["allies"][0] | {"at_least": least}]})
