"""A battle as data: the format of the built-in maps and of users' own files."""

from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from emix_cli.envs.battle.catalogue import DATA, unit_kinds
from emix_cli.envs.battle.formation import Point, Spawn, free_places
from emix_cli.envs.battle.terrain import Terrain, load_terrain
from emix_cli.envs.shapes import Shapes
from emix_cli.errors import known_name
from emix_cli.settings import Settings, read_yaml

MAX_ARMY = 128
MAX_LIMIT = 2000
ACTIONS_BEFORE_ATTACKS = 6


class Group(Settings):
    """Units of one kind: `count` of them gathered `at` a point, or one at each of `positions`."""

    unit: str
    count: Annotated[int, Field(ge=1, le=MAX_ARMY)] | None = None
    at: Point | None = None
    positions: Annotated[tuple[Point, ...], Field(min_length=1, max_length=MAX_ARMY)] | None = None

    @field_validator("unit")
    @classmethod
    def _known_unit(cls, unit: str) -> str:
        return known_name("unit", unit, unit_kinds())

    @model_validator(mode="after")
    def _placed_one_way(self) -> Self:
        if (self.at is None) == (self.positions is None):
            raise ValueError("give either 'at' (with 'count') or 'positions'")
        if self.positions and self.count not in (None, len(self.positions)):
            raise ValueError(f"count is {self.count}, but there are {len(self.positions)} positions")
        return self

    @property
    def size(self) -> int:
        return len(self.positions) if self.positions else self.count or 1


class EnemyOrder(Settings):
    """What the enemy is told, once, at the start."""

    kind: Literal["attack_move", "attack_agents", "none"]
    point: Point | None = None
    segment: tuple[Point, Point] | None = None

    @model_validator(mode="after")
    def _has_the_right_goal(self) -> Self:
        goals = (self.point is not None) + (self.segment is not None)
        if self.kind == "attack_move" and goals != 1:
            raise ValueError("attack_move needs either 'point' or 'segment'")
        if self.kind != "attack_move" and goals:
            raise ValueError(f"{self.kind} takes no 'point' or 'segment'")
        return self

    @property
    def goal_ends(self) -> tuple[Point, ...]:
        return self.segment or ((self.point, self.point) if self.point else ())


Army = Annotated[tuple[Group, ...], Field(min_length=1, max_length=MAX_ARMY)]


class Scenario(Settings):
    name: Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]+$", max_length=80, coerce_numbers_to_str=True)]
    limit: Annotated[int, Field(ge=1, le=MAX_LIMIT)]
    terrain: str
    border: Annotated[int, Field(ge=0)] = 0
    allies: Army
    enemies: Army
    enemy_order: EnemyOrder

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
            if not any(unit_kinds()[group.unit].weapon for group in army):
                raise ValueError(f"{side}: at least one unit needs a weapon")
        if any(unit_kinds()[group.unit].speed == 0 for group in self.allies):
            raise ValueError("allies: a structure can't be an agent")
        if min(self.playable_size) < 2:
            raise ValueError(f"border: {self.border} cells on each side leave no room")
        for point in self.enemy_order.goal_ends:
            if not self.grid.contains(*point):
                raise ValueError(f"enemy_order: {list(point)} is off the terrain")
        _ = self.spawns
        return self

    @property
    def grid(self) -> Terrain:
        return load_terrain(self.terrain)

    @property
    def playable_size(self) -> tuple[int, int]:
        return self.grid.width - 2 * self.border, self.grid.height - 2 * self.border

    @cached_property
    def spawns(self) -> tuple[list[Spawn], list[Spawn]]:
        """The agents in SMAC's order (kind, x, y), and the enemies in order of creation."""
        placed: list[Spawn] = []
        for side, army in ("allies", self.allies), ("enemies", self.enemies):
            for number, group in enumerate(army):
                placed += self._place(group, placed, side == "allies", f"{side}.{number}")
        n_agents = sum(group.size for group in self.allies)
        return sorted(placed[:n_agents], key=lambda spawn: (spawn.name, spawn.position)), placed[n_agents:]

    def _place(self, group: Group, placed: list[Spawn], is_agent: bool, label: str) -> list[Spawn]:
        kind = unit_kinds()[group.unit].for_side(is_agent)
        positions = group.positions or ()
        for point in [group.at] if group.at else positions:
            if not self.grid.admits(kind.locomotion, *point):
                raise ValueError(f"{label}: a {group.unit} can't stand at {list(point)}, in a wall or off the map")
        if group.at:
            positions = tuple(islice(free_places(kind, group.at, self.grid, placed), group.size))
            if len(positions) < group.size:
                raise ValueError(f"{label}: there is room for only {len(positions)} of {group.size} units")
        return [Spawn(group.unit, kind, position) for position in positions]

    def type_bits(self, of_agents: bool) -> list[str]:
        """The kinds that a side's one-hot tells apart, bit 0 first. Empty when both armies are uniform."""
        sides = [{group.unit for group in army} for army in (self.allies, self.enemies)]
        if all(len(side) == 1 for side in sides):
            return []
        names = sorted(sides[0] | sides[1])
        # SMAC numbers these two by their stock ids when they are enemies.
        return names[::-1] if names == ["stalker", "zealot"] and not of_agents else names

    def has_shields(self, of_agents: bool) -> bool:
        return any(unit_kinds()[group.unit].shields for group in (self.allies if of_agents else self.enemies))

    @property
    def shapes(self) -> Shapes:
        n_agents, n_enemies = map(len, self.spawns)
        ally_extras, enemy_extras = (self.has_shields(side) + len(self.type_bits(side)) for side in (True, False))
        n_actions = ACTIONS_BEFORE_ATTACKS + n_enemies
        return Shapes(
            n_agents=n_agents,
            n_actions=n_actions,
            obs_size=4 + n_enemies * (5 + enemy_extras) + (n_agents - 1) * (5 + ally_extras) + 1 + ally_extras,
            state_size=n_agents * (4 + ally_extras + n_actions) + n_enemies * (3 + enemy_extras),
            episode_limit=self.limit,
        )


def read_scenario(path: Path) -> Scenario:
    return Scenario.checked({"name": path.stem} | read_yaml(path), path)


def map_names() -> list[str]:
    return sorted(path.stem for path in (DATA / "maps").glob("*.yaml"))


@cache
def smac_map(name: str) -> Scenario:
    return read_scenario(DATA / "maps" / f"{known_name('map', name, map_names())}.yaml")


def is_scenario_file(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml", ".json"))


def find_scenario(name_or_file: str) -> Scenario:
    return read_scenario(Path(name_or_file)) if is_scenario_file(name_or_file) else smac_map(name_or_file)
