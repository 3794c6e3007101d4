"""The modules of smac and smacv2 that `emix run` stands in for."""

from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from emix_cli.smac.env import StarCraft2Env
from emix_cli.smac.env_v2 import StarCraft2EnvV2, StarCraftCapabilityEnvWrapper
from emix_cli.smac.interface import MultiAgentEnv
from emix_cli.smac.maps import get_map_params, get_smac_map_registry


def _contents(package: str) -> dict[str, dict[str, Any]]:
    env, base = (
        {"StarCraft2Env": StarCraft2Env if package == "smac" else StarCraft2EnvV2},
        {"MultiAgentEnv": MultiAgentEnv},
    )
    wrapper = {"StarCraftCapabilityEnvWrapper": StarCraftCapabilityEnvWrapper} if package == "smacv2" else {}
    modules: dict[str, dict[str, Any]] = {
        "": {},
        ".env": base | env | wrapper,
        ".env.multiagentenv": base,
        ".env.starcraft2": {},
        ".env.starcraft2.starcraft2": base | env,
        ".env.starcraft2.maps": {"get_map_params": get_map_params},
        ".env.starcraft2.maps.smac_maps": {"get_smac_map_registry": get_smac_map_registry},
    }
    return modules | ({".env.starcraft2.wrapper": base | env | wrapper} if wrapper else {})


class _Loader(Loader):
    def __init__(self, names: dict[str, Any]) -> None:
        self._names = names

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._names)
        if "get_smac_map_registry" in self._names:
            vars(module)["map_param_registry"] = get_smac_map_registry()


def spec_of(name: str) -> ModuleSpec | None:
    package = name.partition(".")[0]
    names = _contents(package).get(name.removeprefix(package))
    return None if names is None else ModuleSpec(name, _Loader(names), is_package=True)
