"""The places where a method can keep something from one update to the next, besides its networks' weights."""

import inspect
import sys
from collections.abc import Iterator
from enum import Enum
from functools import cache
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from torch import nn

from emix_cli.plugins.digest import is_users_module

EMPTY = object()
# Torch and emix look after these themselves.
_MANAGED = {
    *vars(nn.Module()),
    *("_flat_weights", "_flat_weight_refs", "_flat_weights_names", "_all_weights"),
    *("optimiser", "graphed_step", "_logged", "_kept"),
}


class Variable(NamedTuple):
    owner: Any  # a network, a class, a Python module, or a cell of a closure
    name: str

    @property
    def is_attribute(self) -> bool:
        """Of a network. The other variables are shared with code outside the method."""
        return isinstance(self.owner, nn.Module)

    def get(self) -> Any:
        if not isinstance(self.owner, CellType):
            return vars(self.owner).get(self.name, EMPTY)
        try:
            return self.owner.cell_contents
        except ValueError:
            return EMPTY

    def set(self, value: Any) -> None:
        if self.is_attribute:
            vars(self.owner)[self.name] = value
        else:
            setattr(self.owner, self.name, value)


def attribute_variables(network: nn.Module, path: str = "") -> dict[str, Variable]:
    """Of the network and of all its parts, by their dotted names."""
    return {
        f"{place}.{name}".lstrip("."): Variable(part, name)
        for place, part in network.named_modules(prefix=path)
        for name in vars(part)
        if name not in _MANAGED
    }


@cache
def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names_in(part))
    return (*code.co_names, *inner)


def _is_data(value: Any) -> bool:
    return not (value is EMPTY or inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value))


def variables_of_code(code: Any, method_module: str) -> Iterator[tuple[str, Variable | Any]]:
    """For a class or a function of the user's: each variable that it can reach, and each further piece of code."""
    if isinstance(code, type) and not issubclass(code, Enum) and is_users_module(code.__module__, method_module):
        members = {name: Variable(code, name) for name in vars(code) if name != "defaults"}
        place = code.__qualname__
        yield from ((place, parent) for parent in code.__bases__)
    elif isinstance(code, FunctionType) and is_users_module(code.__module__, method_module):
        code = inner if isinstance(inner := inspect.unwrap(code), FunctionType) else code
        module, place, names = sys.modules.get(code.__module__), code.__qualname__, _names_in(code.__code__)
        modules = [module, *(code.__globals__.get(name) for name in names)]
        members = {
            f"{'' if each is module else each.__name__}.{name}": Variable(each, name)
            for each in modules
            if inspect.ismodule(each) and is_users_module(each.__name__, method_module)
            for name in names
            if name in vars(each)
        }
        cells = zip(code.__code__.co_freevars, code.__closure__ or (), strict=True)
        members |= {name: Variable(cell, "cell_contents") for name, cell in cells}
    else:
        return
    for name, variable in members.items():
        value = variable.get()
        if isinstance(value, property | staticmethod | classmethod):
            yield place, value.fget if isinstance(value, property) else value.__func__
        elif not _is_data(value):
            yield place, value
        elif not name.startswith("__"):
            yield f"{place}:{name.lstrip('.')}", variable
