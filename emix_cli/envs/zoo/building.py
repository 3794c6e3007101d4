"""Making an outside environment from its name, and finding how long its episodes are."""

import inspect
from numbers import Integral
from typing import Any

import gymnasium

from emix_cli.base.errors import UsageError, unknown_name
from emix_cli.base.secrets import revealed
from emix_cli.envs.zoo.generators import FixedChance, seed_globals
from emix_cli.envs.zoo.gymnasium_interface import LISTED_SPACES, GymnasiumInterface
from emix_cli.envs.zoo.interface import Interface
from emix_cli.envs.zoo.pettingzoo_interface import PettingZooInterface
from emix_cli.envs.zoo.pictures import PAINTERS
from emix_cli.envs.zoo.wrappers import layers_of
from emix_cli.plugins.imports import import_named, is_registered_name

# The name to install, by the module's.
PACKAGES = {"lbforaging": "lbforaging", "rware": "rware", "highway_env": "highway-env"}
DEFAULT_LIMIT = 1000
LONGEST_LIMIT = 10_000
_OTHER_NAMES_OF_THE_LIMIT = "_max_episode_steps", "max_episode_steps", "max_steps", "episode_limit", "time_limit"


def _make_registered(name: str, arguments: dict[str, Any], filmed: bool) -> Any:
    """MODULE:ID. Importing the module registers the id."""
    module, _, key = name.partition(":")
    try:
        import_named(f"{module}:")
    except UsageError as error:
        raise UsageError(f"{error}; pip install {PACKAGES[module]}" if module in PACKAGES else str(error)) from None
    try:
        options: dict[str, Any] = {"render_mode": "rgb_array"} if filmed and module not in PAINTERS else {}
        # Its checker is for single agents.
        return gymnasium.make(key, disable_env_checker=True, **arguments | options)
    except gymnasium.error.UnregisteredEnv:
        raise unknown_name("environment", key, gymnasium.registry) from None
    except (TypeError, gymnasium.error.Error) as error:
        cause = str(error).partition(" was raised from")[0]
        raise UsageError(f"can't make {name} with env_args {arguments}: {cause}") from None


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
    """The module is looked for last in the working folder."""
    arguments = revealed({"env_args": arguments})["env_args"]
    seed_globals(0)
    with FixedChance():
        return (_make_registered if is_registered_name(name) else _call_factory)(name, arguments, filmed)


def interface_to(name: str, env: Any) -> Interface:
    """This resets the environment."""
    is_listed = isinstance(getattr(env, "action_space", None), LISTED_SPACES)
    names_agents = hasattr(env, "possible_agents")
    if hasattr(env, "agent_iter") or not all(callable(getattr(env, method, None)) for method in ("reset", "step")):
        raise UsageError(
            f"{name} must give a PettingZoo parallel environment, as 'parallel_env' factories do, or a Gymnasium one"
        )
    if is_listed or (isinstance(env, gymnasium.Env) and not names_agents):
        return GymnasiumInterface(name, env)
    return PettingZooInterface(env)


def limit_of(interface: Interface, arguments: dict[str, Any]) -> int:
    """From its arguments, or else from its attributes."""

    def stated(*names: str) -> int | None:
        values = [arguments.get(name) for name in names]
        values += [getattr(layer, name, None) for layer in layers_of(interface.env) for name in names]
        return next((int(value) for value in values if isinstance(value, Integral) and int(value) > 0), None)

    if limit := stated("max_cycles"):
        return limit
    limit = min(stated(*_OTHER_NAMES_OF_THE_LIMIT) or DEFAULT_LIMIT, LONGEST_LIMIT)
    # In PettingZoo those names are no convention and may count something else, so they only ever lengthen an episode.
    return limit if isinstance(interface, GymnasiumInterface) else max(limit, DEFAULT_LIMIT)
