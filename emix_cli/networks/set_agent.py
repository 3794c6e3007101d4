"""An agent that reads a battle's units as sets, after Hao et al. (2023)."""

import math

import torch
from torch import Tensor, nn

from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS, Block
from emix_cli.envs.shapes import Shapes
from emix_cli.errors import UsageError
from emix_cli.networks.agent import Agent
from emix_cli.networks.memory import Memory

UNIT_WIDTH = 32


def _rows(inputs: Tensor, block: Block) -> Tensor:
    return inputs[:, block.start : block.end].reshape(len(inputs), block.rows, len(block.columns))


class SetAgent(Agent):
    """Every unit in sight passes through the same layer, and the action that aims at a unit is valued from its row.

    So reordering the enemies only reorders the attacks, and what is learnt about one serves for all.
    """

    def __init__(self, shapes: Shapes, hidden_size: int) -> None:
        super().__init__(shapes)
        if shapes.layout is None:
            raise UsageError("set_agent needs a battle, with SMAC's default observations")
        self.layout, self.blocks = shapes.layout, shapes.layout.observation
        enemy, ally, own = (len(self.blocks[name].columns) for name in ("enemies", "allies", "own"))
        own += self.blocks["moves"].rows + ACTIONS_BEFORE_ATTACKS
        self.enemy = nn.Linear(enemy + 1, UNIT_WIDTH, bias=False)
        self.ally = nn.Linear(ally, UNIT_WIDTH, bias=False)
        self.viewpoint = nn.Linear(own, 2 * UNIT_WIDTH)
        self.fc1 = nn.Linear(own + 2 * UNIT_WIDTH, hidden_size)
        self.rnn = nn.GRU(hidden_size, hidden_size)
        self.fc2 = nn.Linear(hidden_size, ACTIONS_BEFORE_ATTACKS + 1 + UNIT_WIDTH * (1 + self.layout.has_healers))

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        n_enemies, n_targets = self.layout.n_enemies, self.shapes.n_actions - ACTIONS_BEFORE_ATTACKS
        moved, aimed = inputs[:, self.shapes.previous_action_columns].tensor_split([ACTIONS_BEFORE_ATTACKS], 1)
        own = torch.cat([_rows(inputs, self.blocks[name]).flatten(1) for name in ("moves", "own")] + [moved], 1)
        enemy_rows, ally_rows = _rows(inputs, self.blocks["enemies"]), _rows(inputs, self.blocks["allies"])
        on_enemies, on_allies = self.viewpoint(own).unsqueeze(1).chunk(2, 2)
        marked = torch.cat([enemy_rows, aimed[:, :n_enemies, None]], 2)
        enemies = (self.enemy(marked) + on_enemies).relu_()  # [row, enemy, feature]
        allies = (self.ally(ally_rows) + on_allies).relu_()
        pooled = [self._pool(enemies, enemy_rows, "enemies"), self._pool(allies, ally_rows, "allies")]
        outputs = self.fc2(memory(self.rnn, self.fc1(torch.cat([own, *pooled], 1)).relu_()))
        moves, aiming, queries = outputs.tensor_split([ACTIONS_BEFORE_ATTACKS, ACTIONS_BEFORE_ATTACKS + 1], 1)
        queries = queries.unsqueeze(1) / UNIT_WIDTH**0.5
        targets = nn.functional.pad((enemies * queries[..., :UNIT_WIDTH]).sum(2), (0, n_targets - n_enemies))
        if self.layout.has_healers:
            targets = targets + self._by_seat((allies * queries[..., UNIT_WIDTH:]).sum(2), inputs, n_targets)
        return torch.cat([moves, aiming + targets], 1)

    def _pool(self, units: Tensor, rows: Tensor, side: str) -> Tensor:
        """The sum over the units in sight, scaled so that it is of one size for any army."""
        in_sight = rows[..., self.blocks[side].columns.index("health"), None] > 0
        return (units * in_sight).sum(1) / math.sqrt(max(units.shape[1], 1))

    def _by_seat(self, figures: Tensor, inputs: Tensor, count: int) -> Tensor:
        """[row, other agent] to [row, seat]: an observation skips the agent's own seat, and its actions don't."""
        seat = inputs[:, -self.shapes.n_agents :]
        reached = seat.cumsum(1)
        spread = nn.functional.pad(figures, (0, 1)) * (1 - reached) + nn.functional.pad(figures, (1, 0)) * (
            reached - seat
        )
        return nn.functional.pad(spread, (0, count - self.shapes.n_agents))
