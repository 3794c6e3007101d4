"""The modules of smac and smacv2 that `emix run` replaces by the fast class's. Any others of a fork stay its own."""

import enum
import hashlib
import importlib.util
import sys
from functools import cache
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from emix_cli.smac import handing_over
from emix_cli.smac.env import StarCraft2Env
from emix_cli.smac.env_v2 import StarCraft2EnvV2, StarCraftCapabilityEnvWrapper
from emix_cli.smac.interface import MultiAgentEnv
from emix_cli.smac.maps import REGISTRY_MODULE, get_map_params, get_smac_map_registry

CLASS_MODULE = ".env.starcraft2.starcraft2"
RULE_FILES = "starcraft2.py", "maps/smac_maps.py", "wrapper.py", "distributions.py"
# Digests of those files in the releases that the fast class was compared with.
STOCK = {"smac": "34944a7e6ec2", "smacv2": "0c1a8f334790"}
Direction = enum.IntEnum("Direction", "NORTH SOUTH EAST WEST", start=0)


class CannotResetException(Exception):
    """smacv2 raises it where the game finds no room for its units. The simulator always does."""


def _map_class() -> type:
    """With pysc2, a subclass registers a map there, as a copy of the environment's class expects."""
    base = importlib.import_module("pysc2.maps.lib").Map if importlib.util.find_spec("pysc2") else object
    return type(
        "SMACMap", (base,), {"directory": "SMAC_Maps", "players": 2, "step_mul": 8, "game_steps_per_episode": 0}
    )


def _contents(package: str) -> dict[str, dict[str, Any]]:
    env, base = (
        {"StarCraft2Env": StarCraft2Env if package == "smac" else StarCraft2EnvV2},
        {"MultiAgentEnv": MultiAgentEnv},
    )
    wrapper = {"StarCraftCapabilityEnvWrapper": StarCraftCapabilityEnvWrapper} if package == "smacv2" else {}
    others = {"Direction": Direction, "CannotResetException": CannotResetException, "get_map_params": get_map_params}
    modules: dict[str, dict[str, Any]] = {
        "": {},
        ".env": base | env | wrapper,
        ".env.multiagentenv": base,
        ".env.starcraft2": {},
        CLASS_MODULE: base | env | others,
        ".env.starcraft2.maps": {"get_map_params": get_map_params},
        REGISTRY_MODULE: {"get_smac_map_registry": get_smac_map_registry},
    }
    return modules | ({".env.starcraft2.wrapper": base | env | wrapper} if wrapper else {".env.pettingzoo": {}})


class _Loader(Loader):
    def __init__(self, names: dict[str, Any]) -> None:
        self._names = names

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._names)
        if module.__name__.endswith(REGISTRY_MODULE):
            vars(module)["map_param_registry"] = get_smac_map_registry()
            # Importing pysc2 takes a second, which few programs need.
            vars(module)["__getattr__"] = cache(_lazily)
        elif module.__name__.endswith(".pettingzoo"):
            vars(module)["StarCraft2PZEnv"] = importlib.import_module("emix_cli.smac.petting_zoo")


def _lazily(name: str) -> type:
    if name != "SMACMap":
        raise AttributeError(f"smac_maps has no attribute {name!r}")
    return _map_class()


@cache
def _installed(package: str) -> Path | None:
    """The folder of a copy on the import path. PyPI's unrelated package of that name is none."""
    # An editable install may have a finder of its own.
    spec = PathFinder.find_spec(package) or _found_by_others(package)
    folders = [Path(each) for each in (spec and spec.submodule_search_locations) or ()]
    return next((folder for folder in folders if (folder / "env").is_dir()), None)


def _found_by_others(package: str) -> ModuleSpec | None:
    others = (finder for finder in sys.meta_path if type(finder).__module__ != "sitecustomize")
    return next(filter(None, (finder.find_spec(package, None) for finder in others)), None)


@cache
def _is_a_fork(package: str) -> bool:
    """Whether the installed copy talks to the game in a way of its own. It is then left whole, on the stand-in."""
    if not (folder := _installed(package)):
        return False
    files = [file for name in RULE_FILES if (file := folder / "env" / "starcraft2" / name).exists()]
    source = b"".join(file.read_bytes() for file in files).replace(b"\r\n", b"\n")
    if hashlib.sha256(source).hexdigest()[:12] != STOCK[package]:
        return b"pysc2" in source
    if package == "smac" and importlib.util.find_spec("pysc2"):
        handing_over.installed_file = str(files[0])
    return False


def spec_of(name: str) -> ModuleSpec | None:
    """None leaves the module to Python's usual search."""
    package = name.partition(".")[0]
    part, folder = name.removeprefix(package), _installed(package)
    names, own = _contents(package).get(part), folder and folder.joinpath(*part.split(".")[1:])
    if name == "smacv2.env.starcraft2.distributions" and not folder:
        raise ModuleNotFoundError(
            f"the fast class has no {name}; install smacv2, and use 'emix run --python'", name=name
        )
    # A copy's own packages at the top may offer more environments.
    if names is None or _is_a_fork(package) or (part in ("", ".env") and own and (own / "__init__.py").exists()):
        return None
    spec = ModuleSpec(name, _Loader(names), is_package=True)
    spec.submodule_search_locations = [str(own)] if own and own.is_dir() else []
    return spec
