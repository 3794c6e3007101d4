"""The compiled twins of the GRU agent and the set agent."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS, Layout
from emix_cli.envs.shapes import InputColumns
from emix_cli.kernels import units
from emix_cli.kernels.layers import Layers
from emix_cli.kernels.recurrence import act, fused_recurrence, fused_step
from emix_cli.kernels.sets import act_on_sets, fused_set_step, fused_sets, network_of
from emix_cli.networks import operations
from emix_cli.networks.agent import Agent
from emix_cli.networks.memory import EpisodeState
from emix_cli.networks.operations import is_stock, recurrent_weights
from emix_cli.networks.plain_agents import GruAgent
from emix_cli.networks.set_agent import SetAgent

_NO_BIAS = torch.zeros(units.WIDTH, device="cpu")


class FusedAgent(Agent):
    """On a CPU, kernels stand in for `forward`. Tests hold the two equal.

    A subclass, a hook or a replaced layer turns the kernels off, and `forward` then runs.
    """

    def kernel_weights(self) -> list[Tensor] | None:
        """Each layer's weight and bias, or None where the kernels are off."""
        raise NotImplementedError

    def compiled_actor(self, layers: Layers) -> tuple[Any, Any]:
        """An entry point of a network, inputs, states and outputs that runs one moment; and that network."""
        raise NotImplementedError

    def _fused_step(self, weights: Sequence[Tensor], inputs: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def _fused_sequences(
        self, weights: Sequence[Tensor], inputs: Tensor, rows_at_time: NDArray[np.int64], initial: Tensor | None
    ) -> Tensor:
        raise NotImplementedError

    def _weights_for(self, inputs: Tensor) -> list[Tensor] | None:
        is_plain = (
            operations.kernels_take(inputs)
            and not inputs.requires_grad
            and inputs.shape[1:] == (self.shapes.input_size,)
        )
        weights = self.kernel_weights() if is_plain else None
        return weights if weights and operations.kernels_take(weights[0]) else None

    def step(self, inputs: Tensor, hidden: Tensor, episode: EpisodeState | None = None) -> tuple[Tensor, Tensor]:
        weights = None if torch.is_grad_enabled() else self._weights_for(inputs)
        if weights and operations.kernels_take(hidden) and hidden.shape == (len(inputs), len(weights[0])):
            return self._fused_step(weights, self._seen(inputs), hidden)
        return super().step(inputs, hidden, episode)

    def _over_sequences(
        self, inputs: Tensor, rows_at_time: NDArray[np.int64], episode: EpisodeState, initial: Tensor | None = None
    ) -> Tensor:
        if weights := self._weights_for(inputs):
            return self._fused_sequences(weights, self._seen(inputs), rows_at_time, initial)
        return super()._over_sequences(inputs, rows_at_time, episode, initial)


class FusedGruAgent(FusedAgent, GruAgent):
    def kernel_weights(self) -> list[Tensor] | None:
        weights = (
            recurrent_weights(self.fc1, self.rnn, self.fc2)
            if is_stock(self, FusedGruAgent) and not self.norms
            else None
        )
        sizes = weights and (weights[0].shape[1], len(weights[-1]))
        return weights if sizes == (self.shapes.input_size, self.shapes.n_actions) else None

    def compiled_actor(self, layers: Layers) -> tuple[Any, Any]:
        return act, layers.laid_out

    def _fused_step(self, weights: Sequence[Tensor], inputs: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        return fused_step(weights, inputs, hidden)

    def _fused_sequences(
        self, weights: Sequence[Tensor], inputs: Tensor, rows_at_time: NDArray[np.int64], initial: Tensor | None
    ) -> Tensor:
        return fused_recurrence(weights, inputs, rows_at_time, initial)


@cache
def _places_in(battle: Layout) -> units.Places:
    columns = InputColumns.of(battle.obs_size, battle.n_actions, battle.n_agents)
    moves, enemies, allies, own = battle.observation.values()
    armies = [
        (army.start, army.rows, len(army.columns), army.columns.index("health"), at, 1 / math.sqrt(army.rows or 1))
        for army, at in ((enemies, 0), (allies, enemies.rows * units.WIDTH))
    ]
    last_target = columns.last_action.start + ACTIONS_BEFORE_ATTACKS
    own_columns = np.r_[moves.start : moves.end, own.start : own.end, columns.last_action.start : last_target]
    rest = last_target, columns.id.start, battle.n_actions, battle.has_healers
    return units.Places(np.array(armies, units.ARMY), own_columns, *rest)


class FusedSetAgent(FusedAgent, SetAgent):
    @property
    def _places(self) -> units.Places:
        return _places_in(self.shapes.battle)

    def kernel_weights(self) -> list[Tensor] | None:
        own = self.viewpoint, self.enemy, self.ally
        if self.norms or not (is_stock(self, FusedSetAgent) and all(is_stock(layer, nn.Linear) for layer in own)):
            return None
        core, (enemies, allies) = recurrent_weights(self.fc1, self.rnn, self.fc2), self._places.armies["size"].tolist()
        if not core or [layer.bias is None for layer in own] != [False, True, True]:
            return None
        n_own, width = len(self._places.own), units.WIDTH
        sizes = core[0].shape[1], len(core[-1]), *(layer.weight.shape for layer in own)
        n_heads = units.QUERIES + width * (1 + self._places.has_healers)
        if sizes != (n_own + 2 * width, n_heads, (2 * width, n_own), (width, enemies + 1), (width, allies)):
            return None
        return [
            *core,
            self.viewpoint.weight,
            self.viewpoint.bias,
            self.enemy.weight,
            _NO_BIAS,
            self.ally.weight,
            _NO_BIAS,
        ]

    def compiled_actor(self, layers: Layers) -> tuple[Any, Any]:
        return act_on_sets, network_of(self._places, layers)

    def _fused_step(self, weights: Sequence[Tensor], inputs: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        return fused_set_step(self._places, weights, inputs, hidden)

    def _fused_sequences(
        self, weights: Sequence[Tensor], inputs: Tensor, rows_at_time: NDArray[np.int64], initial: Tensor | None
    ) -> Tensor:
        return fused_sets(self._places, weights, inputs, rows_at_time, initial)
