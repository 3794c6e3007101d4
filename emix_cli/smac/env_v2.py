"""smacv2's StarCraft2Env, and its wrapper that draws each episode's teams and places."""

from collections.abc import Iterable
from inspect import isfunction
from typing import Any

import numpy as np

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.scenario.scenario import Scenario, smac_map
from emix_cli.envs.battle.scenario.smacv2_config import BATTLE_KEYS, RACE_OF_MAP, battle_settings
from emix_cli.envs.battle.sensing.variants import obs_blocks
from emix_cli.smac.env import StarCraft2Env
from emix_cli.smac.features import Features
from emix_cli.smac.interface import MultiAgentEnv
from emix_cli.smac.maps import scenario_named

_WORDS = {"dx": "relative_x", "dy": "relative_y", "x": "relative_x", "y": "relative_y"}


def _names(side: str, numbers: Iterable[int], columns: tuple[str, ...], flag: str = "") -> list[str]:
    """Of one row for each of these units, as smacv2 spells them."""
    plain = [(_WORDS | {"flag": flag}).get(name, name) + "_{}" for name in columns if name not in ("kind", "action")]
    plain += [f"unit_type_{{}}_bit_{bit}" for bit in range(columns.count("kind"))]
    plain += [f"last_action_{{}}_action_{action}" for action in range(columns.count("action"))]
    return [f"{side}_{name.format(number)}" for number in numbers for name in plain]


def _as_plain_data(config: Any) -> Any:
    """Configs arrive as the mappings and lists of Sacred, Hydra and others."""
    if hasattr(config, "items"):
        return {key: _as_plain_data(value) for key, value in config.items()}
    return list(map(_as_plain_data, config)) if isinstance(config, Iterable) and not isinstance(config, str) else config


class StarCraft2EnvV2(StarCraft2Env):
    _is_v2 = True

    def _scenario(self, map_name: str, arguments: dict[str, Any]) -> Scenario:
        described = {key: _as_plain_data(arguments.pop(key)) for key in BATTLE_KEYS if key in arguments}
        self.capability_config = described.get("capability_config") or {}
        if map_name in RACE_OF_MAP:
            arguments.setdefault("use_unit_ranges", False)
            named = battle_settings(map_name, described)
            return smac_map(named["map"]) if "map" in named else Scenario.checked(named["scenario"])
        scenario = scenario_named(map_name)
        changes_ranges = described.get("min_attack_range", 2) != 2 or (
            arguments.get("use_unit_ranges") and not scenario.ranges
        )
        if self.capability_config or changes_ranges:
            raise UsageError(
                f"capability_config, use_unit_ranges and min_attack_range work only on {', '.join(RACE_OF_MAP)}"
            )
        shows_position = described.get("obs_own_pos", scenario.observe_position)
        return Scenario.checked(
            scenario.model_dump() | {"reward_regeneration": False, "observe_position": shows_position}
        )

    def reset(self, episode_config: Any = None) -> tuple[list[Features], Features]:
        if episode_config:
            raise UsageError(
                "the simulator draws each episode's teams and places itself, so it takes no episode_config"
            )
        return super().reset()

    def get_cap_size(self) -> int:
        return self.unit_type_bits

    def get_capabilities(self) -> Features:
        """Each agent's kind, as a one-hot."""
        bits = self._match.units["type_bit"][: self.n_agents, None]
        return np.array(bits == np.arange(self.unit_type_bits), np.float32).ravel()

    def get_capabilities_agent(self, agent_id: int) -> Features:
        return np.array(self.get_capabilities().reshape(self.n_agents, self.unit_type_bits)[agent_id])

    def get_env_info(self) -> dict[str, Any]:
        return super().get_env_info() | {"cap_shape": self.get_cap_size()}

    def get_obs_feature_names(self) -> list[str]:
        """As agent 0 sees them."""
        blocks = obs_blocks(self._task.scenario, self._task.view)
        own = blocks["own"][1]
        return [
            *(f"move_action_{way}" for way in ("north", "south", "east", "west")),
            *(f"pathing_grid_{n}" for n in range(blocks["pathing"][0])),
            *_names("enemy", range(self.n_enemies), blocks["enemies"][1], "shootable"),
            *_names("ally", range(1, self.n_agents), blocks["allies"][1], "visible"),
            *(f"own_pos_{name}" if name in ("x", "y") else f"own_{name}" for name in own if name != "kind"),
            *(f"own_unit_type_bit_{bit}" for bit in range(own.count("kind"))),
            *["timestep"] * blocks["time"][0],
        ]

    def get_state_feature_names(self) -> list[str]:
        view, blocks, agents = self._task.view, self._task.scenario.layout.state, range(self.n_agents)
        if view.obs_instead_of_state:
            return [f"agent_{agent}_{name}" for agent in agents for name in self.get_obs_feature_names()]
        return [
            *_names("ally", agents, blocks["allies"].columns),
            *_names("enemy", range(self.n_enemies), blocks["enemies"].columns),
            *_names("ally", agents if view.state_last_action else (), blocks["last_actions"].columns),
            *["timestep"] * view.state_timestep_number,
        ]


class StarCraftCapabilityEnvWrapper(MultiAgentEnv):
    """The simulator draws the teams itself, so this only passes everything on to its `env`."""

    def __init__(self, **arguments: Any) -> None:
        self.env = StarCraft2EnvV2(**arguments)

    def __getattr__(self, name: str) -> Any:
        if name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)


def _passed_on(name: str) -> Any:
    return lambda self, *positional, **named: getattr(self.env, name)(*positional, **named)


# A subclass reaches these through `super()`, which asks no `__getattr__`.
for _name in (name for name in dir(StarCraft2EnvV2) if name[0] != "_" and isfunction(getattr(StarCraft2EnvV2, name))):
    setattr(StarCraftCapabilityEnvWrapper, _name, _passed_on(_name))
