"""An agent's input, by name."""

import torch
from torch import Tensor

from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.envs.shapes import Shapes


class Inputs:
    """Views of `inputs` [..., feature], which keep its leading axes. A unit that is out of sight has zeros."""

    def __init__(self, inputs: Tensor, shapes: Shapes) -> None:
        self._shapes = shapes
        self.obs, self.last_action, self.id = (inputs[..., columns] for columns in shapes.columns)

    def _units(self, side: str) -> Tensor:
        block = self._shapes.battle.observation[side]
        return self.obs[..., block.start : block.end].reshape(*self.obs.shape[:-1], block.rows, len(block.columns))

    def _in_sight(self, side: str) -> Tensor:
        return self._units(side)[..., self._shapes.battle.observation[side].columns.index("health")] > 0

    @property
    def own(self) -> Tensor:
        """[..., own_size]: where it can move, and its own health, shield and kind."""
        if self._shapes.layout is None:
            return self.obs
        return torch.cat([self._units(name).flatten(-2) for name in ("moves", "own")], -1)

    @property
    def allies(self) -> Tensor:
        """[..., ally, ally_size]: the other agents, in order."""
        return self._units("allies")

    @property
    def enemies(self) -> Tensor:
        """[..., enemy, enemy_size], in the order of the actions that attack them."""
        return self._units("enemies")

    @property
    def allies_in_sight(self) -> Tensor:
        return self._in_sight("allies")

    @property
    def enemies_in_sight(self) -> Tensor:
        return self._in_sight("enemies")

    @property
    def last_move(self) -> Tensor:
        """[..., 6]: the part of `last_action` that aims at nobody."""
        return self.last_action[..., :ACTIONS_BEFORE_ATTACKS]

    @property
    def last_target(self) -> Tensor:
        """[..., enemy]: the part that aims at an enemy."""
        return self.last_action[..., ACTIONS_BEFORE_ATTACKS:][..., : self._shapes.battle.n_enemies]
