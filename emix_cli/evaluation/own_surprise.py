"""What a method's own notion of surprise makes of an episode."""

import torch

from emix_cli.envs.shapes import Shapes
from emix_cli.errors import UsageError
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from emix_cli.methods.building import build_method
from emix_cli.methods.energy import free_energy
from emix_cli.render.surprise import OwnSurprise
from emix_cli.storage.checkpoint import Checkpoint


def has_own_surprise(checkpoint: Checkpoint) -> bool:
    return checkpoint.spec.is_trusted and not checkpoint.imported and checkpoint.spec.method.shows_surprise


class OwnSurpriseReader:
    def __init__(self, checkpoint: Checkpoint, shapes: Shapes) -> None:
        spec = checkpoint.spec
        self.method = build_method(spec.method, shapes, spec.learner).requires_grad_(False)
        self.skips_the_dead = spec.method.replay(spec.learner).skip_dead_agents
        try:
            self.method.load_state_dict(checkpoint.networks)
        except RuntimeError:
            raise UsageError("the checkpoint's surprise mixer is missing, or doesn't fit this task's state") from None

    def __call__(self, episode: Episode) -> OwnSurprise:
        surprise = self.method.surprise_values(Batch([episode], self.skips_the_dead, torch.device("cpu")))
        if not surprise.isfinite().all():
            raise UsageError("the checkpoint's surprise mixer gives values that are not finite")
        return OwnSurprise(surprise.numpy(), free_energy(surprise).numpy())
