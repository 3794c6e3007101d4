"""`emix run` puts this folder on PYTHONPATH, so that every Python it starts plays on the simulator.

These files must run on Python 3.7, with nothing of emix installed. Nothing is imported before the program asks for it.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

import _emix_removed_names  # type: ignore[import-not-found]
import _emix_stand_in  # type: ignore[import-not-found]

# It holds the prefix of the Python that may use the fast class.
FAST_PYTHON = "EMIX_FAST_PYTHON"


class SimulatedPackages:
    """A finder wins over any copy on the import path."""

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] not in ("smac", "smacv2"):
            return None
        if os.environ.get(FAST_PYTHON) == sys.prefix:
            from emix_cli.smac.modules import spec_of

            return spec_of(name)
        if not importlib.util.find_spec("pysc2"):
            raise ImportError(f"emix can give its simulator to this Python only if it has pysc2: {sys.executable}")
        return None


class AfterImport:
    """Calls a function on a module as soon as it has been imported."""

    def __init__(self, changes: dict[str, Callable[[ModuleType], None]]) -> None:
        self._waiting = dict(changes)
        for name in changes.keys() & sys.modules.keys():
            self._waiting.pop(name)(sys.modules[name])

    def find_spec(self, name: str, path: Any = None, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if name not in self._waiting:
            return None
        others = (each for each in sys.meta_path if not isinstance(each, AfterImport) and hasattr(each, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            execute = spec.loader.exec_module

            def execute_and_change(module: ModuleType) -> None:
                execute(module)
                self._waiting[name](module)

            spec.loader.exec_module = execute_and_change  # type: ignore[method-assign]
        return spec


def _run_the_hidden_one() -> ModuleType | None:
    """The user's Python may have a sitecustomize of its own."""
    others = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if not (spec and spec.loader):
        return None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if __name__ == "sitecustomize":
    _emix_stand_in.allow_old_protocol_classes()
    sys.meta_path[:0] = SimulatedPackages(), AfterImport({**_emix_removed_names.CHANGES, **_emix_stand_in.CHANGES})
    hidden = _run_the_hidden_one()
