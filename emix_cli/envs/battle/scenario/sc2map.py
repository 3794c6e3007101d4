"""A scenario from a map of SMAC's kind. Whatever else a map may do is refused by name."""

import hashlib
import math
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.scenario.archives import DAMAGE, Archive
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.formation import Point
from emix_cli.envs.battle.scenario.scenario import Scenario, map_names, smac_map
from emix_cli.envs.battle.scenario.spawning import USUAL_LIMIT, Squad, scenario_of
from emix_cli.envs.battle.scenario.spelled import paper_limits, spelled_battle, spelled_name

# By a digest of the map's cliff levels. Where a unit can walk follows from those by rules that only the game has.
TERRAINS = {
    "c027671adbb4": "lane",
    "7c25663f1d25": "plateau",
    "f2d146900bfd": "arena",
    "3968265b9315": "spine_yard",
    "ee6f88f90add": "open_field",
    "059139f54ab1": "small_yard",
    "c7ea6095ef12": "corridor",
    "cfe033a54bee": "diagonal_bridge",
}
AGENTS, ENEMY = "1", "2"
CATALOGUES = "Base.SC2Data\\GameData\\{}Data.xml"
UNSIMULATED_FILES = "PaintedPathingLayer", *map(CATALOGUES.format, ["Weapon", "Effect", "Behavior", "Abil", "Upgrade"])
FIGURES = {"LifeMax": "life", "LifeStart": "life", "LifeArmor": "armor", "Speed": "speed", "Radius": "radius"}
FIGURES |= {"ShieldsMax": "shields", "ShieldsStart": "shields", "LifeRegenRate": "life_regen"}
WEAPONS = {
    **{"marine": "GuassRifle", "marauder": "PunisherGrenades", "zealot": "PsiBlades", "stalker": "ParticleDisruptors"},
    **{"colossus": "ThermalLances", "zergling": "Claws", "baneling": "VolatileBurst"},
    "hydralisk": "HydraliskMelee NeedleSpines",
}
CREATE = "libNtve_gf_CreateUnitsWithDefaultFacing"
# Everything that the scripts of SMAC's own maps call, besides their own functions.
KNOWN_CALLS = {
    *(CREATE, "if", "InitMap", "InitLibs", "InitGlobals", "InitTriggers", "libNtve_InitLib", "VisEnable"),
    *("TriggerCreate", "TriggerAddEventMapInit", "TriggerAddEventUnitDied", "PointFromId", "RegionEntireMap"),
    *("UnitGroup", "UnitFilter", "UnitGroupCount", "UnitGroupEmpty", "UnitGroupClear", "UnitGroupAdd"),
    *("UnitLastCreated", "UnitGroupIssueOrder", "AbilityCommand", "OrderTargetingPoint", "OrderTargetingUnitGroup"),
    "libNtve_gf_RandomPointBetweenPoints",
}
POINT = r"PointFromId\((\d+)\)"


def _kind_of(unit: str) -> str:
    """The agents' copies end in _RL, and one of SMAC's maps misspells the colossus."""
    plain = unit.removesuffix("_RL").lower().replace("colosus", "colossus")
    if name := next((name for name in unit_kinds() if name.replace("_", "") == plain), None):
        return name
    raise UsageError(f"the simulator has no {unit.removesuffix('_RL')}")


def _statements(script: str) -> list[str]:
    """Without comments, and without the functions that nothing calls."""
    script = re.sub(r"//.*", "", script)
    called = set(re.findall(r"^[ \t]+(gf_\w+)\(", script, re.MULTILINE))
    statements, is_used = [], True
    for line in script.splitlines():
        if begun := re.match(r"\w+ (\w+) \(.*\{", line):
            is_used = begun[1] in called or not begun[1].startswith("gf_")
        statements += [line.strip()] * is_used
    return statements


def _points(objects: bytes) -> dict[str, Point]:
    points = {}
    for placed in ElementTree.fromstring(objects):
        if placed.tag == "ObjectPoint":
            x, y, *_ = map(float, placed.attrib["Position"].split(","))
            points[placed.attrib["Id"]] = x, y
        elif placed.tag != "ObjectCamera":
            name = placed.get("UnitType") or placed.get("Type") or placed.tag
            raise UsageError(f"it places a {name} on the ground, and only units that its script creates are simulated")
    return points


def _squads(statements: list[str], points: dict[str, Point]) -> dict[str, list[Squad]]:
    squads: dict[str, list[Squad]] = {AGENTS: [], ENEMY: []}
    for statement in (each for each in statements if CREATE in each):
        made = re.fullmatch(rf'{CREATE}\((\d{{1,9}}), "(\w+)", \w+, ([12]), {POINT}\);', statement)
        if not made or made[2].endswith("_RL") != (made[3] == AGENTS):
            raise UsageError(f"only _RL agents and stock enemies at fixed points are simulated, not {statement[:200]}")
        army, squad = squads[made[3]], Squad(_kind_of(made[2]), int(made[1]), points[made[4]])
        if army and (army[-1].unit, army[-1].at) == (squad.unit, squad.at):
            squad = squad._replace(size=squad.size + army.pop().size)
        army.append(squad)
    if not all(squads.values()):
        raise UsageError("its script doesn't create both armies; for SMACv2, name a battle such as protoss_5_vs_5")
    return squads


def _enemy_order(statements: list[str], points: dict[str, Point]) -> dict[str, Any]:
    if not (orders := [each for each in statements if "UnitGroupIssueOrder" in each]):
        return {"kind": "none"}
    whole_army = r"UnitGroupIssueOrder\(UnitGroup\(null, 2, RegionEntireMap\(\), .*, 0\), OrderTargeting"
    given = re.fullmatch(
        rf'{whole_army}(\w+)\(AbilityCommand\("attack", 0\), (.*)\), c_orderQueueReplace\);', orders[0]
    )
    if given and not orders[1:]:
        goals = [points[number] for number in re.findall(POINT, given[2])]
        if given[1] == "UnitGroup" and given[2] == "gv_allies":
            return {"kind": "attack_agents"}
        if given[1] == "Point" and goals:
            return {"kind": "attack_move"} | ({"segment": goals} if goals[1:] else {"point": goals[0]})
    raise UsageError(f"only one order for the whole enemy to attack is simulated, not {orders[-1][-200:]}")


def _refuse_changed_units(catalogue: bytes, units: set[str]) -> None:
    for unit in (each for each in ElementTree.fromstring(catalogue) if each.get("id") in units):
        name = unit.attrib["id"]
        kind = unit_kinds()[_kind_of(name)].for_side(name.endswith("_RL"))
        for field in unit:
            if field.tag in FIGURES:
                theirs, ours = float(field.attrib["value"]), getattr(kind, FIGURES[field.tag])
                if not math.isclose(theirs, ours, abs_tol=1e-3):
                    raise UsageError(f"its {name} has a {field.tag} of {theirs:g}, and the simulator's has {ours:g}")
            elif field.tag == "WeaponArray" and field.get("Link") not in WEAPONS.get(_kind_of(name), "").split():
                raise UsageError(f"its {name} has the weapon {field.get('Link')}, and the simulator's has not")


def _read(path: Path) -> Scenario:
    archive = Archive(path)
    statements = _statements(archive.read("MapScript.galaxy").decode())
    if max(map(len, statements), default=0) > 1000:
        raise UsageError("its script has a line of over 1,000 characters")
    units = {unit for each in statements for unit in re.findall(r'Create\w*\([^"]*"(\w+)", ', each)}
    for unit in sorted(units):
        _kind_of(unit)
    for call in re.findall(r"\b([A-Za-z]\w*) ?\(", "\n".join(statements)):
        if call not in KNOWN_CALLS and not call.startswith(("gf_", "gt_")):
            raise UsageError(f"its script uses {call}, which is not simulated")
    if extra := next(filter(archive.has, UNSIMULATED_FILES), None):
        raise UsageError(f"its {extra.rpartition(chr(92))[2]} is not simulated")
    if not (terrain := TERRAINS.get(hashlib.sha256(archive.read("t3SyncCliffLevel")).hexdigest()[:12])):
        raise UsageError("its terrain is none of SMAC's own, and only those are simulated; draw it in a scenario file")
    _refuse_changed_units(archive.read(CATALOGUES.format("Unit")), units)
    points = _points(archive.read("Objects"))
    squads, order = _squads(statements, points), _enemy_order(statements, points)
    return scenario_of(path.stem, USUAL_LIMIT, terrain, squads[AGENTS], squads[ENEMY], order)


def read_sc2map(path: Path) -> Scenario:
    """A map holds no step limit. One that SMAC, ODIS or MAIC has gets theirs."""
    try:
        scenario = _read(path)
    except UsageError as error:
        raise UsageError(f"{path}: {str(error).removeprefix(f'{path.stem}: ')}") from None
    except (*DAMAGE, ElementTree.ParseError) as error:
        raise UsageError(f"{path} is damaged: {type(error).__name__}: {error}") from None
    named = [spelled_battle(name)] if (name := spelled_name(path.stem) or "") in paper_limits() else []
    for known in (*named, *map(smac_map, map_names())):
        if known.model_dump(exclude={"name", "limit"}) == scenario.model_dump(exclude={"name", "limit"}):
            return known if known.name == scenario.name else scenario.model_copy(update={"limit": known.limit})
    return scenario
