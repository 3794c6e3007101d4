"""What earlier snapshots hold of a method and of its episodes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from emix_cli.envs.shapes import Shapes
from emix_cli.experience.episode import Episode
from emix_cli.methods.method import Method, state_of


def with_kept_state(content: dict[str, Any], method: Method) -> dict[str, Any]:
    """Formats 1 and 2 keep only the method's own numbers, tensors and generators, which are put back into it here."""
    if content["format_version"] > 2:
        return content
    attributes, device = dict(content["training"]), state_of(method).device
    optimisers = attributes.pop("optimisers")
    for name, value in attributes.items():
        now = vars(method).get(name)
        if isinstance(now, torch.Generator):
            now.set_state(value)
        elif isinstance(now, Tensor) and isinstance(value, Tensor):
            now.data = value.to(now.device)
        else:
            setattr(method, name, value.to(device) if isinstance(value, Tensor) else value)
    return content | {"training": {"optimisers": optimisers, "kept": state_of(method).saved()}}


def upgraded_episode(episode: Episode, shapes: Shapes) -> Episode:
    """An earlier snapshot may hold an outside environment's state for a method that never reads it."""
    if episode.state.shape[1] <= shapes.state_size:
        return episode
    return episode._replace(state=np.zeros((len(episode.state), shapes.state_size), np.float32))
