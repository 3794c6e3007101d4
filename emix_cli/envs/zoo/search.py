"""Finding the random generators that an environment keeps in helper objects, spaces, closures and modules."""

import random
import sys
import sysconfig
import zlib
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from types import BuiltinMethodType, FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import Space

MOST_OBJECTS = 20_000
MOST_ITEMS = 1024
_PLAIN = {type(None), bool, int, float, str, bytes, np.ndarray, np.float32, np.float64, np.int32, np.int64, np.bool_}
_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
# Functions such as random.choice lead to these, which are seeded apart from the rest.
_GLOBAL_GENERATORS = random.random.__self__, np.random.random.__self__  # type: ignore[attr-defined]

Generator = np.random.Generator | np.random.RandomState | random.Random


def _package(module: object) -> str:
    return str(module).partition(".")[0]


@cache
def _slots(kind: type) -> list[MemberDescriptorType]:
    parents = [parent for parent in kind.__mro__ if "__slots__" in vars(parent)]
    return [slot for parent in parents for slot in vars(parent).values() if isinstance(slot, MemberDescriptorType)]


@cache
def _is_generator(kind: type) -> bool:
    is_torchs = _package(kind.__module__) == "torch" and kind.__name__ == "Generator"
    return is_torchs or issubclass(kind, Generator | np.random.BitGenerator | Space)


@cache
def _is_opaque(kind: type) -> bool:
    """The standard library's objects, such as loggers and threads, lead everywhere."""
    return _package(kind.__module__) in sys.stdlib_module_names - {"__main__"} and kind is not SimpleNamespace


def _contents(value: Any) -> Iterable[tuple[Any, Any]]:
    """What it holds, by a name or a position that is the same in every process."""
    kind: Any = type(value)
    if issubclass(kind, dict):
        return ((key if type(key) is str else place, part) for place, (key, part) in enumerate(dict.items(value)))
    if issubclass(kind, list | tuple | deque):
        return enumerate(value)
    if kind in (MethodType, BuiltinMethodType):
        return [("self", value.__self__)]
    if kind is partial:
        return enumerate((value.func, value.args, value.keywords))
    held: list[tuple[Any, Any]] = []
    if kind is FunctionType:
        for place, cell in enumerate(value.__closure__ or ()):
            with suppress(ValueError):
                held.append((place, cell.cell_contents))
        return [*held, ("defaults", value.__defaults__), ("keywords", value.__kwdefaults__)]
    if _is_opaque(kind):
        return ()
    for slot in _slots(kind):
        with suppress(AttributeError):
            held.append((slot.__name__, slot.__get__(value)))
    return [*held, *vars(value).items()] if kind.__dictoffset__ else held


def _search(roots: Iterable[Any], follows: Callable[[Any], bool], skipped: tuple[type, ...] = ()) -> dict[int, Any]:
    """Each generator and space, by a number made from the path to it. `follows(name)` admits a module's code."""
    waiting = deque((str(place), root) for place, root in enumerate(roots))
    visited = {id(root): root for root in (*_GLOBAL_GENERATORS, *(root for _, root in waiting))}
    found = {}
    while waiting and len(visited) < MOST_OBJECTS:
        path, value = waiting.popleft()
        kind: Any = type(value)
        if _is_generator(kind):
            found[zlib.crc32(path.encode(errors="replace"))] = value
        if issubclass(kind, ModuleType | type):
            module = value.__module__ if issubclass(kind, type) else vars(value).get("__name__")
            contents = [*vars(value).items(), ("module", sys.modules.get(module))] if follows(module) else []
        else:
            contents = list(islice(_contents(value), MOST_ITEMS))
            if follows(module := value.__module__ if kind is FunctionType else kind.__module__):
                contents += [("class", kind), ("module", sys.modules.get(module))]
        for name, part in contents:
            is_skipped = type(part) in _PLAIN or type(part) in skipped or name == "__builtins__"
            if not (is_skipped or id(part) in visited):
                visited[id(part)] = part
                waiting.append((f"{path}.{name}", part))
    return found


def held_by(env: Any) -> dict[int, Any]:
    """The generators and spaces that one copy of an environment leads to, without looking into classes or modules."""
    return _search([env], lambda module: False)


def shared_by(layers: list[Any]) -> dict[int, Any]:
    """Those that all copies share: in the classes and modules of the environment's package and of the user's code."""
    classes = [kind for layer in layers for kind in type(layer).__mro__]
    packages = {_package(type(layer).__module__) for layer in layers} - {"gymnasium"}

    @cache
    def follows(module: str) -> bool:
        if _package(module) in ("emix_cli", "builtins"):
            return False
        file = getattr(sys.modules.get(module), "__file__", None)
        return _package(module) in packages or bool(file and not file.startswith(_LIBRARY_FOLDERS))

    # A class that keeps a list of its instances leads to other copies, whose generators are their own.
    return _search(classes, follows, tuple(classes))
