"""An agent that reads a battle's units as sets, after Hao et al. (2023)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from emix_cli.base.errors import UsageError
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS, Layout
from emix_cli.envs.shapes import Shapes
from emix_cli.kernels.units import WIDTH as UNIT_WIDTH
from emix_cli.networks.inputs import Inputs
from emix_cli.networks.memory import Memory
from emix_cli.networks.plain_agents import BuiltInAgent


class Sizes(NamedTuple):
    """How many features it reads of itself, of an enemy and of an ally, and how wide a unit's code is."""

    own: int
    enemy: int
    ally: int
    code: int
    heals: bool


class SetAgent(BuiltInAgent):
    """Every unit in sight passes through the same layer, and the action that aims at a unit is valued from its row.

    So reordering the enemies only reorders the attacks, and what is learnt about one serves for all.
    """

    fits_any_army = True

    def __init__(self, shapes: Shapes, hidden_size: int) -> None:
        super().__init__(shapes)
        own, enemy, ally, code, heals = self._sizes(shapes, hidden_size)
        self.enemy = nn.Linear(enemy, code, bias=False)
        self.ally = nn.Linear(ally, code, bias=False)
        self.viewpoint = nn.Linear(own, 2 * code)
        self.fc1 = nn.Linear(own + 2 * code, hidden_size)
        self.rnn = nn.GRU(hidden_size, hidden_size)
        self.fc2 = nn.Linear(hidden_size, ACTIONS_BEFORE_ATTACKS + 1 + code * (1 + heals))

    @staticmethod
    def _sizes(shapes: Shapes, hidden_size: int) -> Sizes:
        if shapes.layout is None:
            raise UsageError("the set agent needs a battle, with SMAC's default observations; use --agent gru")
        own = shapes.own_size + ACTIONS_BEFORE_ATTACKS
        return Sizes(own, shapes.enemy_size + 1, shapes.ally_size, UNIT_WIDTH, shapes.layout.has_healers)

    def _read(self, seen: Inputs) -> list[Tensor]:
        """Its own features with its last move, the enemies' with a mark on its last target, and the allies'."""
        marked = torch.cat([seen.enemies, seen.last_target.unsqueeze(2)], 2)
        return [torch.cat([seen.own, seen.last_move], 1), marked, seen.allies]

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        seen, battle = Inputs(inputs, self.shapes), self.shapes.battle
        n_enemies, n_targets = battle.n_enemies, battle.n_actions - ACTIONS_BEFORE_ATTACKS
        own, of_enemies, of_allies = self._read(seen)
        on_enemies, on_allies = self.viewpoint(own).unsqueeze(1).chunk(2, 2)
        enemies = (self.enemy(of_enemies) + on_enemies).relu_()  # [row, enemy, feature]
        allies = (self.ally(of_allies) + on_allies).relu_()
        pooled = [_pool(enemies, seen.enemies_in_sight), _pool(allies, seen.allies_in_sight)]
        outputs = self._last_layer(memory(self.rnn, self._first_layer(torch.cat([own, *pooled], 1))))
        moves, aiming, queries = outputs.tensor_split([ACTIONS_BEFORE_ATTACKS, ACTIONS_BEFORE_ATTACKS + 1], 1)
        queries, code = queries.unsqueeze(1) / UNIT_WIDTH**0.5, enemies.shape[2]
        targets = nn.functional.pad((enemies * queries[..., :code]).sum(2), (0, n_targets - n_enemies))
        if battle.has_healers:
            targets = targets + _by_seat((allies * queries[..., code:]).sum(2), seen.id, n_targets)
        return torch.cat([moves, aiming + targets], 1)

    def keep_the_scale_of(self, trained: Layout) -> None:
        """For weights that come from, or go to, armies that are filled up with units that are never there."""
        now = self.shapes.battle
        counts = (now.n_enemies, trained.n_enemies), (now.n_agents - 1, trained.n_agents - 1)
        on_the_pools = self.fc1.weight.detach()[:, -2 * UNIT_WIDTH :].chunk(2, 1)
        for weights, (ours, theirs) in zip(on_the_pools, counts, strict=True):
            weights.mul_(math.sqrt(max(ours, 1) / max(theirs, 1)))


def _pool(units: Tensor, in_sight: Tensor) -> Tensor:
    """The sum over the units in sight, scaled so that it is of one size for any army."""
    return (units * in_sight.unsqueeze(2)).sum(1) / math.sqrt(max(units.shape[1], 1))


def _by_seat(figures: Tensor, seat: Tensor, count: int) -> Tensor:
    """[row, other agent] to [row, seat]: an observation skips the agent's own seat, and its actions don't."""
    reached = seat.cumsum(1)
    before, after = nn.functional.pad(figures, (0, 1)), nn.functional.pad(figures, (1, 0))
    return nn.functional.pad(before * (1 - reached) + after * (reached - seat), (0, count - seat.shape[1]))


def can_be_rearranged(trained: Layout, battle: Layout) -> bool:
    """Whether a battle has other columns, but only kinds that the agent knows, and otherwise the same features."""
    features = [(each.ally_shields, each.enemy_shields, each.has_healers) for each in (trained, battle)]
    is_known = bool(battle.ally_kinds) and set(battle.ally_kinds) <= set(trained.ally_kinds)
    return features[0] == features[1] and is_known and bool(trained.why_unlike(battle, "", ""))


def rearranged(weights: dict[str, Tensor], trained: Layout, battle: Layout) -> dict[str, Tensor]:
    """A set agent's weights for another order of the kinds. Where it loses its position, it is at the map's centre."""
    moved = dict(weights)
    for layer, part, first in (
        ("enemy", "enemies", 0),
        ("ally", "allies", 0),
        ("viewpoint", "own", 4),
        ("fc1", "own", 4),
    ):
        old, new = trained.named_columns(part), battle.named_columns(part)
        before, own, after = weights[f"{layer}.weight"].tensor_split([first, first + len(old)], 1)
        columns = dict(zip(old, own.unbind(1), strict=True))
        own = torch.stack([columns.get(name, 0 * own[:, 0]) for name in new], 1)
        moved[f"{layer}.weight"] = torch.cat([before, own, after], 1)
        if "x" in old and "x" not in new:
            moved[f"{layer}.bias"] = weights[f"{layer}.bias"] + 0.5 * (columns["x"] + columns["y"])
    return moved
