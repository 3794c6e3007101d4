"""The classes of the smac and smacv2 packages, on emix's simulator. Importing this needs no torch."""

from emix_cli.smac.env import StarCraft2Env
from emix_cli.smac.env_v2 import StarCraft2EnvV2, StarCraftCapabilityEnvWrapper
from emix_cli.smac.interface import MultiAgentEnv
from emix_cli.smac.maps import get_map_params

__all__ = ["MultiAgentEnv", "StarCraft2Env", "StarCraft2EnvV2", "StarCraftCapabilityEnvWrapper", "get_map_params"]
