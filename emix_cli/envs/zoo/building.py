"""Making an outside environment from its name, and finding how long its episodes are."""

import inspect
from numbers import Integral
from typing import Any

import gymnasium

from emix_cli.envs.zoo.generators import layers_of, seed_globals
from emix_cli.envs.zoo.gym import GymTeam, make_registered
from emix_cli.errors import UsageError
from emix_cli.imports import import_named, is_registered_name
from emix_cli.secrets import revealed

DEFAULT_LIMIT = 1000
LONGEST_LIMIT = 10_000
_OTHER_NAMES_OF_THE_LIMIT = "_max_episode_steps", "max_episode_steps", "max_steps", "episode_limit", "time_limit"


def _call_factory(name: str, arguments: dict[str, Any], filmed: bool) -> Any:
    factory = import_named(name)
    if not callable(factory):
        raise UsageError(f"{name} is not a function or a class")
    parameters = inspect.signature(factory).parameters
    if filmed and ("render_mode" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())):
        arguments = arguments | {"render_mode": "rgb_array"}
    # Every copy is then alike, even if it draws its layout when it is made.
    seed_globals(0)
    try:
        return factory(**arguments)
    except TypeError as error:
        raise UsageError(f"can't call {name} with env_args {arguments}: {error}") from None


def build(name: str, arguments: dict[str, Any], filmed: bool) -> Any:
    """With PettingZoo's parallel interface. The module is looked for last in the working folder."""
    arguments = revealed({"env_args": arguments})["env_args"]
    seed_globals(0)
    env = (make_registered if is_registered_name(name) else _call_factory)(name, arguments, filmed)
    if isinstance(env, gymnasium.Env) and not hasattr(env, "possible_agents"):
        return GymTeam(name, env)
    if hasattr(env, "agent_iter") or not hasattr(env, "reset"):
        raise UsageError(
            f"{name} must give a PettingZoo parallel environment, as 'parallel_env' factories do, or a Gymnasium one"
        )
    return env


def limit_of(env: Any, arguments: dict[str, Any]) -> int:
    """From its arguments, or else from its attributes."""

    def stated(*names: str) -> int | None:
        values = [arguments.get(name) for name in names]
        values += [getattr(layer, name, None) for layer in layers_of(env) for name in names]
        return next((int(value) for value in values if isinstance(value, Integral) and int(value) > 0), None)

    if limit := stated("max_cycles"):
        return limit
    limit = min(stated(*_OTHER_NAMES_OF_THE_LIMIT) or DEFAULT_LIMIT, LONGEST_LIMIT)
    # In PettingZoo those names are no convention and may count something else, so they only ever lengthen an episode.
    return limit if isinstance(env, GymTeam) else max(limit, DEFAULT_LIMIT)
