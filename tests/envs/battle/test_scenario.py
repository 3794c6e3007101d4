import re
from pathlib import Path

import pytest
import yaml

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.scenario.scenario import read_scenario, smac_map

EXAMPLE = Path(__file__).parents[3] / "docs" / "ambush.yaml"


def test_the_example_reads_as_drawn():
    scenario = read_scenario(EXAMPLE)
    assert (scenario.name, scenario.grid.width, scenario.grid.height) == ("ambush", 20, 10)
    assert list(scenario.shapes.sizes.values()) == [5, 12, 88, 131, 80]


def test_the_first_line_of_terrain_is_north():
    grid = smac_map("so_many_baneling").grid
    assert grid.admits("walks", 28, 28) and not grid.admits("walks", 28, 4)


def test_a_group_forms_the_games_spiral():
    expected = [(23, 16), (23, 15.3115), (23.6885, 16), (23, 16.6885), (22.3115, 16), (23.75, 15.25)]
    assert [slot.position for slot in smac_map("5m_vs_6m").army(of_agents=False)] == [
        pytest.approx(place) for place in expected
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"limt": 3}, "unknown key 'limt'; did you mean 'limit'?"),
        ({"limit": 2001}, "limit: input should be less than or equal to 2000"),
        ({"limit": True}, "limit can't be true"),
        ({"terrain": "lnae"}, "did you mean 'lane'?"),
        ({"terrain": "....\n...\n"}, "row 2 has 3 cells, but row 1 has 4"),
        ({"terrain": "..x.\n....\n"}, "row 1 holds 'x'"),
        ({"terrain": ("." * 65 + "\n") * 3}, "2 to 64 rows of 2 to 64 cells"),
        ({"border": 5}, "leave no room"),
        ({"allies": []}, "allies: tuple should have at least 1 item"),
        (
            {"allies": [{"unit": "marnie", "at": [3, 5]}]},
            "allies.0.unit: unknown unit 'marnie'; did you mean 'marine'?",
        ),
        ({"allies": [{"unit": "marine"}]}, "give either 'at'"),
        ({"allies": [{"unit": "marine", "count": 2, "positions": [[1, 1]]}]}, "count is 2, but there are 1"),
        ({"allies": [{"unit": "marine", "at": [9.5, 5]}]}, "can't stand at [9.5, 5.0]"),
        ({"allies": [{"unit": "marine", "at": [-1, 5]}]}, "off the map"),
        ({"allies": [{"unit": "marine", "at": [float("nan"), 5]}]}, "finite number"),
        ({"allies": [{"unit": "marine", "count": 10**9, "at": [3, 5]}]}, "less than or equal to 128"),
        ({"allies": [{"unit": "marine", "count": 100, "at": [3, 5]}] * 2}, "200 units, over the limit of 128"),
        ({"allies": [{"unit": "colossus", "count": 100, "at": [3, 5]}]}, "there is room for only"),
        ({"allies": [{"unit": "medivac", "at": [3, 5]}]}, "at least one unit needs a weapon"),
        ({"allies": [{"unit": "spine_crawler", "at": [3, 5]}]}, "a structure can't be an agent"),
        ({"enemy_order": {"kind": "attack_move"}}, "needs either 'point' or 'segment'"),
        ({"enemy_order": {"kind": "attack_move", "point": [99, 1]}}, "[99.0, 1.0] is off the terrain"),
        ({"allies": [{"at": [3, 5]}]}, "give one of 'unit', 'draw' and 'like_allies'"),
        ({"allies": [{"draw": {"marnie": 1}, "at": [3, 5]}]}, "did you mean 'marine'?"),
        ({"allies": [{"draw": {"marine": -1}, "at": [3, 5]}]}, "greater than or equal to"),
        ({"allies": [{"draw": {"marine": True}, "at": [3, 5]}]}, "a number, not true"),
        ({"allies": [{"draw": {"marine": 1, "Marine": 2}, "at": [3, 5]}]}, "marine is named twice"),
        ({"allies": [{"draw": {}, "at": [3, 5]}]}, "at least 1 item"),
        ({"allies": [{"draw": {"marine": 1, "medivac": 1}, "count": 3, "at": [3, 5]}]}, "a weapon, in every draw"),
        ({"allies": [{"draw": {"marine": 1}, "not_all": "marine", "at": [3, 5]}]}, "next to nothing else"),
        ({"allies": [{"draw": {"marine": 1}, "not_all": "zealot", "at": [3, 5]}]}, "which is not in 'draw'"),
        ({"allies": [{"like_allies": True, "at": [3, 5]}]}, "there is no such ally"),
        ({"enemies": [{"like_allies": True, "count": 6, "at": [3, 5]}]}, "there is no such ally"),
        ({"enemies": [{"unit": "spine_crawler", "within": [[1, 1], [3, 3]]}]}, "a structure needs"),
        ({"allies": [{"unit": "marine", "within": [[1, 1], [30, 3]]}]}, "[30.0, 3.0] is off the terrain"),
        ({"allies": [{"unit": "marine", "at": [3, 5], "within": [[1, 1], [3, 3]]}]}, "give either 'at'"),
        ({"starts": {"reflect": 1}}, "'starts' places every unit"),
        ({"starts": {}}, "give odds for"),
        ({"ranges": {"marine": {"sight": 5}}}, "attack (6) must be less than sight (5)"),
        ({"ranges": {"colossus": {"sight": 12}}}, "no agent is a colossus"),
        ({"type_order": ["marine"]}, "type_order must name each of"),
    ],
)
def test_a_faulty_scenario_is_refused_with_the_cause(change, message):
    path = Path("fight.yaml")
    path.write_text(yaml.safe_dump(yaml.safe_load(EXAMPLE.read_text()) | change))
    with pytest.raises(UsageError, match=rf"^fight\.yaml: .*{re.escape(message)}"):
        read_scenario(path)
