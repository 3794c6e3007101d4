"""Whether a method takes the agent that its settings name. Its `make_agent` is called to find out."""

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.experience.global_streams import seeded
from emix_cli.methods.method import Method
from emix_cli.methods.settings import MethodSettings
from emix_cli.networks.agent_names import AGENTS, OWN_AGENT, SET_AGENTS
from emix_cli.plugins.imports import import_named

Layers = list[tuple[type, list[tuple[int, ...]]]]


class _Made(BaseException):
    """Ends the method's construction as soon as it has an agent."""

    def __init__(self, layers: Layers) -> None:
        self.layers = layers


def has_its_own_maker(method: type[Method]) -> bool:
    return method.make_agent is not Method.make_agent


def _layers_made(method: type[Method], settings: MethodSettings, agent: str) -> Layers:
    """On 3m, which every built-in agent can read. Empty if that fails, as a run then does with the true cause."""
    trial = method.__new__(method)

    def make_agent() -> None:
        layers = method.make_agent(trial).modules()
        raise _Made([(type(layer), [tuple(w.shape) for w in layer.parameters(recurse=False)]) for layer in layers])

    vars(trial)["make_agent"] = make_agent
    try:
        with seeded(0):
            method.__init__(trial, smac_map("3m").shapes, settings.model_copy(update={"agent": agent}))
    except _Made as made:
        return made.layers
    except Exception:
        return []
    return []


def brings_its_agent(method: type[Method], settings: MethodSettings) -> bool:
    """Whether it makes the same network whatever the setting `agent` says."""
    if not has_its_own_maker(method):
        return False
    first, *others = (_layers_made(method, settings, agent) for agent in AGENTS)
    return all(layers == first for layers in others)


def refuse_ignored_agent(method: type[Method], settings: MethodSettings) -> None:
    """For a method that takes an agent: it may tell only some of the names apart."""
    if settings.agent == OWN_AGENT:
        raise UsageError("agent=own is for a method whose make_agent builds an agent itself")
    if not has_its_own_maker(method) or not (made := _layers_made(method, settings, settings.agent)):
        return
    named = import_named(AGENTS.get(settings.agent, settings.agent))
    # A built-in agent is the fused twin of a public class, which its method may have built in its place.
    plain = named.__bases__[-1] if settings.agent in ("gru", *SET_AGENTS) else named
    if not any(issubclass(kind, plain) for kind, _ in made):
        for other in AGENTS.keys() - {settings.agent}:
            if _layers_made(method, settings, other) == made:
                raise UsageError(f"{method.__name__}.make_agent builds no {settings.agent} agent; choose another")
