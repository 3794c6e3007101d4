"""Names that libraries have removed, and that code of PyMARL's age uses. Each is put back when it is first used."""

from __future__ import annotations

import builtins
import collections.abc
import functools
import sys
from types import ModuleType
from typing import Any, Callable

NUMPY_ALIASES = {name: getattr(builtins, name) for name in ("int", "float", "bool", "object", "str", "complex")}


@functools.lru_cache(maxsize=None)
def _say(name: str, meaning: str) -> None:
    sys.stderr.write(f"emix: {name} no longer exists, so it stands for {meaning} here.\n")


def _put_back(module: ModuleType, names: dict[str, tuple[str, Callable[[], Any]]]) -> None:
    """Each name has its meaning, and a function that gives it. One that the module still has stays as it is."""
    usual = vars(module).get("__getattr__")

    def find(name: str) -> Any:
        try:
            if usual:
                return usual(name)
        except AttributeError:
            if name not in names:
                raise
        if name not in names:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        _say(f"{module.__name__}.{name}", names[name][0])
        return names[name][1]()

    vars(module)["__getattr__"] = find


def _collections(module: ModuleType) -> None:
    names = collections.abc.__all__
    _put_back(module, {n: (f"collections.abc.{n}", functools.partial(getattr, collections.abc, n)) for n in names})


class _Ufunclike(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in ("fix", "isneginf", "isposinf"):
            raise AttributeError(name)
        _say(f"numpy.lib.ufunclike.{name}", f"numpy.{name}")
        return getattr(sys.modules["numpy"], name)


def _numpy(module: ModuleType) -> None:
    _put_back(module, {name: (name, functools.partial(NUMPY_ALIASES.get, name)) for name in NUMPY_ALIASES})
    sys.modules.setdefault("numpy.lib.ufunclike", _Ufunclike("numpy.lib.ufunclike"))


def _yaml(module: Any) -> None:
    """The old default could run any code that a file named, so the safe loader takes its place."""

    def with_a_default(load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def safely(stream: Any, Loader: Any = None) -> Any:
            if Loader is None:
                _say(f"yaml.{load.__name__} without a Loader", f"yaml.safe_{load.__name__}")
            return load(stream, Loader or module.SafeLoader)

        return safely

    if not module.load.__defaults__:
        module.load, module.load_all = with_a_default(module.load), with_a_default(module.load_all)


CHANGES = {"collections": _collections, "numpy": _numpy, "yaml": _yaml}
