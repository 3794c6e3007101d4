"""Pickling that never names a class or a function to pickle, so that a stranger's file can't make emix run anything."""

import collections
import enum
import functools
import inspect
import io
import pickle
import random
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emix_cli.base.redaction import redacted
from emix_cli.plugins.variables import EMPTY

SCALARS = {type(None), bool, int, float, str, bytes}
HARMLESS = {
    f"{kind.__module__}:{kind.__qualname__}": kind
    for kind in (
        *(bool, int, float, complex, str, bytearray, list, tuple, dict, set, frozenset, range, slice),
        *(collections.Counter, collections.OrderedDict, collections.defaultdict, collections.deque),
        *(functools.partial, random.Random, types.SimpleNamespace, torch.Size, torch.device),
    )
}
# A loss may well keep a batch, a distribution or a copy of a layer.
PACKAGES_OF_DATA = (
    "emix_cli.experience.",
    "emix_cli.networks.",
    "emix_cli.play.",
    "torch.distributions.",
    "torch.nn.modules.",
)
_BIT_GENERATORS = {name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")}


class Unsavable(Exception):
    pass


def is_code(value: Any) -> bool:
    is_bound = inspect.isroutine(value) and not isinstance(getattr(value, "__self__", None), types.ModuleType | None)
    return isinstance(value, type | types.ModuleType | np.ufunc) or (inspect.isroutine(value) and not is_bound)


def holds_a_secret(value: Any) -> bool:
    return type(value) is str and redacted(value) != value


def identity(value: Any) -> object:
    """Text that holds a secret is a fixture too, so that it is never stored. Equal text counts as the same."""
    return value if type(value) is str else id(value)


class Writer(pickle.Pickler):
    """`fixture_key` gives the key of a fixture, and None for anything else."""

    def __init__(self, fixture_key: Callable[[Any], str | None], may_name: Callable[[Any], bool]) -> None:
        super().__init__(buffer := io.BytesIO(), protocol=4)
        self._buffer, self._fixture_key, self._may_name = buffer, fixture_key, may_name
        self.tensors: list[Tensor] = []
        # The objects are kept, so that no other can take their ids.
        self._numbered: dict[int, tuple[int, Any]] = {}

    def bytes_of(self, value: Any) -> bytes:
        self.dump(value)
        return self._buffer.getvalue()

    def has_written(self, value: Any) -> bool:
        return not isinstance(value, (tuple, *SCALARS)) and id(value) in self._numbered.keys() | self.memo.copy()

    def persistent_id(self, value: Any) -> Any:
        if type(value) in SCALARS and not holds_a_secret(value):
            return None
        if (key := self._fixture_key(value)) is not None:
            return "fixture", key
        if id(value) in self._numbered:
            return "again", self._numbered[id(value)][0]
        if (described := self._describe(value)) is None:
            return None
        self._numbered[id(value)] = len(self._numbered), value
        return *described, self._numbered[id(value)][0]

    def _describe(self, value: Any) -> tuple[Any, ...] | None:
        """What pickle would rebuild by calling a library's functions, as plain data."""
        if isinstance(value, Tensor):
            self.tensors.append(value)
            return "tensor", len(self.tensors) - 1, value.requires_grad and value.is_leaf
        if isinstance(value, np.ndarray | np.generic) or hasattr(type(value), "is_stored_array"):
            if np.asarray(value).dtype.hasobject:
                raise Unsavable("a NumPy array of objects")
            np.save(content := io.BytesIO(), value)
            return "array", content.getvalue(), isinstance(value, np.generic)
        if isinstance(value, np.random.Generator):
            return "numpy generator", value.bit_generator.state
        if isinstance(value, np.random.RandomState):
            return "numpy random state", value.get_state()
        if isinstance(value, torch.Generator):
            return "torch generator", value.get_state().numpy(), str(value.device)
        if isinstance(value, torch.dtype):
            return "dtype", str(value).removeprefix("torch.")
        if isinstance(value, enum.Enum):
            return "member", type(value), value.value
        if isinstance(value, types.MethodType):
            return "bound", value.__func__, value.__self__
        if holds_a_secret(value):
            raise Unsavable("text with a secret in it, which the method didn't have at its start")
        if isinstance(value, torch.optim.Optimizer):
            raise Unsavable("an optimiser that was made after __init__")
        if is_code(value):
            if not self._may_name(value):
                raise Unsavable(f"{getattr(value, '__qualname__', value)}, which the method didn't have at its start")
            return "named", value.__module__, value.__qualname__
        return None


class Reader(pickle.Unpickler):
    def __init__(
        self,
        content: bytes,
        tensors: list[Tensor],
        fixtures: dict[str, Any],
        may_name: Callable[[Any], bool],
        device: torch.device,
    ) -> None:
        super().__init__(io.BytesIO(content))
        self._tensors, self._fixtures, self._may_name, self._device = tensors, fixtures, may_name, device
        self._numbered: dict[int, Any] = {}

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"it names {module}.{name}")

    def persistent_load(self, described: Any) -> Any:
        kind, *parts = described
        if kind in ("fixture", "again"):
            return (self._fixtures if kind == "fixture" else self._numbered)[parts[0]]
        self._numbered[parts[-1]] = self._rebuild(kind, parts[:-1])
        return self._numbered[parts[-1]]

    def _rebuild(self, kind: str, parts: list[Any]) -> Any:
        match kind, parts:
            case "tensor", [number, is_trained]:
                return self._tensors[number].to(self._device, copy=True).requires_grad_(is_trained)
            case "array", [content, is_scalar]:
                array = np.load(io.BytesIO(content), allow_pickle=False)
                return array[()] if is_scalar else array
            case "numpy generator", [state]:
                bits = _BIT_GENERATORS[state["bit_generator"]]()
                bits.state = state
                return np.random.Generator(bits)
            case "numpy random state", [state]:
                (legacy := np.random.RandomState()).set_state(state)
                return legacy
            case "torch generator", [state, device]:
                return torch.Generator(device).set_state(torch.from_numpy(state))
            case "dtype", [name] if isinstance(vars(torch).get(name), torch.dtype):
                return vars(torch)[name]
            case "member", [members, value]:
                return members(value)
            case "bound", [function, owner]:
                return types.MethodType(function, owner)
            case "named", [module, name] if self._may_name(code := named(module, name)):
                return code
        raise pickle.UnpicklingError(f"it holds an unknown {kind}")


def named(module: str, name: str) -> Any:
    return functools.reduce(lambda owner, part: vars(owner).get(part, EMPTY), name.split("."), sys.modules[module])
