"""From the setting `agent` to a network. Nothing is imported until one is asked for."""

import inspect
from typing import Any

from emix_cli.base.errors import UsageError, known_name
from emix_cli.plugins.imports import import_named, is_import_name

AGENTS = {
    "gru": "emix_cli.networks.fused_agent:FusedGruAgent",
    "mlp": "emix_cli.networks.plain_agents:MlpAgent",
    "set": "emix_cli.networks.fused_agent:FusedSetAgent",
    "general": "emix_cli.networks.fused_agent:FusedGeneralAgent",
    "transformer": "emix_cli.networks.transformer:TransformerAgent",
}
# These read units as sets, and so share their recipes.
SET_AGENTS = "set", "general"
# What the setting says of a method whose `make_agent` brings its own.
OWN_AGENT = "own"


def agent_name(agent: object) -> str:
    """A built-in agent's own spelling, or MODULE:CLASS."""
    name = f"{agent.__module__}:{agent.__qualname__}" if isinstance(agent, type) else str(agent)
    if ":" not in name and not name.endswith(".py"):
        return name if name == OWN_AGENT else known_name("agent", name, AGENTS)
    if not is_import_name(name) or ".py:" in name:
        raise UsageError(f"write an agent as MODULE:CLASS, as in mine:MyAgent for ./mine.py, not {name!r}")
    return name


def make_named_agent(name: str, shapes: Any, hidden_size: int) -> Any:
    """This runs the code that `name` stands for, so a name from something stored must have been trusted."""
    kind = import_named(AGENTS.get(name, name))
    if not (isinstance(kind, type) and any(parent.__module__ == "emix_cli.networks.agent" for parent in kind.__mro__)):
        raise UsageError(f"{name} is not a subclass of emix_cli.Agent")
    for arguments in (shapes, hidden_size), (shapes,):
        try:
            inspect.signature(kind).bind(*arguments)
        except TypeError:
            continue
        return kind(*arguments)
    raise UsageError(f"{name} must be made as {kind.__name__}(shapes, hidden_size), or as {kind.__name__}(shapes)")
