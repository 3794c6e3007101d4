import pytest

from emix_cli.base.errors import UsageError
from emix_cli.base.validation import read_yaml
from emix_cli.spec.layers import merge
from tests.spec.test_pymarl import has, read
from tests.support import DATA, spec_of

FILE = DATA / "field" / "smacv2_file.yaml"
CONFIG = "env_args.capability_config"


def test_sizes_set_over_the_file_name_another_built_in_battle():
    assert read(FILE, f"{CONFIG}.n_units=20", f"{CONFIG}.n_enemies=23")[0]["map"] == "protoss_20_vs_23"
    assert has(read(FILE, map="3m")[0], map="3m", env_args=None)


def test_the_order_of_unit_types_does_not_count_and_epo_is_passed_on():
    teams = {"unit_types": ["zergling", "baneling", "hydralisk"], "weights": [0.45, 0.1, 0.45]}
    changes = {"map_name": "10gen_zerg", "prob_obs_enemy": 0.0, "action_mask": False}
    changes["capability_config"] = {"team_gen": teams | {"exception_unit_types": ["baneling"]}}
    settings, _ = read(merge(read_yaml(FILE), {"env_args": changes}))
    assert has(settings, map="zerg_10_vs_11", env_args={"prob_obs_enemy": 0, "action_mask": False})


def test_any_other_battle_becomes_a_scenario():
    changes = "n_units=3", "n_enemies=4", "team_gen.weights=[0, 1, 0]", "start_positions.p=0.25"
    settings, _ = read(FILE, *(f"{CONFIG}.{change}" for change in changes), "env_args.min_attack_range=3")
    scenario = spec_of(scenario=settings["scenario"]).task.scenario
    assert (scenario.name, scenario.layout.n_agents, scenario.layout.n_enemies) == ("protoss_3_vs_4_custom", 3, 4)
    assert scenario.kinds(of_agents=False) == {"zealot"} and scenario.ranges["zealot"].attack == 3
    assert (scenario.starts.reflect, scenario.starts.surrounded, scenario.layout.type_bits) == (0.25, 0.75, 3)
    assert not read(FILE, "env_args.obs_own_pos=false")[0]["scenario"]["observe_position"]


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        (f"{CONFIG}.enemy_mask.dist_type=mask", "unknown key 'enemy_mask'"),
        (f"{CONFIG}.team_gen.dist_type=all_teams", "should be 'weighted_teams'"),
        (f"{CONFIG}.team_gen.observe=false", "observe"),
        (f"{CONFIG}.team_gen.weights=[1]", "with one weight"),
        (f"{CONFIG}.start_positions.map_x=64", "map_x"),
        ("env_args.map_name=10gen_zerg", "10gen_zerg has no stalker"),
        ("env_args.fully_observable=true", "fully_observable=True"),
        ("env_args.conic_fov=true", "conic"),
    ],
)
def test_what_cannot_be_played_is_named(assignment, cause):
    with pytest.raises(UsageError, match=cause):
        read(FILE, assignment)
