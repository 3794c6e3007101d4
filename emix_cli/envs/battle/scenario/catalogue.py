"""The kinds of unit, as data/units.yaml describes them."""

from functools import cache
from pathlib import Path
from typing import Literal

from emix_cli.base.validation import Settings, read_yaml

DATA = Path(__file__).parents[1] / "data"

Attribute = Literal["armored", "biological", "light", "structure"]


class Weapon(Settings):
    effect: Literal["instant", "missile", "blast", "beams"] = "instant"
    range: float
    range_slop: float = 1
    scan_range: float
    period: float
    damage: float
    bonus: dict[Attribute, float] = {}
    hits_air: bool = False
    turret: bool = False  # it keeps its aim while the unit walks, and fires unbidden while the unit is idle
    windup_loops: int
    hold_loops: int
    second_hit_loops: int = 0
    missile_speed: float = 0
    missile_extra_loops: int = 0
    missile_offset: float = 0
    splash: float = 0


class Healer(Settings):
    range: float
    range_slop: float = 1
    scan_range: float
    life_per_second: float
    energy_per_life: float
    min_energy: float
    energy_start: float
    energy_max: float
    energy_regen: float


class UnitKind(Settings):
    life: float
    life_regen: float = 0
    shields: float = 0
    armor: float = 0
    radius: float
    wall_radius: float | None = None
    speed: float
    acceleration: float = 1000
    turn_rate: float = 999.8437
    facing: float = 270
    attributes: tuple[Attribute, ...]
    locomotion: Literal["walks", "strides", "flies"] = "walks"
    always_threatens: bool = False
    cooldown_scale: float = 1
    weapon: Weapon | None = None
    healer: Healer | None = None
    as_agent: dict[str, float] = {}

    def for_side(self, is_agent: bool) -> "UnitKind":
        return self.model_copy(update=self.as_agent) if is_agent else self

    def shares_space_with(self, other: "UnitKind") -> bool:
        """A colossus steps over ground units, but is tall enough to meet fliers."""
        if "structure" in self.attributes + other.attributes:
            return "flies" not in (self.locomotion, other.locomotion)
        return (self.locomotion == "walks") == (other.locomotion == "walks")


@cache
def unit_kinds() -> dict[str, UnitKind]:
    return {name: UnitKind.checked(values) for name, values in read_yaml(DATA / "units.yaml").items()}
