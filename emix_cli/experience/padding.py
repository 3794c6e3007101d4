"""Batches of a few fixed shapes, as a CUDA graph needs them."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.experience.batch import Batch
from emix_cli.experience.packing import Rows, pack_rows

FEWEST_MOMENTS = 16
# The batch's tensors that the host has a hand in. Any other is computed from these, on the device.
_SOURCES = (
    *("rows", "_rows_now", "_rows_next", "reward", "real", "first", "last", "terminal", "state", "next_state"),
    *("visited_states", "visited", "actions", "next_actions", "alive", "next_alive"),
    *("recorded", "next_recorded", "rewards", "learns", "played_actions"),
    *("weights", "episode", "episode_state", "rows_episode_state", "rows_alive"),
)


def padded_moments(moments: int) -> int:
    """16, 24, 32, 48, 64, 96 and so on: under half as many again, and few enough sizes to keep a graph for each."""
    size = FEWEST_MOMENTS
    while size < moments:
        size = size * 3 // 2 if size.bit_count() == 1 else size * 4 // 3
    return size


def _tensors_in(source: Any) -> list[Tensor]:
    parts = source.values() if isinstance(source, dict) else source if isinstance(source, tuple) else [source]
    return [part for part in parts if isinstance(part, Tensor)]


class Unknown:
    """Stands for a list of which a graph may know only the length."""

    def __init__(self, length: int) -> None:
        self._length = length

    def __len__(self) -> int:
        return self._length


class FixedBatch(Batch):
    """A batch with filler, whose tensors all follow from a few `sources` by work on the device alone."""

    _draws: list[tuple[Callable[[int], Tensor], Tensor]]
    _to_repeat: list[Tensor] | None = None

    @property
    def shape(self) -> tuple[object, ...]:
        """Batches for which it is equal can share a graph."""
        raise NotImplementedError

    def _source_names(self) -> list[str]:
        raise NotImplementedError

    def _drawn(self, make: Callable[[int], Tensor]) -> Tensor:
        raise NotImplementedError

    def on_device_only(self) -> "FixedBatch":
        """A batch of the same `sources`, which has computed nothing from them yet and can't reach the host's arrays."""
        raise NotImplementedError

    def mean(self, values: Tensor) -> Tensor:
        by_step = self.weigh(values).reshape(len(self), -1).mean(1)
        return torch.where(self.real, by_step, 0).sum() / self.real.sum().clamp(min=1)

    def draw(self, make: Callable[[int], Tensor]) -> Tensor:
        if self._to_repeat is not None:
            return self._to_repeat.pop(0)
        self._draws.append((make, self._drawn(make)))
        return self._draws[-1][1]

    def sources(self, like: "FixedBatch") -> list[Tensor]:
        """The tensors from the host that were read from `like`, with fresh draws unless that is this batch."""
        read = [getattr(self, name) for name in like._source_names()]
        drawn = [tensor if like is self else self.draw(make) for make, tensor in like._draws]
        return [tensor for source in read for tensor in _tensors_in(source)] + drawn


class PaddedBatch(FixedBatch):
    """A batch's steps, then filler. A filler step is a whole terminal episode, with no reward and nobody alive."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch._episodes, batch._skips_the_dead, batch.device, batch.episode_numbers, batch._weights)
        self._n_real, self.moments = len(batch), padded_moments(int(self._lengths.max()) + 1)
        self._n_steps = self.moments * len(self._episodes)
        self._episode_of_step, self._time, self._moments = (
            np.pad(steps, (0, self._n_steps - self._n_real))
            for steps in (self._episode_of_step, self._time, self._moments)
        )
        self.reward = self._filled(batch.reward)
        self._draws, self._unpadded = [], batch

    def __len__(self) -> int:
        return self._n_steps

    def _filled(self, tensor: Tensor) -> Tensor:
        return torch.cat([tensor, tensor.new_zeros((self._n_steps - len(tensor), *tensor.shape[1:]))])

    @cached_property
    def rows(self) -> Rows:
        return pack_rows(self._episodes, self._actions, self._played, self._skips_the_dead, self.device, self.moments)

    @cached_property
    def rewards(self) -> Tensor:
        return self._filled(self._unpadded.rewards)

    @cached_property
    def _is_real(self) -> NDArray[np.bool_]:
        return np.arange(self._n_steps) < self._n_real

    @cached_property
    def real(self) -> Tensor:
        return self._tensor(self._is_real)

    @cached_property
    def visited(self) -> Tensor:
        return self._tensor(np.arange(self._n_steps) < self._n_real + len(self._episodes))

    @cached_property
    def _is_terminal(self) -> NDArray[np.bool_]:
        return super()._is_terminal | ~self._is_real

    @cached_property
    def _lifetimes(self) -> NDArray[np.int64]:
        return super()._lifetimes * self._is_real[:, None]

    def _states(self, moments: NDArray[np.int64] | slice) -> Tensor:
        return self._filled(super()._states(moments if isinstance(moments, slice) else moments[: self._n_real]))

    def _drawn(self, make: Callable[[int], Tensor]) -> Tensor:
        return self._filled(Batch.draw(self, lambda _: make(self._n_real)))

    @property
    def shape(self) -> tuple[object, ...]:
        return self.moments, len(self), self._weights is None

    def _source_names(self) -> list[str]:
        return [name for name in _SOURCES if name in vars(self)]

    def on_device_only(self) -> "PaddedBatch":
        twin, kept = copy.copy(self), {*_SOURCES, "_skips_the_dead", "device", "_n_steps", "moments"}
        vars(twin).clear()
        vars(twin).update({name: value for name, value in vars(self).items() if name in kept})
        # A graph may know how many episodes there are and whether they have weights, but not what those are.
        twin.episode_numbers, twin._weights = Unknown(len(self._episodes)), None if self._weights is None else ()  # type: ignore[assignment]
        twin._to_repeat = [tensor for _, tensor in self._draws]
        return twin
