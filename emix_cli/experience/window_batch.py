"""A batch of windows. Its shape is fixed, and all of it is gathered on the device from the windows' numbers."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from emix_cli.base.errors import UsageError
from emix_cli.experience.batch import Batch, PerAgent
from emix_cli.experience.devices import to_device
from emix_cli.experience.packing import Indices, Rows, count_up
from emix_cli.experience.padding import FixedBatch, Unknown
from emix_cli.experience.windows import Moments, WindowStore


class Sequences(NamedTuple):
    """The rows that count, as packed sequences. Each is one agent's part of one episode in one window."""

    rows: Tensor
    at_time: Indices
    memories: Tensor  # [sequence, feature]: before its first row


class WindowBatch(FixedBatch):
    """Each window stands where an episode would. The step from one episode's end to the next one's start is filler."""

    def __init__(
        self, store: WindowStore, numbers: Sequence[int], skip_dead_agents: bool, weights: Sequence[float] | None = None
    ) -> None:
        self._store, self.device, self._skips_the_dead = store, store.device, skip_dead_agents
        self.episode_numbers, self._weights, self._draws = list(numbers), weights, []
        self._windows = to_device(torch.tensor(self.episode_numbers), self.device)
        self._given = ["_windows"]
        if weights is not None:
            self._window_weights = to_device(torch.tensor(weights, dtype=torch.float32), self.device)
            self._given.append("_window_weights")
        self._first_attributes = {*vars(self), "_first_attributes"}

    def __len__(self) -> int:
        return len(self.episode_numbers) * self._store.length

    @property
    def shape(self) -> tuple[object, ...]:
        return len(self), *self._given

    def _source_names(self) -> list[str]:
        return self._given

    def _unread(self) -> Self:
        twin = copy.copy(self)
        for name in vars(self).keys() - self._first_attributes - set(self._given):
            delattr(twin, name)
        twin._draws = []
        return twin

    def fixed(self) -> Self:
        twin = self._unread()
        if "reward" in vars(self):
            twin.reward, twin._given = self.reward, [*self._given, "reward"]
        return twin

    def on_device_only(self) -> Self:
        twin = self._unread()
        twin.episode_numbers = Unknown(len(self.episode_numbers))  # type: ignore[assignment]
        twin._to_repeat = [tensor for _, tensor in self._draws]
        return twin

    def _drawn(self, make: Callable[[int], Tensor]) -> Tensor:
        return Batch.draw(self, make)

    @cached_property
    def _seen(self) -> Moments:
        """[time, window, ...]"""
        return Moments.of(self._store.gather(self._store.rows, self._windows), self._store.shapes)

    @cached_property
    def _chosen(self) -> Tensor:
        """[time, window, agent], from the moment before the first."""
        return self._store.gather(self._store.actions, self._windows, first=-1)

    def _by_step(self, figures: Tensor) -> Tensor:
        """[time, window, ...] to [step, ...], one window after another."""
        return figures.transpose(0, 1).reshape(len(self), *figures.shape[2:])

    def _if_real(self, figures: Tensor) -> Tensor:
        steps = self._by_step(figures)
        return steps * self.real.view(-1, *[1] * (steps.dim() - 1))

    @cached_property
    def _place_in_window(self) -> Tensor:
        return torch.arange(len(self), device=self.device) % self._store.length

    @cached_property
    def episode(self) -> Tensor:
        return torch.arange(len(self), device=self.device) // self._store.length

    @cached_property
    def weights(self) -> Tensor:
        if self._weights is None:
            return torch.ones(len(self), device=self.device)
        return self._window_weights.index_select(0, self.episode)

    @cached_property
    def real(self) -> Tensor:
        return ~self._by_step(self._seen.ends[:-1])

    @cached_property
    def reward(self) -> Tensor:  # type: ignore[override]
        return self._if_real(self._seen.reward[1:])

    @cached_property
    def first(self) -> Tensor:
        return self._by_step(self._seen.starts[:-1]) | (self._place_in_window == 0) | ~self.real

    @cached_property
    def last(self) -> Tensor:
        return self._by_step(self._seen.ends[1:]) | (self._place_in_window == self._store.length - 1) | ~self.real

    @cached_property
    def terminal(self) -> Tensor:
        return self._by_step(self._seen.terminal[1:]) | ~self.real

    @cached_property
    def state(self) -> Tensor:
        return self._by_step(self._seen.state[:-1]).contiguous()

    @cached_property
    def next_state(self) -> Tensor:
        return self._by_step(self._seen.state[1:]).contiguous()

    @cached_property
    def visited_states(self) -> Tensor:
        return self._seen.state.flatten(0, 1)

    @cached_property
    def actions(self) -> Tensor:
        return self._if_real(self._chosen[1:-1])

    @cached_property
    def played_actions(self) -> Tensor:
        return self.actions

    @cached_property
    def learns(self) -> Tensor:
        return torch.ones_like(self.alive)

    @cached_property
    def rewards(self) -> Tensor:
        raise UsageError("a wide run has no batch.rewards")

    @cached_property
    def next_actions(self) -> Tensor:
        return self._if_real(self._chosen[2:])

    @cached_property
    def alive(self) -> Tensor:
        return self._if_real(self._seen.alive[:-1])

    @cached_property
    def next_alive(self) -> Tensor:
        return self._if_real(self._seen.alive[1:])

    @cached_property
    def _records(self) -> dict[str, PerAgent]:
        store = self._store
        return (
            {store.record: PerAgent(self, store.gather(store.recorded, self._windows).flatten() * self.rows_alive)}
            if store.record
            else {}
        )

    @cached_property
    def episode_state(self) -> dict[str, Tensor]:
        return {}

    @cached_property
    def rows(self) -> Rows:
        seen, shapes = self._seen, self._store.shapes
        tensors = seen.inputs(self._chosen[:-1]), seen.avail.flatten(0, 2), self._chosen[1:].flatten()
        unknown = np.zeros(0, np.int64)
        return Rows(*tensors, unknown, unknown, unknown, shapes.columns, not self._skips_the_dead, is_grid=True)

    @cached_property
    def rows_alive(self) -> Tensor:
        return self._seen.alive.flatten()

    @cached_property
    def _row_numbers(self) -> Tensor:
        return torch.arange(len(self.rows_alive), device=self.device).view(self._seen.alive.shape)

    @cached_property
    def _rows_now(self) -> tuple[Tensor, Tensor | None]:
        return self._by_step(self._row_numbers[:-1]).flatten(), self.alive.clone() if self._skips_the_dead else None

    @cached_property
    def _rows_next(self) -> tuple[Tensor, Tensor | None]:
        return self._by_step(self._row_numbers[1:]).flatten(), self.next_alive.clone() if self._skips_the_dead else None

    # What an agent needs to run through the windows

    @cached_property
    def memories(self) -> Tensor:
        """[seat, feature]: what each agent remembered before its window."""
        return self._store.memories_of(self._windows).flatten(0, 1)

    @cached_property
    def goes_on(self) -> Tensor:
        """[time, seat, 1]: 0 where an episode starts, so that all is forgotten, and 1 elsewhere."""
        return (~self._seen.starts).unsqueeze(2).expand_as(self._seen.alive).flatten(1).unsqueeze(2).float()

    @cached_property
    def sequences(self) -> Sequences:
        """For the CPU's kernels, which skip the dead. Its sizes depend on the data, so no graph could hold it."""
        (times, seats, _), begins = self.goes_on.shape, self.goes_on.numpy()[..., 0].T == 0
        counts = self.rows_alive.numpy().reshape(times, seats).T | (not self._skips_the_dead)
        begins[:, 0] = True
        lengths = np.bincount(np.cumsum(begins[counts]) - 1)
        sequence, time = count_up(lengths)
        at_time, rank = np.bincount(time), np.argsort(np.argsort(-lengths, kind="stable"))
        order = np.empty(len(time), np.int64)
        order[(np.cumsum(at_time) - at_time)[time] + rank[sequence]] = self._row_numbers.flatten(1).numpy().T[counts]
        rows = torch.from_numpy(order)
        first = rows[: len(lengths)]
        return Sequences(rows, at_time, (self.memories * self.goes_on[0])[first % seats] * (first < seats).unsqueeze(1))
