"""SMACv2's own way to name a battle: a `10gen` map, and a `capability_config` that draws its teams and places."""

from typing import Annotated, Any, Literal

from pydantic import Field

from emix_cli.base.errors import UsageError
from emix_cli.base.validation import Settings
from emix_cli.envs.battle.scenario.scenario import Scenario, smac_map, smacv2_names

RACES = "protoss", "terran", "zerg"
RACE_OF_MAP = {f"10gen_{race}": race for race in RACES}
# EPyMARL names a scenario by its file, and these three hold the smallest ones.
EPYMARLS_NAMES = {f"sc2_gen_{race}": f"{race}_5_vs_5" for race in RACES}

Size = Annotated[int, Field(ge=1)]


class _Distribution(Settings):
    """SMACv2 overwrites these three, so a config that was saved during a run has them."""

    n_units: int | None = None
    n_enemies: int | None = None
    env_key: str | None = None


class _Teams(_Distribution):
    dist_type: Literal["weighted_teams"]
    unit_types: list[str]
    weights: list[Annotated[float, Field(ge=0, le=1)]]
    exception_unit_types: Annotated[list[str], Field(max_length=1)] = []
    observe: Literal[True]


class _Places(_Distribution):
    dist_type: Literal["surrounded_and_reflect", "surrounded", "reflect_position"]
    p: Annotated[float, Field(ge=0, le=1)] | None = None  # the chance of reflected places
    map_x: Literal[32]
    map_y: Literal[32]


class _Capabilities(Settings):
    n_units: Size
    n_enemies: Size | None = None
    team_gen: _Teams
    start_positions: _Places


class _Battle(Settings):
    """The defaults are the package's."""

    capability_config: _Capabilities
    obs_own_pos: bool = False
    min_attack_range: Annotated[float, Field(ge=2)] = 2


BATTLE_KEYS = list(_Battle.model_fields)


def _draw(teams: _Teams, race: str, kinds: tuple[str, ...]) -> dict[str, Any]:
    where = "env_args.capability_config.team_gen"
    if strangers := [kind for kind in (*teams.unit_types, *teams.exception_unit_types) if kind not in kinds]:
        raise UsageError(f"{where}: 10gen_{race} has no {strangers[0]}, only {', '.join(kinds)}")
    if not len(set(teams.unit_types)) == len(teams.unit_types) == len(teams.weights):
        raise UsageError(f"{where}: give each unit type once, with one weight")
    chances = {kind: weight for kind, weight in zip(teams.unit_types, teams.weights, strict=True) if weight}
    exceptions = [kind for kind in teams.exception_unit_types if kind in chances]
    return {"draw": chances} | ({"not_all": exceptions[0]} if exceptions else {})


def _starts(places: _Places) -> dict[str, float]:
    reflect = {"surrounded": 0, "reflect_position": 1}.get(places.dist_type, places.p)
    if reflect is None:
        raise UsageError("env_args.capability_config.start_positions: surrounded_and_reflect needs p")
    return {"reflect": reflect, "surrounded": 1 - reflect}


def battle_settings(map_name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The built-in `map` that these `env_args` describe, or else a `scenario` of their own."""
    battle, race = _Battle.checked(arguments, "env_args"), RACE_OF_MAP[map_name]
    config, base = battle.capability_config, smac_map(f"{race}_5_vs_5")
    allies, enemies = config.n_units, config.n_enemies or config.n_units
    draw, name = _draw(config.team_gen, race, base.type_order or ()), f"{race}_{allies}_vs_{enemies}"
    values = base.model_dump(mode="json", exclude_none=True)
    values |= {
        "name": name,
        "allies": [{"count": allies, **draw}],
        "enemies": [{"count": min(allies, enemies), "like_allies": True}]
        + ([{"count": enemies - allies, **draw}] if enemies > allies else []),
        "starts": _starts(config.start_positions),
        "ranges": {
            kind: ranges | {"attack": max(ranges["attack"], battle.min_attack_range)}
            for kind, ranges in values["ranges"].items()
            if kind in draw["draw"]
        },
        "observe_position": battle.obs_own_pos,
    }
    scenario = Scenario.checked(values, "env_args.capability_config")
    if name in smacv2_names() and scenario.model_dump() == smac_map(name).model_dump():
        return {"map": name}
    return {"scenario": values | {"name": f"{name}_custom"}}
