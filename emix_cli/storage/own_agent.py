"""What a checkpoint records of an agent that only its method's code can play, so that it plays as it trained."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emix_cli.base.errors import UsageError
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.global_streams import seeded
from emix_cli.methods.method import Method, state_of
from emix_cli.methods.settings import MethodSettings
from emix_cli.networks.agent import Agent, make_team
from emix_cli.networks.agent_names import AGENTS, make_named_agent
from emix_cli.plugins.variables import attribute_variables

MAX_SEPARATE_AGENTS = 1024
PROBE_ROWS, PROBE_MOMENTS = 24, 12
# Another processor rounds differently, which may tip a few hard choices inside a network.
TOLERANCE, LEAST_SHARE_ALIKE = 1e-3, 0.98


def empty_stock_agent(shapes: Shapes, settings: MethodSettings) -> Agent:
    """The agent that the settings alone describe, with no weights yet."""
    if not settings.share_parameters and shapes.n_agents > MAX_SEPARATE_AGENTS:
        raise UsageError(f"share_parameters=false is for at most {MAX_SEPARATE_AGENTS:,} agents")
    if settings.agent not in AGENTS:
        raise UsageError(f"its agent is {settings.agent}, but it is marked as a built-in one")
    make_agent = partial(make_named_agent, settings.agent, shapes, settings.hidden_size)
    with torch.device("meta"):
        return make_team(make_agent, **settings.of_the_team)


def _make_up(agent: Agent) -> list[Any]:
    """All that decides what it computes, but for its weights."""
    layers = [
        (name, type(layer), len(layer._forward_hooks), len(layer._forward_pre_hooks), list(layer.state_dict()))
        for name, layer in agent.named_modules()
    ]
    # The stock classes could themselves have been patched.
    owners = {type(layer).forward.__module__.partition(".")[0] for layer in agent.modules()} - {"torch", "emix_cli"}
    has_global_hooks = bool(
        torch.nn.modules.module._global_forward_hooks or torch.nn.modules.module._global_forward_pre_hooks
    )
    plain = bool | int | float | str | None
    values = {place: variable.get() for place, variable in attribute_variables(agent).items()}
    attributes = {place: value if isinstance(value, plain) else type(value) for place, value in values.items()}
    return [bool(owners) or has_global_hooks, layers, attributes]


def probe(agent: Agent, seed: int = 0) -> Tensor:
    """Its outputs [moment, row, action] over a short history of made-up inputs, of several sizes and both signs."""
    shapes, rows = agent.shapes, np.arange(-(-PROBE_ROWS // agent.shapes.n_agents) * agent.shapes.n_agents)
    # NumPy never changes this generator's stream.
    random = np.random.RandomState(0)
    scales, lows = np.array([1, 1, 0.1, 10])[rows % 4, None], np.array([0, -1, -1])[rows % 3, None]
    weight = next(agent.parameters())
    hidden, outputs = weight.new_zeros((len(rows), agent.memory_size)), []
    with torch.no_grad(), seeded(seed):
        first = agent.start_episode(weight.new_zeros((shapes.n_agents, shapes.obs_size)))
        episode = {
            name: (one := torch.as_tensor(value).to(weight.device)).expand(len(rows), *one.shape)
            for name, value in first.items()
        }
        for _ in range(PROBE_MOMENTS):
            obs = scales * random.uniform(lows, 1, (len(rows), shapes.obs_size))
            obs *= random.uniform(size=obs.shape) < 0.8
            previous = np.eye(shapes.n_actions)[random.randint(shapes.n_actions, size=len(rows))]
            inputs = np.zeros((len(rows), shapes.input_size))
            for columns, part in zip(
                shapes.columns, (obs, previous, np.eye(shapes.n_agents)[rows % shapes.n_agents]), strict=True
            ):
                inputs[:, columns] = part
            latest, hidden = agent.step(torch.from_numpy(inputs).float().to(weight.device), hidden, episode)
            outputs.append(latest)
    return torch.stack(outputs).nan_to_num(0, 0, 0).cpu()


def are_alike(ours: Tensor, theirs: Tensor) -> bool:
    if ours.shape != theirs.shape:
        return False
    # The median is not swayed by outputs that a network masks with a huge number.
    close = torch.isclose(ours, theirs, TOLERANCE, TOLERANCE * float(theirs.abs().median()))
    return float(close.all(2).float().mean()) >= LEAST_SHARE_ALIKE


def _probe_or_none(agent: Agent) -> Tensor | None:
    """None for an agent that draws random numbers, or that takes only real observations."""
    try:
        outputs = probe(agent)
        return outputs if are_alike(probe(agent, seed=1), outputs) else None
    except Exception:
        return None


def own_agent_record(method: Method) -> dict[str, Any] | None:
    """None where the stock agent with these weights plays exactly as the method's does."""
    if method.settings.agent in AGENTS:
        ours, stock = _make_up(method.agent), _make_up(empty_stock_agent(method.shapes, method.settings))
        if ours == stock and not ours[0]:
            return None
    return {"kept": state_of(method).saved(), "probe": _probe_or_none(method.agent)}
