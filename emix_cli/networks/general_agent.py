"""A set agent that reads any battle, since it translates each battle's own features into common ones."""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS, SEEN, Layout, Setting
from emix_cli.envs.shapes import Shapes
from emix_cli.kernels.units import WIDTH
from emix_cli.networks.inputs import Inputs
from emix_cli.networks.set_agent import SetAgent, Sizes

UNIT_COLUMNS = *SEEN, "shield"
OWN_COLUMNS = "north", "south", "east", "west", "health", "shield", "x", "y"
N_FIGURES = 12
# An agent also knows its two ranges, each army's mean figures, and six more of the battle.
N_OWN = len(OWN_COLUMNS) + N_FIGURES + 2 + ACTIONS_BEFORE_ATTACKS + 2 * N_FIGURES + 6


def figures_of(name: str) -> list[float]:
    """Of a kind of unit, each from about -1 to 1. Stored weights depend on their order and their scales."""
    kind = unit_kinds()[name]
    weapon, reach = kind.weapon, kind.weapon or kind.healer
    damage = weapon.damage * (2 if weapon.second_hit_loops or weapon.effect == "beams" else 1) if weapon else 0
    return [
        math.log((kind.life + kind.shields) / 100) / 1.5,
        kind.shields / 150,
        kind.speed / 2.25 - 1,
        kind.radius - 0.5,
        (reach.range - 4) / 5 if reach else -1,
        damage / 20 - 0.5,
        weapon.period - 1 if weapon else 0,
        weapon.splash / 2 if weapon else 0,
        float(kind.healer is not None),
        float(kind.locomotion != "walks"),
        0.5 * (("armored" in kind.attributes) - ("light" in kind.attributes)),
        0.5 * bool(weapon and weapon.hits_air),
    ]


def figures_of_the_battle(setting: Setting) -> list[float]:
    sizes, lives, means = [], [], list[float]()
    for army in setting.allies, setting.enemies:
        sizes.append(size := sum(count for _, count in army))
        lives.append(sum(count * (unit_kinds()[name].life + unit_kinds()[name].shields) for name, count in army))
        means += [0.5 * sum(count * figures_of(name)[n] for name, count in army) / size for n in range(N_FIGURES)]
    return [
        *means,
        *(math.log(size / 8) / 2 for size in sizes),
        math.tanh(4 * math.log(sizes[1] / sizes[0])),
        math.tanh(2 * math.log(lives[1] / lives[0])),
        setting.open_share - 0.5,
        0.5 * setting.enemy_hunts,
    ]


class Translation(NamedTuple):
    """From a battle's features [..., own] to the common ones."""

    matrix: Tensor
    offset: Tensor  # what the battle's description tells, and its observations don't

    def __call__(self, features: Tensor) -> Tensor:
        return features @ self.matrix + self.offset


def _translation(
    columns: tuple[str, ...], common: tuple[str, ...], of_kind: dict[str, list[float]], after: list[float]
) -> Translation:
    """The common features are those named `common`, then a kind's figures, and then the constants `after`."""
    first, [one, *_] = len(common), of_kind.values()
    offset = torch.tensor([0.0] * (first + len(one)) + after, device="cpu")
    matrix, figures = offset.new_zeros((len(columns), len(offset))), slice(first, first + len(one))
    for row, name in enumerate(columns):
        if name in common:
            matrix[row, common.index(name)] = 1
            # A battle that hides the position then puts every agent at the map's centre.
            offset[common.index(name)] = -0.5 * (name in ("x", "y"))
        elif name in of_kind:
            matrix[row, figures] = offset.new_tensor(of_kind[name])
    if not of_kind.keys() & columns:
        offset[figures] = offset.new_tensor(one)
    return Translation(matrix, offset)


@lru_cache(maxsize=1024)
def _translations(battle: Layout, setting: Setting, device: torch.device, dtype: torch.dtype) -> list[Translation]:
    enemies, allies = ({name: figures_of(name) for name, _ in army} for army in (setting.enemies, setting.allies))
    own = {name: [*allies[name], (sight - 9) / 2, (attack - 6) / 4] for name, sight, attack in setting.ranges}
    moves = tuple(map(str, range(ACTIONS_BEFORE_ATTACKS)))
    own_columns = *OWN_COLUMNS[:4], *battle.named_columns("own"), *moves
    translations = [
        _translation(own_columns, (*OWN_COLUMNS, *moves), own, figures_of_the_battle(setting)),
        _translation((*battle.named_columns("enemies"), "aimed at"), (*UNIT_COLUMNS, "aimed at"), enemies, []),
        _translation(battle.named_columns("allies"), UNIT_COLUMNS, allies, []),
    ]
    return [Translation(*(tensor.to(device, dtype) for tensor in each)) for each in translations]


class GeneralAgent(SetAgent):
    """A kind of unit is described by its figures, and the agent is told what both armies are made of."""

    reads_any_battle = True

    @staticmethod
    def _sizes(shapes: Shapes, hidden_size: int) -> Sizes:
        if not (shapes.layout and shapes.layout.setting):
            raise UsageError("the general agent needs one battle at a time, with SMAC's default observations")
        unit = len(UNIT_COLUMNS) + N_FIGURES
        return Sizes(N_OWN, unit + 1, unit, WIDTH * max(hidden_size // (2 * WIDTH), 1), heals=True)

    @property
    def translations(self) -> list[Translation]:
        """Of its own features, the enemies' and the allies'."""
        battle, weight = self.shapes.battle, self.fc1.weight
        return _translations(battle, battle.setting, weight.device, weight.dtype)

    def _read(self, seen: Inputs) -> list[Tensor]:
        return [translate(part) for translate, part in zip(self.translations, super()._read(seen), strict=True)]
