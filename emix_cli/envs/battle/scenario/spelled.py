"""Battles whose names spell their armies, such as 4m and 2s4z_vs_3s4z."""

import math
import re
from functools import cache, lru_cache
from typing import Any

from emix_cli.base.errors import UsageError
from emix_cli.base.validation import read_yaml
from emix_cli.envs.battle.scenario.catalogue import DATA
from emix_cli.envs.battle.scenario.scenario import Scenario, battle_names, map_names, smac_map
from emix_cli.envs.battle.scenario.spawning import USUAL_LIMIT, Squad, scenario_of

LETTERS = {
    **{"m": "marine", "s": "stalker", "z": "zealot", "c": "colossus"},
    **{"h": "hydralisk", "zg": "zergling", "b": "baneling"},
}
GROUP = r"([1-9][0-9]{0,5})(zg|[mszchb])"
# A battle of the same kinds as one of these has its ground, its starting points and its order. Any other has 3m's.
MODELS = "3s_vs_3z", "2c_vs_64zg", "6h_vs_8z"


@cache
def _papers() -> dict[str, Any]:
    return read_yaml(DATA / "papers.yaml")


def paper_limits() -> dict[str, int]:
    """Of the maps of ODIS and MAIC, by name."""
    return dict(_papers()["odis"] | _papers()["maic"])


def spelled_name(name: str) -> str | None:
    """In its usual letter case. None unless it names a battle that is made from its name."""
    if name.lower() in map(str.lower, battle_names()):
        return None
    if re.fullmatch(f"({GROUP}){{1,7}}(_vs_({GROUP}){{1,7}})?", name.lower()):
        return name.lower()
    return next((known for known in _papers()["armies"] if known.lower() == name.lower()), None)


def _armies_in(name: str) -> list[dict[str, int]]:
    sides = [re.findall(GROUP, side) for side in name.split("_vs_")]
    armies = [{LETTERS[letter]: int(count) for count, letter in side} for side in sides]
    if list(map(len, armies)) != list(map(len, sides)):
        raise UsageError(f"{name} names one kind twice in an army")
    return [armies[0], armies[-1]]


@lru_cache(maxsize=256)
def spelled_battle(name: str) -> Scenario:
    allies, enemies = _papers()["armies"].get(name) or _armies_in(name)
    alike = (m for m in map(smac_map, MODELS) if (m.kinds(True), m.kinds(False)) == (set(allies), set(enemies)))
    model = next(alike, smac_map("3m"))
    ours, theirs = (
        [Squad(unit, count, like[0].at or (0, 0)) for unit, count in army.items()]
        for army, like in ((allies, model.allies), (enemies, model.enemies))
    )
    limit = paper_limits().get(name, max(model.limit, USUAL_LIMIT))
    return scenario_of(name, limit, model.terrain, ours, theirs, model.enemy_order.model_dump(exclude_none=True))


@lru_cache(maxsize=256)
def nearest_map(name: str) -> str:
    """Of SMAC's maps, the most like a spelled battle: by its kinds, then by who outnumbers whom, then by its size."""
    ours = spelled_battle(name)

    def distance(other: Scenario) -> tuple[int, bool, float]:
        (agents, enemies), (their_agents, their_enemies) = (
            (s.layout.n_agents, s.layout.n_enemies) for s in (ours, other)
        )
        kinds = sum(len(ours.kinds(side) ^ other.kinds(side)) for side in (True, False))
        odds = abs(math.log(enemies / agents * their_agents / their_enemies))
        return (
            kinds,
            (enemies > agents) != (their_enemies > their_agents),
            4 * odds + abs(math.log(agents / their_agents)),
        )

    return min(map(smac_map, map_names()), key=distance).name


def is_battle_name(name: str | None) -> bool:
    return bool(name and (name in battle_names() or spelled_name(name) == name))


def named_battle(name: str) -> Scenario:
    """A built-in battle, or one that is spelled."""
    return spelled_battle(spelled) if (spelled := spelled_name(name)) else smac_map(name)
