"""What every method's learner has in common."""

import copy
import pkgutil
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from emix_cli.algorithms.descent import Descent
from emix_cli.algorithms.settings import METHODS, LearnerSettings
from emix_cli.envs.base import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.networks.agent import AgentNetwork

Network = TypeVar("Network", bound=nn.Module)
Figures = dict[str, Tensor]


def frozen_copy(network: Network) -> Network:
    return copy.deepcopy(network).requires_grad_(False)


class Learner(nn.Module):
    """Holds a method's networks and their targets. It sees shapes and batches, nothing else."""

    # Whether the agent's outputs are logits to sample from, rather than values to maximise.
    samples_actions = False

    def __init__(self, shapes: Shapes, settings: LearnerSettings) -> None:
        super().__init__()
        self.agent = AgentNetwork(shapes, settings.hidden_size)
        self.descents: list[Descent] = []
        self.target_clock = 0

    def make_descents(self) -> list[Descent]:
        """Called once, when the networks are on their device."""
        raise NotImplementedError

    def update(self, batch: Batch, step: int) -> Figures:
        """Learn from a batch, `step` steps into the run. Returns scalars to log, still on the device."""
        raise NotImplementedError

    def training_state(self) -> dict[str, Any]:
        """What, besides `state_dict()`, the next update depends on."""
        return {"optimisers": [d.state_dict() for d in self.descents], "target_clock": self.target_clock}

    def load_training_state(self, state: dict[str, Any]) -> None:
        for descent, saved in zip(self.descents, state["optimisers"], strict=True):
            descent.load_state_dict(saved)
        self.target_clock = state["target_clock"]


def build_learner(algo: str, shapes: Shapes, settings: LearnerSettings, seed: int = 0) -> Learner:
    """The networks alone. Their weights are drawn on the CPU, so a seed gives the same start on every device."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        learner: Learner = pkgutil.resolve_name(METHODS[algo].learner)(shapes, settings)
    return learner


def make_learner(algo: str, shapes: Shapes, settings: LearnerSettings, seed: int, device: torch.device) -> Learner:
    learner = build_learner(algo, shapes, settings, seed).to(device)
    learner.descents = learner.make_descents()
    return learner
