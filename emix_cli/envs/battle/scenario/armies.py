"""The parts of a scenario file: groups of units, their ranges, where they start and what the enemy is told."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from emix_cli.base.errors import known_name
from emix_cli.base.validation import Settings
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.formation import Point

MAX_ARMY = 128


def _not_a_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"give a number, not {str(value).lower()}")
    return value


def _each_unit_once(by_unit: Any) -> Any:
    """Names are read in any letter case, so one spelling would silently replace another."""
    names = [str(name).lower() for name in by_unit] if isinstance(by_unit, dict) else []
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{name} is named twice")
    return by_unit


EachUnitOnce = BeforeValidator(_each_unit_once)
UnitName = Annotated[str, AfterValidator(lambda name: known_name("unit", name, unit_kinds()))]
Odds = Annotated[float, BeforeValidator(_not_a_boolean), Field(ge=1e-6, le=1e6)]
Reach = Annotated[float, Field(ge=0.1, le=100)]


class Group(Settings):
    """`count` units. They are of one kind, or drawn each episode, or copies of the allies' draw.

    With `at_least`, each episode draws how many of them there are, from that number to `count`.
    """

    unit: UnitName | None = None
    draw: Annotated[dict[UnitName, Odds], Field(min_length=1), EachUnitOnce] | None = None
    not_all: UnitName | None = None
    like_allies: Literal[True] | None = None
    count: Annotated[int, Field(ge=1, le=MAX_ARMY)] | None = None
    at_least: Annotated[int, Field(ge=0)] | None = None
    at: Point | None = None
    positions: Annotated[tuple[Point, ...], Field(min_length=1, max_length=MAX_ARMY)] | None = None
    within: tuple[Point, Point] | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if [self.unit, self.draw, self.like_allies].count(None) != 2:
            raise ValueError("give one of 'unit', 'draw' and 'like_allies'")
        if self.not_all and self.not_all not in (self.draw or ()):
            raise ValueError(f"not_all is {self.not_all}, which is not in 'draw'")
        if self.not_all and (self.chances[self.not_all] ** self.size > 0.99):
            raise ValueError(f"not_all is {self.not_all}, but 'draw' gives next to nothing else")
        if self.positions and self.count not in (None, len(self.positions)):
            raise ValueError(f"count is {self.count}, but there are {len(self.positions)} positions")
        if self.at_least is not None and (self.like_allies or self.not_all):
            raise ValueError("at_least can't be given with 'like_allies' or 'not_all'")
        if self.least > self.size:
            raise ValueError(f"at_least is {self.at_least}, but the group has only {self.size} units")
        return self

    @property
    def size(self) -> int:
        return len(self.positions) if self.positions else self.count or 1

    @property
    def least(self) -> int:
        return self.size if self.at_least is None else self.at_least

    def presence(self, member: int) -> float:
        """The chance that its unit of this number, from 1, is in an episode."""
        return min((self.size - member + 1) / (self.size - self.least + 1), 1)

    @property
    def placings(self) -> int:
        """In how many ways it is told where to start."""
        return 3 - [self.at, self.positions, self.within].count(None)

    @property
    def chances(self) -> dict[str, float]:
        """Of each kind in one unit's draw. By name, so that the order of a file's keys changes no episode."""
        odds = {self.unit: 1.0} if self.unit else self.draw or {}
        return {name: odds[name] / sum(sorted(odds.values())) for name in sorted(odds)}

    @property
    def shares(self) -> dict[str, float]:
        """Of each kind among its units in the long run, which `not_all` shifts."""
        redrawn = self.chances[self.not_all] ** self.size if self.not_all else 0
        return {name: (p - redrawn * (name == self.not_all)) / (1 - redrawn) for name, p in self.chances.items()}


class Starts(Settings):
    """The odds of each of SMACv2's two ways to place both armies."""

    reflect: Annotated[float, Field(ge=0, le=1e6)] = 0
    surrounded: Annotated[float, Field(ge=0, le=1e6)] = 0

    @model_validator(mode="after")
    def _has_a_way(self) -> Self:
        if not self.reflect + self.surrounded:
            raise ValueError("give odds for 'reflect', 'surrounded' or both")
        return self


class Ranges(Settings):
    """How far an agent sees, and how far its mask lets it aim, from centre to centre. Weapons are not affected."""

    sight: Reach = 9
    attack: Reach = 6

    @model_validator(mode="after")
    def _aims_at_what_it_sees(self) -> Self:
        if self.attack >= self.sight:
            raise ValueError(f"attack ({self.attack:g}) must be less than sight ({self.sight:g})")
        return self


class EnemyOrder(Settings):
    kind: Literal["attack_move", "attack_agents", "attack_nearest", "none"]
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
