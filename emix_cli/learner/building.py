"""Building a method from its class, and making it ready to learn."""

import torch
from torch import Tensor

from emix_cli.base.errors import UsageError
from emix_cli.base.secrets import revealed_model
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.global_streams import seeded
from emix_cli.learner.declarations import gives_logits
from emix_cli.methods.method import Method
from emix_cli.methods.optimiser import Optimiser
from emix_cli.methods.settings import MethodSettings
from emix_cli.networks.sequential_agent import SequentialAgent
from emix_cli.plugins.state import MethodState


def _weights_of(optimiser: Optimiser | torch.optim.Optimizer) -> list[Tensor]:
    if isinstance(optimiser, Optimiser):
        return optimiser.parameters
    return [weight for group in optimiser.param_groups for weight in group["params"]]


def build_method(method: type[Method], shapes: Shapes, settings: MethodSettings, seed: int = 0) -> Method:
    """The networks alone. Their weights are drawn on the CPU, so a seed gives the same start on every device."""
    with seeded(seed):
        built = method(shapes, revealed_model(settings))
    if "optimiser" in vars(built):
        raise UsageError(f"{method.__name__} sets self.optimiser, which emix makes; give yours another name")
    if isinstance(built.agent, SequentialAgent) and not gives_logits(method):
        raise UsageError(f"an agent that chooses in turn gives a policy's logits, and {method.__name__} learns values")
    return built


def make_learner(
    method: type[Method], shapes: Shapes, settings: MethodSettings, seed: int, device: torch.device
) -> Method:
    learner = build_method(method, shapes, settings, seed).to(device)
    learner._kept = kept = MethodState(learner, Optimiser)
    for tensor in kept.tensors():
        # In place, so that whatever holds a plain tensor, such as an optimiser, goes on holding it.
        if tensor.device != device:
            tensor.data = tensor.data.to(device)
    # The common optimiser gets every weight that none of the method's own has claimed.
    claimed = {id(weight) for optimiser in kept.optimisers() for weight in _weights_of(optimiser)}
    rest = (weight for weight in learner.parameters() if id(weight) not in claimed)
    apart = [weight for name in method.clipped_apart for weight in learner.get_submodule(name).parameters()]
    learner.optimiser = Optimiser(rest, settings, settings.learning_rate, apart)
    return learner
