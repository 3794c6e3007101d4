"""The compiled twins of the GRU agent, the set agent and the general agent."""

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
from emix_cli.networks.general_agent import GeneralAgent
from emix_cli.networks.memory import EpisodeState
from emix_cli.networks.operations import is_stock, recurrent_weights
from emix_cli.networks.plain_agents import GruAgent
from emix_cli.networks.set_agent import SetAgent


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
def _places_in(battle: Layout, width: int) -> units.Places:
    columns = InputColumns.of(battle.obs_size, battle.n_actions, battle.n_agents)
    moves, enemies, allies, own = battle.observation.values()
    armies = [
        (army.start, army.rows, len(army.columns), army.columns.index("health"), at, 1 / math.sqrt(army.rows or 1))
        for army, at in ((enemies, 0), (allies, enemies.rows * width))
    ]
    last_target = columns.last_action.start + ACTIONS_BEFORE_ATTACKS
    own_columns = np.r_[moves.start : moves.end, own.start : own.end, columns.last_action.start : last_target]
    rest = last_target, columns.id.start, battle.n_actions, battle.has_healers, width
    return units.Places(np.array(armies, units.ARMY), own_columns, *rest)


@cache
def _zeros(size: int) -> Tensor:
    return torch.zeros(size, device="cpu")


class _FusedSets(FusedAgent, SetAgent):
    @property
    def _places(self) -> units.Places:
        return _places_in(self.shapes.battle, self.ally.out_features)

    def _stock_weights(self, kind: type[nn.Module]) -> list[Tensor] | None:
        own = self.viewpoint, self.enemy, self.ally
        if self.norms or not (is_stock(self, kind) and all(is_stock(layer, nn.Linear) for layer in own)):
            return None
        core = recurrent_weights(self.fc1, self.rnn, self.fc2)
        if not core or [layer.bias is None for layer in own] != [False, True, True]:
            return None
        n_own, enemy, ally, code, heals = self._sizes(self.shapes, len(core[0]))
        sizes = core[0].shape[1], len(core[-1]), *(layer.weight.shape for layer in own)
        n_heads = units.QUERIES + code * (1 + heals)
        if sizes != (n_own + 2 * code, n_heads, (2 * code, n_own), (code, enemy), (code, ally)):
            return None
        no_bias = _zeros(code)
        return [
            *core,
            self.viewpoint.weight,
            self.viewpoint.bias,
            self.enemy.weight,
            no_bias,
            self.ally.weight,
            no_bias,
        ]

    def compiled_actor(self, layers: Layers) -> tuple[Any, Any]:
        return act_on_sets, network_of(self._places, layers)

    def _fused_step(self, weights: Sequence[Tensor], inputs: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        return fused_set_step(self._places, weights, inputs, hidden)

    def _fused_sequences(
        self, weights: Sequence[Tensor], inputs: Tensor, rows_at_time: NDArray[np.int64], initial: Tensor | None
    ) -> Tensor:
        return fused_sets(self._places, weights, inputs, rows_at_time, initial)


class FusedSetAgent(_FusedSets, SetAgent):
    def kernel_weights(self) -> list[Tensor] | None:
        return self._stock_weights(FusedSetAgent)


class FusedGeneralAgent(_FusedSets, GeneralAgent):
    def kernel_weights(self) -> list[Tensor] | None:
        """A translation is linear, so it is folded into the layers that read it. That gives a set agent's weights."""
        if not (weights := self._stock_weights(FusedGeneralAgent)):
            return None
        first, first_bias, *recurrent, last, last_bias, view, view_bias, enemy, no_bias, ally, _ = weights
        own, enemies, allies = self.translations
        on_own, on_pools = first.tensor_split([len(own.offset)], 1)
        n_heads = units.QUERIES + len(ally) * (1 + self.shapes.battle.has_healers)
        return [
            *(torch.cat([on_own @ own.matrix.T, on_pools], 1), torch.addmv(first_bias, on_own, own.offset)),
            *(*recurrent, last[:n_heads], last_bias[:n_heads]),
            view @ own.matrix.T,
            torch.addmv(view_bias, view, own.offset) + torch.cat([enemy @ enemies.offset, ally @ allies.offset]),
            *(enemy @ enemies.matrix.T, no_bias, ally @ allies.matrix.T, no_bias),
        ]
