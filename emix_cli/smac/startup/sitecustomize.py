"""`emix run` puts this folder on PYTHONPATH, so that every Python it starts finds emix's smac and smacv2.

A finder wins over any copy on the import path. Nothing of emix is imported until one of the two is asked for.
"""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any


class SimulatedPackages:
    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] not in ("smac", "smacv2"):
            return None
        from emix_cli.smac.modules import spec_of

        return spec_of(name)


def _run_the_hidden_one() -> ModuleType | None:
    """The user's Python may have a sitecustomize of its own."""
    others = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if not (spec and spec.loader):
        return None
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, SimulatedPackages())
    hidden = _run_the_hidden_one()
