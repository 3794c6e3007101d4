"""A battle as data: the format of the built-in maps and of users' own files."""

from collections import Counter
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from emix_cli.base.errors import known_name
from emix_cli.base.validation import Settings, read_yaml
from emix_cli.envs.battle.scenario.armies import (
    MAX_ARMY,
    Army,
    EachUnitOnce,
    EnemyOrder,
    Group,
    Ranges,
    Starts,
    UnitName,
)
from emix_cli.envs.battle.scenario.catalogue import DATA, unit_kinds
from emix_cli.envs.battle.scenario.formation import Point, Spawn, free_places
from emix_cli.envs.battle.scenario.terrain import Terrain, load_terrain
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS, Layout, Setting
from emix_cli.envs.shapes import Shapes

MAX_LIMIT = 2000


class Slot(NamedTuple):
    """One unit of an army, before any draw."""

    is_agent: bool
    group: Group
    ends_group: bool
    copies: int | None  # the agent's slot whose kind it takes
    kinds_from: Group  # its own group, or that agent's
    position: Point | None  # if that is the same in every episode
    presence: float  # the chance that an episode has it


class Scenario(Settings):
    """Keys that the first release lacked default to None, so that a stored scenario is written back as it was."""

    name: Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]+$", max_length=80, coerce_numbers_to_str=True)]
    limit: Annotated[int, Field(ge=1, le=MAX_LIMIT)]
    terrain: str
    border: Annotated[int, Field(ge=0)] = 0
    allies: Army
    enemies: Army
    enemy_order: EnemyOrder
    starts: Starts | None = None
    ranges: Annotated[dict[UnitName, Ranges], EachUnitOnce] | None = None
    type_order: tuple[UnitName, ...] | None = None
    observe_position: bool | None = None
    reward_regeneration: bool | None = None

    @field_validator("terrain")
    @classmethod
    def _readable_terrain(cls, terrain: str) -> str:
        load_terrain(terrain)
        return "\n".join(terrain.split())

    @model_validator(mode="after")
    def _can_be_fought(self) -> Self:
        for side, army in ("allies", self.allies), ("enemies", self.enemies):
            if (size := sum(group.size for group in army)) > MAX_ARMY:
                raise ValueError(f"{side}: {size} units, over the limit of {MAX_ARMY} a side")
        if min(self.playable_size) < 2:
            raise ValueError(f"border: {self.border} cells on each side leave no room")
        if any(slot.position is None for slot in self.slots) and not self.grid.has_ground_inside(self.border):
            raise ValueError("terrain: there is no open ground to start on")
        for point in self.enemy_order.goal_ends:
            if not self.grid.contains(*point):
                raise ValueError(f"enemy_order: {list(point)} is off the terrain")
        if any(unit_kinds()[name].speed == 0 for group in self.allies for name in group.chances):
            raise ValueError("allies: a structure can't be an agent")
        for side, of_agents in ("allies", True), ("enemies", False):
            if not self._is_always_armed(of_agents):
                raise ValueError(f"{side}: at least one unit needs a weapon, in every draw")
        kinds = self.kinds(of_agents=True) | self.kinds(of_agents=False)
        if self.type_order is not None and not len(set(self.type_order) | kinds) == len(self.type_order):
            raise ValueError(f"type_order must name each of {', '.join(sorted(kinds))}, and no unit twice")
        if idle := set(self.ranges or ()) - self.kinds(of_agents=True):
            raise ValueError(f"ranges: no agent is a {min(idle)}, and only agents observe")
        return self

    def _is_always_armed(self, of_agents: bool) -> bool:
        groups = [slot.kinds_from for slot in self.army(of_agents) if slot.presence == 1]
        for group in groups:
            # `not_all` holds only for a whole group, and a copy may take part of one.
            ruled_out = group.not_all if sum(other is group for other in groups) == group.size else None
            if all(unit_kinds()[name].weapon or name == ruled_out for name in group.chances):
                return True
        return False

    @property
    def grid(self) -> Terrain:
        return load_terrain(self.terrain)

    @property
    def playable_size(self) -> tuple[int, int]:
        return self.grid.width - 2 * self.border, self.grid.height - 2 * self.border

    @cached_property
    def slots(self) -> list[Slot]:
        """In order of creation, agents first."""
        slots: list[Slot] = []
        placed: list[Spawn] = []
        for side, army in ("allies", self.allies), ("enemies", self.enemies):
            is_agent, first = side == "allies", len(slots)
            for number, group in enumerate(army):
                label, start = f"{side}.{number}", len(slots) - first
                if group.like_allies and (is_agent or start + group.size > first):
                    raise ValueError(f"{label}: like_allies makes enemy n like ally n, and there is no such ally")
                copied = range(start, start + group.size) if group.like_allies else [None] * group.size
                sources = [group if ally is None else slots[ally].group for ally in copied]
                places = self._place(group, {name for each in sources for name in each.chances}, placed, label)
                for member, (ally, source, place) in enumerate(zip(copied, sources, places, strict=True), 1):
                    presence = group.presence(member) if ally is None else slots[ally].presence
                    slots.append(Slot(is_agent, group, member == group.size, ally, source, place, presence))
        return slots

    def _place(self, group: Group, names: set[str], placed: list[Spawn], label: str) -> list[Point | None]:
        """The places that are known before any draw. Units of a known kind are added to `placed`."""
        if self.starts and group.placings:
            raise ValueError(f"{label}: 'starts' places every unit, so leave out 'at', 'positions' and 'within'")
        if not self.starts and group.placings != 1:
            raise ValueError(f"{label}: give either 'at' (with 'count'), 'positions' or 'within'")
        for name in sorted(names):
            if unit_kinds()[name].speed == 0 and group.least < group.size:
                raise ValueError(f"{label}: a structure is in every episode, so it takes no 'at_least'")
            if unit_kinds()[name].speed == 0 and not (group.unit and (group.at or group.positions)):
                raise ValueError(f"{label}: a structure needs 'unit', and 'at' or 'positions'")
            for point in [group.at] if group.at else group.positions or ():
                if not self.grid.admits(unit_kinds()[name].locomotion, *point):
                    raise ValueError(f"{label}: a {name} can't stand at {list(point)}, in a wall or off the map")
        for x, y in group.within or ():
            if not (0 <= x <= self.grid.width and 0 <= y <= self.grid.height):
                raise ValueError(f"{label}: {[x, y]} is off the terrain")
        if group.positions:
            places: list[Point | None] = list(group.positions)
        elif group.at and group.unit:
            places = list(islice(free_places(unit_kinds()[group.unit], group.at, self.grid, placed), group.size))
            if len(places) < group.size:
                raise ValueError(f"{label}: there is room for only {len(places)} of {group.size} units")
        else:
            return [None] * group.size
        placed += [Spawn(group.unit, unit_kinds()[group.unit], place) for place in places if group.unit and place]
        return places

    def army(self, of_agents: bool) -> list[Slot]:
        return [slot for slot in self.slots if slot.is_agent == of_agents]

    def kinds(self, of_agents: bool) -> set[str]:
        """All that a side may field."""
        return {name for slot in self.army(of_agents) for name in slot.kinds_from.chances}

    @property
    def follows_smacv2(self) -> bool:
        """Where the two packages differ."""
        return self.reward_regeneration is False

    @property
    def has_like_armies(self) -> bool:
        """Whether both sides field the same units, in every draw."""
        allies, enemies = self.army(of_agents=True), self.army(of_agents=False)
        ours = [(slot.presence == 1 and slot.group.unit) or number for number, slot in enumerate(allies)]
        return Counter(ours) == Counter(
            (slot.presence == 1 and slot.kinds_from.unit) or slot.copies for slot in enemies
        )

    def mean_army(self, of_agents: bool) -> tuple[tuple[str, float], ...]:
        """How many a side has of each kind, on average over the draws."""
        counts = dict.fromkeys(sorted(self.kinds(of_agents)), 0.0)
        for slot in self.army(of_agents):
            for name, share in slot.kinds_from.shares.items():
                counts[name] += share * slot.presence
        return tuple(counts.items())

    @property
    def setting(self) -> Setting:
        ranges = {name: (self.ranges or {}).get(name, Ranges()) for name in sorted(self.kinds(of_agents=True))}
        return Setting(
            allies=self.mean_army(of_agents=True),
            enemies=self.mean_army(of_agents=False),
            ranges=tuple((name, own.sight, own.attack) for name, own in ranges.items()),
            open_share=self.grid.open_share,
            enemy_hunts=self.enemy_order.kind in ("attack_agents", "attack_nearest"),
        )

    def type_bits(self, of_agents: bool) -> list[str]:
        """The kinds that a side's one-hot tells apart, bit 0 first. Empty when both armies are uniform."""
        if self.type_order is not None:
            return list(self.type_order)
        sides = self.kinds(of_agents=True), self.kinds(of_agents=False)
        if all(len(side) == 1 for side in sides):
            return []
        names = sorted(sides[0] | sides[1])
        # SMAC numbers these two by their stock ids when they are enemies.
        return names[::-1] if names == ["stalker", "zealot"] and not of_agents else names

    @cached_property
    def layout(self) -> Layout:
        n_agents, n_enemies = len(self.army(of_agents=True)), len(self.army(of_agents=False))
        # SMACv2 gives a healer an action for every ally. SMAC doesn't.
        draws_healers = any(unit_kinds()[name].healer for group in self.allies for name in group.draw or ())
        shields = [any(unit_kinds()[name].shields for name in self.kinds(side)) for side in (True, False)]
        return Layout(
            n_agents=n_agents,
            n_enemies=n_enemies,
            n_actions=ACTIONS_BEFORE_ATTACKS + max(n_enemies, n_agents * draws_healers),
            ally_shields=shields[0],
            enemy_shields=shields[1],
            ally_kinds=tuple(self.type_bits(of_agents=True)),
            enemy_kinds=tuple(self.type_bits(of_agents=False)),
            own_position=bool(self.observe_position),
            has_healers=any(unit_kinds()[name].healer for name in self.kinds(of_agents=True)),
            setting=self.setting,
        )

    @property
    def shapes(self) -> Shapes:
        layout = self.layout
        return Shapes(layout.n_agents, layout.n_actions, layout.obs_size, layout.state_size, self.limit, layout)

    def __hash__(self) -> int:
        """Pydantic's own would fail on the dicts."""
        return hash((self.name, self.terrain))


def read_scenario(path: Path) -> Scenario:
    return Scenario.checked({"name": path.stem} | read_yaml(path), path)


def map_names() -> list[str]:
    """SMAC's."""
    return sorted(path.stem for path in (DATA / "maps").glob("*.yaml"))


def smacv2_names() -> list[str]:
    """By race, then size."""
    names = (path.stem for path in (DATA / "smacv2").glob("*.yaml"))
    return sorted(names, key=lambda name: (name.partition("_")[0], len(name), name))


def battle_names() -> list[str]:
    return map_names() + smacv2_names()


@cache
def smac_map(name: str) -> Scenario:
    """A built-in battle."""
    name = known_name("map", name, battle_names())
    return read_scenario(DATA / ("maps" if name in map_names() else "smacv2") / f"{name}.yaml")
