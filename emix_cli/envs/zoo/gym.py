"""Gymnasium's multi-agent environments, with tuples of spaces and lists of rewards, behind PettingZoo's interface."""

from importlib.metadata import packages_distributions, version
from typing import Any

import gymnasium
import numpy as np

from emix_cli.envs.zoo.pictures import PAINTERS
from emix_cli.errors import EmixError, UsageError, unknown_name
from emix_cli.imports import import_named

EXTRAS = "lbforaging", "rware"

_LISTS = list, tuple

ByAgent = dict[str, Any]


def make_registered(name: str, arguments: dict[str, Any], filmed: bool) -> Any:
    """MODULE:ID. Importing the module registers the id."""
    module, _, key = name.partition(":")
    try:
        import_named(f"{module}:")
    except UsageError as error:
        raise UsageError(f"{error}; pip install {module}" if module in EXTRAS else str(error)) from None
    try:
        options: dict[str, Any] = {"render_mode": "rgb_array"} if filmed and module not in PAINTERS else {}
        # Its checker is for single agents.
        return gymnasium.make(key, disable_env_checker=True, **arguments | options)
    except gymnasium.error.UnregisteredEnv:
        raise unknown_name("environment", key, gymnasium.registry) from None
    except (TypeError, gymnasium.error.Error) as error:
        cause = str(error).partition(" was raised from")[0]
        raise UsageError(f"can't make {name} with env_args {arguments}: {cause}") from None


class GymTeam:
    def __init__(self, name: str, env: Any) -> None:
        self.env, self.package = env, type(env.unwrapped).__module__.partition(".")[0]
        listed = gymnasium.spaces.Tuple, *_LISTS
        if not (isinstance(env.action_space, listed) and isinstance(env.observation_space, listed)):
            raise UsageError(f"{name} is not multi-agent: its observation and action spaces must be tuples of spaces")
        if len(env.action_space) != len(env.observation_space):
            raise UsageError(f"{name} must have as many observation spaces as action spaces")
        self.possible_agents = self.agents = [f"agent {seat}" for seat in range(len(env.action_space))]

    @property
    def version(self) -> str:
        own = [f"{name} {version(name)}" for name in packages_distributions().get(self.package, [])[:1]]
        return ", ".join([version("gymnasium"), *own])

    def observation_space(self, agent: str) -> Any:
        return self.env.observation_space[self.possible_agents.index(agent)]

    def action_space(self, agent: str) -> Any:
        return self.env.action_space[self.possible_agents.index(agent)]

    def state(self) -> Any:
        return self.env.get_wrapper_attr("state")()

    def _each(self, values: Any, what: str) -> ByAgent:
        if not _is_listed(values) or len(values) != len(self.agents):
            found = f"{len(values)} {what}" if _is_listed(values) else f"{what} as one {type(values).__name__}"
            raise EmixError(f"the environment gave {found} for its {len(self.agents)} agents")
        return dict(zip(self.agents, values, strict=True))

    def _flags(self, flags: Any) -> ByAgent:
        return self._each(flags, "flags") if _is_listed(flags) else dict.fromkeys(self.agents, flags)

    def _infos(self, info: Any) -> ByAgent:
        if _is_listed(info):
            return self._each(info, "infos")
        if "action_mask" in info:
            return {a: info | {"action_mask": mask} for a, mask in self._each(info["action_mask"], "masks").items()}
        return dict.fromkeys(self.agents, info)

    def reset(self, seed: int) -> tuple[ByAgent, ByAgent]:
        if self.package == "lbforaging":
            # It would keep new players off the cells where the last episode ended.
            for player in self.env.unwrapped.players:
                player.position = None
        observations, info = self.env.reset(seed=seed)
        return self._each(observations, "observations"), self._infos(info)

    def step(self, actions: ByAgent) -> tuple[ByAgent, Any, ByAgent, ByAgent, ByAgent]:
        """One number for a reward is the team's."""
        observations, rewards, terminated, truncated, info = self.env.step([actions[agent] for agent in self.agents])
        rewards = self._each(rewards, "rewards") if _is_listed(rewards) else rewards
        flags = self._flags(terminated), self._flags(truncated)
        return self._each(observations, "observations"), rewards, *flags, self._infos(info)

    def render(self) -> Any:
        return PAINTERS[self.package](self.env.unwrapped) if self.package in PAINTERS else self.env.render()

    def close(self) -> None:
        self.env.close()


def _is_listed(values: Any) -> bool:
    return isinstance(values, _LISTS) or (isinstance(values, np.ndarray) and values.ndim > 0)
