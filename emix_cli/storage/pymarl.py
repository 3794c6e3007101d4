"""Agents to and from PyMARL's `agent.th`."""

import io
from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.battle.scenario import map_names, smac_map
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.errors import UsageError
from emix_cli.files import write_atomically
from emix_cli.spec.layers import resolve_spec
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.storage.torch_files import is_weights, load_torch_file, refuse_oversized

# PyMARL's names, and ours. It uses a GRUCell where we use a one-layer GRU.
NAMES = {
    "fc1.weight": "fc1.weight",
    "fc1.bias": "fc1.bias",
    **{f"rnn.{part}": f"rnn.{part}_l0" for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")},
    "fc2.weight": "fc2.weight",
    "fc2.bias": "fc2.bias",
}


def _read_npz(path: Path) -> dict[str, Tensor]:
    try:
        refuse_oversized(path)
        with np.load(path, allow_pickle=False) as arrays:
            return {name: torch.from_numpy(arrays[name].astype(np.float32)) for name in arrays}
    except UsageError:
        raise
    except Exception:
        # Damaged archives raise errors of almost every type.
        raise UsageError(f"{path} is not a PyMARL agent: it is empty, cut off, or holds more than arrays") from None


def _read_weights(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise UsageError(f"there is no file at {path}")
    weights = _read_npz(path) if path.suffix.lower() == ".npz" else load_torch_file(path, "a PyMARL agent")
    if not (is_weights(weights) and all(weight.is_floating_point() for weight in weights.values())):
        raise UsageError(f"{path} is not a PyMARL agent: it doesn't hold a state dict")
    if missing := [name for name in NAMES if name not in weights]:
        raise UsageError(f"{path} is not a PyMARL recurrent agent: it has no {missing[0]}")
    if extra := [name for name in weights if name not in NAMES]:
        raise UsageError(f"{path} is not PyMARL's plain recurrent agent: it also has {extra[0]!r}")
    if weights["fc1.weight"].dim() != 2 or weights["fc2.weight"].dim() != 2:
        raise UsageError(f"{path} is not a PyMARL agent: fc1.weight and fc2.weight must be matrices")
    return {name: weight.detach() for name, weight in weights.items()}


def import_agent(path: Path, map_name: str) -> Checkpoint:
    weights = _read_weights(path)
    (hidden_size, inputs), actions = weights["fc1.weight"].shape, len(weights["fc2.weight"])
    spec = resolve_spec(None, {"map": map_name, "algo": "qmix", "preset": "paper", "hidden_size": hidden_size})
    if not isinstance(spec.task, SimulatedBattle):
        raise UsageError(f"{spec.task.name} is not a battle map")
    shapes = spec.task.shapes()
    if (inputs, actions) != (shapes.input_size, shapes.n_actions):
        sizes = {name: smac_map(name).shapes for name in map_names()}
        fits = [name for name, other in sizes.items() if (other.input_size, other.n_actions) == (inputs, actions)]
        raise UsageError(
            f"{path} has {inputs} inputs and {actions} actions, but {spec.task.name} needs {shapes.input_size} "
            f"inputs ({shapes.obs_size} observed, {shapes.n_actions} for the last action, {shapes.n_agents} for the "
            f"id) and {shapes.n_actions} actions" + (f"; it fits {', '.join(fits)}" if fits else "")
        )
    networks = {f"agent.{NAMES[name]}": weight.float().clone() for name, weight in weights.items()}
    checkpoint = Checkpoint(spec, shapes, networks, 0, SIMULATOR_VERSION, None, imported=True)
    try:
        checkpoint.check_agent()
    except UsageError as error:
        raise UsageError(f"{path} is damaged: {error}") from None
    return checkpoint


def export_agent(checkpoint: Checkpoint, path: Path) -> None:
    if checkpoint.own_agent or not checkpoint.spec.learner.share_parameters:
        has = "an agent network of its own" if checkpoint.own_agent else "a network for each agent"
        raise UsageError(f"PyMARL takes one recurrent agent, but this run of {checkpoint.method_title} has {has}")
    weights = checkpoint.agent_weights
    if not checkpoint.spec.learner.previous_action:
        # PyMARL feeds it in, so it must meet zeros.
        weights["fc1.weight"] = weights["fc1.weight"].clone()
        weights["fc1.weight"][:, checkpoint.shapes.previous_action_columns] = 0
    content = io.BytesIO()
    # PyMARL is often run on a torch from before 1.6, which reads only the older format.
    state = OrderedDict((theirs, weights[ours].clone()) for theirs, ours in NAMES.items())
    torch.save(state, content, _use_new_zipfile_serialization=False)
    write_atomically(path, content.getbuffer())
