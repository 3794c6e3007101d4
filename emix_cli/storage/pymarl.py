"""Agents to and from the `agent.th` of PyMARL, PyMARL2 and EPyMARL."""

import io
import itertools
import re
from collections import OrderedDict
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from emix_cli.base.errors import UsageError
from emix_cli.base.status import note
from emix_cli.envs.battle.scenario.scenario import battle_names, smac_map
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import Task
from emix_cli.spec.layers import merge_layers, resolve_spec
from emix_cli.spec.presets import Layer
from emix_cli.spec.pymarl_keys import our_name
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.storage.torch_files import is_weights, load_torch_file, refuse_oversized

Weights = dict[str, Tensor]

# Their names, and ours. They use a GRUCell where we use a one-layer GRU.
_ENDS = {name: name for name in ("fc1.weight", "fc1.bias", "fc2.weight", "fc2.bias")}
RECURRENT = _ENDS | {f"rnn.{part}": f"rnn.{part}_l0" for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")}
FEED_FORWARD = _ENDS | {"rnn.weight": "middle.weight", "rnn.bias": "middle.bias"}
INPUT_KEYS = "previous_action", "agent_id"


def find_agent(path: Path) -> Path:
    """The file itself; or, in a model's folder as PyMARL leaves it, that of the latest step."""
    if not path.is_dir():
        return path
    files = [path / "agent.th"] if (path / "agent.th").is_file() else sorted(path.rglob("agent.th"))
    if not files:
        raise UsageError(f"there is no agent.th in {path}")
    if len(models := {file.parent.parent for file in files}) > 1:
        raise UsageError(f"{path} holds {len(models)} models; name one, such as {min(models)}")
    latest = max(files, key=lambda file: int(file.parent.name) if file.parent.name.isdecimal() else -1)
    note(f"reading {latest}.")
    return latest


def _read_npz(path: Path) -> Weights:
    try:
        refuse_oversized(path)
        with np.load(path, allow_pickle=False) as arrays:
            return {name: torch.from_numpy(arrays[name].astype(np.float32)) for name in arrays}
    except UsageError:
        raise
    except Exception:
        # Damaged archives raise errors of almost every type.
        raise UsageError(f"{path} is not a PyMARL agent: it is empty, cut off, or holds more than arrays") from None


def _in_our_names(weights: Weights, path: Path) -> Weights:
    names = FEED_FORWARD if "rnn.weight" in weights else RECURRENT
    if missing := [name for name in names if name not in weights]:
        raise UsageError(f"{path} is not a PyMARL agent: it has no {missing[0]}")
    if extra := [name for name in weights if name not in names]:
        raise UsageError(f"{path} is not PyMARL's plain agent: it also has {extra[0]!r}")
    if weights["fc1.weight"].dim() != 2 or weights["fc2.weight"].dim() != 2:
        raise UsageError(f"{path} is not a PyMARL agent: fc1.weight and fc2.weight must be matrices")
    return {names[name]: weight.detach().float().clone() for name, weight in weights.items()}


def _read_members(path: Path) -> tuple[list[Weights], bool]:
    """The networks, and whether one serves all agents. EPyMARL keeps separate ones under `agents.N`."""
    if not path.is_file():
        raise UsageError(f"there is no file at {path}")
    weights = _read_npz(path) if path.suffix.lower() == ".npz" else load_torch_file(path, "a PyMARL agent")
    if not (is_weights(weights) and all(weight.is_floating_point() for weight in weights.values())):
        raise UsageError(f"{path} is not a PyMARL agent: it doesn't hold a state dict")
    owners = [re.match(r"agents\.\d+\.", name) for name in weights]
    if not (owners and all(owners)):
        return [_in_our_names(weights, path)], True
    prefixes = (f"agents.{number}." for number in range(len({owner[0] for owner in owners if owner})))
    members = [{name.removeprefix(p): w for name, w in weights.items() if name.startswith(p)} for p in prefixes]
    return [_in_our_names(member, path) for member in members], False


def _columns(shapes: Shapes, previous_action: bool, agent_id: bool) -> Tensor:
    """Which of our inputs such an agent has."""
    has = torch.ones(shapes.input_size, dtype=torch.bool)
    has[shapes.columns.last_action], has[shapes.columns.id] = previous_action, agent_id
    return has


def _inputs_that_fit(shapes: Shapes, inputs: int, actions: int) -> list[dict[str, bool]]:
    choices = (dict(zip(INPUT_KEYS, pair, strict=True)) for pair in itertools.product([True, False], repeat=2))
    return [each for each in choices if (int(_columns(shapes, **each).sum()), shapes.n_actions) == (inputs, actions)]


def _inputs_of(path: Path, member: Weights, name: str, shapes: Shapes, stated: Layer) -> dict[str, bool]:
    """Whether it sees its last action and its id, from the number of its inputs."""
    inputs, actions = member["fc1.weight"].shape[1], len(member["fc2.weight"])
    fitting = _inputs_that_fit(shapes, inputs, actions)
    fitting = [each for each in fitting if all(stated.get(key, value) == value for key, value in each.items())]
    if len(fitting) > 1:
        raise UsageError(
            f"{path} sees either its last action or its id, and on {name} those are equally long; "
            "add --set obs_last_action=false or --set obs_agent_id=false"
        )
    if not fitting:
        fits = [other for other in battle_names() if _inputs_that_fit(smac_map(other).shapes, inputs, actions)]
        raise UsageError(
            f"{path} has {inputs} inputs and {actions} actions, but {name} needs {shapes.input_size} inputs "
            f"({shapes.obs_size} observed, and optionally {shapes.n_actions} for the last action and "
            f"{shapes.n_agents} for the id) and {shapes.n_actions} actions"
            + (f"; it fits {', '.join(fits)}" if fits else "")
        )
    return fitting[0]


def _shapes_of(task: Task) -> Shapes:
    if isinstance(task, SimulatedBattle):
        return task.shapes()
    with closing(task.open(1)) as env:
        return env.shapes


def import_agent(path: Path, task: str | Layer, changes: Layer | None = None) -> Checkpoint:
    """`task` is a map's name, or settings that name a task."""
    members, is_shared = _read_members(path)
    first, stated = members[0], {our_name(key): value for key, value in (changes or {}).items()}
    settings = merge_layers(stated, {"map": task} if isinstance(task, str) else task)
    settings |= {"algo": "qmix", "preset": "paper", "hidden_size": len(first["fc1.weight"])}
    settings |= {"share_parameters": is_shared, "agent": "mlp" if "middle.weight" in first else "gru"}
    named = resolve_spec(None, settings).task
    shapes = _shapes_of(named)
    inputs = _inputs_of(path, first, named.name, shapes, stated)
    if any(member["fc1.weight"].shape != first["fc1.weight"].shape for member in members):
        raise UsageError(f"{path} is damaged: its agents have inputs of different sizes")
    if not is_shared and len(members) != shapes.n_agents:
        raise UsageError(f"{path} has networks for {len(members)} agents, but {named.name} has {shapes.n_agents}")
    networks: Weights = {}
    for number, member in enumerate(members):
        widened = torch.zeros(len(first["fc1.weight"]), shapes.input_size)
        widened[:, _columns(shapes, **inputs)] = member["fc1.weight"]
        prefix = "agent." if is_shared else f"agent.members.{number}."
        networks |= {prefix + name: weight for name, weight in (member | {"fc1.weight": widened}).items()}
    checkpoint = Checkpoint(resolve_spec(None, settings | inputs), shapes, networks, 0, None, imported=True)
    try:
        checkpoint.check_agent()
    except UsageError as error:
        raise UsageError(f"{path} is damaged: {error}") from None
    return checkpoint


def exported_agent(checkpoint: Checkpoint) -> memoryview:
    settings = checkpoint.spec.learner
    if checkpoint.own_agent or not settings.share_parameters:
        has = "an agent network of its own" if checkpoint.own_agent else "a network for each agent"
        raise UsageError(f"PyMARL takes one recurrent agent, but this run of {checkpoint.method_title} has {has}")
    if settings.agent not in ("gru", "mlp"):
        raise UsageError(f"PyMARL has no {settings.agent} agent; to export a policy, train it with --agent gru")
    if settings.normalised_agent:
        raise UsageError("PyMARL has no normalised layers; to export, train with --set normalised_agent=false")
    weights = checkpoint.agent_weights
    # PyMARL feeds in the last action and the id, so those that the agent never saw must meet zeros.
    weights["fc1.weight"] = weights["fc1.weight"] * _columns(
        checkpoint.shapes, settings.previous_action, settings.agent_id
    )
    content = io.BytesIO()
    names = RECURRENT if settings.agent == "gru" else FEED_FORWARD
    state = OrderedDict((theirs, weights[ours].clone()) for theirs, ours in names.items())
    # PyMARL is often run on a torch from before 1.6, which reads only the older format.
    torch.save(state, content, _use_new_zipfile_serialization=False)
    return content.getbuffer()
