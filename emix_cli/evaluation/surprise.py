"""What a method's own notion of surprise makes of an episode."""

import torch

from emix_cli.envs.shapes import Shapes
from emix_cli.errors import UsageError
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from emix_cli.methods.energy import free_energy
from emix_cli.methods.method import build_method
from emix_cli.methods.registry import BUILT_IN
from emix_cli.render.surprise import SurpriseTrace
from emix_cli.storage.checkpoint import Checkpoint


def has_surprise(checkpoint: Checkpoint) -> bool:
    return checkpoint.spec.algo in BUILT_IN and not checkpoint.imported and checkpoint.spec.method.shows_surprise


class SurpriseTracer:
    def __init__(self, checkpoint: Checkpoint, shapes: Shapes) -> None:
        spec = checkpoint.spec
        self.method = build_method(spec.method, shapes, spec.learner).requires_grad_(False)
        self.skips_the_dead = spec.method.replay(spec.learner).skip_dead_agents
        try:
            self.method.load_state_dict(checkpoint.networks)
        except RuntimeError:
            raise UsageError("the checkpoint's surprise mixer is missing, or doesn't fit this task's state") from None

    def __call__(self, episode: Episode) -> SurpriseTrace:
        """An agent's share is softmax(V), which is how much F moves with its V."""
        surprise = self.method.surprise_values(Batch([episode], self.skips_the_dead, torch.device("cpu")))
        if not surprise.isfinite().all():
            raise UsageError("the checkpoint's surprise mixer gives values that are not finite")
        return SurpriseTrace(surprise.softmax(1).numpy(), free_energy(surprise).numpy())
