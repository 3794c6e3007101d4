"""Tables of rows that are allocated once, on any device, and that batches are gathered from by indices."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.experience.devices import to_device

Places = NDArray[np.int32]


class Table:
    """The rows that were freed last are used first, so it touches no more memory than it has ever needed at once."""

    def __init__(self, rows: int, like: Mapping[str, NDArray[Any]], device: torch.device) -> None:
        self.columns = {
            name: torch.from_numpy(array).new_empty((rows, *array.shape[1:]), device=device)
            for name, array in like.items()
        }
        self.free: list[Places] = []
        self._rows, self._first_unused, self._device = rows, 0, device

    def _take(self, count: int) -> Places | None:
        parts = []
        while count and self.free:
            places = self.free.pop()
            if len(places) > count:
                self.free.append(places[count:].copy())
            parts.append(places[:count])
            count -= len(parts[-1])
        if self._first_unused + count > self._rows:
            self.free += parts
            return None
        self._first_unused += count
        return np.concatenate([*parts, np.arange(self._first_unused - count, self._first_unused, dtype=np.int32)])

    def put(self, arrays: Mapping[str, NDArray[Any]]) -> Mapping[str, "Stored | NDArray[Any]"]:
        """The arrays have equally many rows. Where there is no room for them, they are given back as they are."""
        if (places := self._take(len(next(iter(arrays.values()))))) is None:
            return arrays
        lease, index = _Lease(self, places), to_device(torch.from_numpy(places).long(), self._device)
        for name, array in arrays.items():
            self.columns[name].index_copy_(0, index, to_device(torch.from_numpy(array), self._device))
        return {name: Stored(self.columns[name], lease) for name in arrays}


class _Lease:
    """Rows are freed only when nothing refers to them, so a batch or a snapshot may outlast its episodes' eviction."""

    def __init__(self, table: Table, places: Places) -> None:
        self._free, self.places = table.free, places

    def __del__(self) -> None:
        self._free.append(self.places)


class Stored:
    """An array whose rows lie in a table. It never changes, and `np.asarray` gives its numbers."""

    is_stored_array = True  # so a snapshot saves its rows, and not its whole table

    def __init__(self, column: Tensor, lease: _Lease) -> None:
        self.column, self._lease, self.places = column, lease, lease.places
        self.shape = len(self.places), *column.shape[1:]
        self.nbytes = len(self.places) * column.shape[1] * column.element_size()

    def __len__(self) -> int:
        return len(self.places)

    def __array__(self, *_: object, **__: object) -> NDArray[Any]:
        return rows_at(self.column, self.places).numpy(force=True)

    def __deepcopy__(self, _: object) -> "Stored":
        return self


def rows_at(column: Tensor, places: Places) -> Tensor:
    return column.index_select(0, to_device(torch.from_numpy(places), column.device))


def located(arrays: Sequence[Any]) -> tuple[Tensor, Places]:
    """A tensor that holds all their rows, and the place of each row in it."""
    if all(isinstance(array, Stored) and array.column is arrays[0].column for array in arrays):
        return arrays[0].column, np.concatenate([array.places for array in arrays])
    joined = np.concatenate([np.asarray(array) for array in arrays])
    return torch.from_numpy(joined), np.arange(len(joined), dtype=np.int32)
