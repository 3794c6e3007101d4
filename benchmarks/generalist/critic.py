"""A critic that reads the state of any battle. It serves only to teach the generalist, and is not shipped."""

import torch
from torch import nn

from emix_cli.networks.general_agent import N_FIGURES, figures_of, figures_of_the_battle

UNIT_WIDTH, WIDTH, N_UNIT = 32, 128, 7 + N_FIGURES


class StateReader:
    """From one battle's states to the features of its units."""

    def __init__(self, layout):
        self.layout, self.battle = layout, torch.tensor(figures_of_the_battle(layout.setting))
        sides = (layout.ally_kinds, layout.setting.allies), (layout.enemy_kinds, layout.setting.enemies)
        self.figures = [torch.tensor([figures_of(name) for name in kinds or [army[0][0]]]) for kinds, army in sides]

    def _army(self, state, side, figures):
        block = self.layout.state[side]
        rows = state[:, block.start : block.end].unflatten(1, (block.rows, -1))
        health, shield, cooldown, x, y = (
            rows[..., block.columns.index(name)] if name in block.columns else 0 * rows[..., 0]
            for name in ("health", "shield", "cooldown", "x", "y")
        )
        kinds = rows[..., -len(figures) :] @ figures if self.layout.type_bits else figures.expand(*x.shape, -1)
        alive, place = (health > 0).float().unsqueeze(2), torch.stack([x, y], 2)
        return torch.cat([torch.stack([health, shield, cooldown], 2), kinds], 2), place, alive

    def __call__(self, state):
        """For each side, its units' features [step, unit, feature] and who is alive."""
        allies, enemies = (self._army(state, *each) for each in zip(("allies", "enemies"), self.figures, strict=True))
        sides = []
        for (body, place, alive), (_, theirs, living) in (allies, enemies), (enemies, allies):
            apart = 28 * torch.cdist(place, theirs) + 100 * (1 - living.transpose(1, 2))
            near = [(apart.amin(2) / 8).clamp(max=2), (apart < 6.5).sum(2).float().log1p() / 2]
            sides.append((torch.cat([body, 2 * place, torch.stack(near, 2)], 2), alive))
        return sides


class GeneralCritic(nn.Module):
    def __init__(self):
        super().__init__()
        self.units = nn.ModuleList(nn.Linear(N_UNIT, UNIT_WIDTH) for _ in range(2))
        inputs = 2 * UNIT_WIDTH + 2 * N_FIGURES + 6 + 1
        layers = nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH // 2), nn.ReLU(), nn.Linear(WIDTH // 2, 1)
        self.head = nn.Sequential(*layers)

    def forward(self, reader, state, time):
        """`time` [step] is the share of the limit that has passed."""
        pools = [
            2 * (layer(units).relu() * alive).mean(1)
            for layer, (units, alive) in zip(self.units, reader(state), strict=True)
        ]
        return self.head(torch.cat([*pools, reader.battle.expand(len(state), -1), time.unsqueeze(1)], 1)).squeeze(1)
