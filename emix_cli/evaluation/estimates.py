"""What a checkpoint's own method makes of an episode: the team's value, and its own notion of surprise."""

import numpy as np
import torch
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from emix_cli.learner import declarations
from emix_cli.learner.building import build_method
from emix_cli.methods.energy import free_energy
from emix_cli.methods.method import Method
from emix_cli.render.surprise import OwnSurprise
from emix_cli.storage.checkpoint import Checkpoint


def has_its_method(checkpoint: Checkpoint) -> bool:
    return checkpoint.spec.is_trusted and not checkpoint.imported


def gives_logits(checkpoint: Checkpoint) -> bool:
    """Whether its agent's outputs are a policy's logits, and not values. Its method need not be at hand."""
    spec, settings = checkpoint.spec, checkpoint.spec.learner
    usually = declarations.gives_logits(spec.method) if spec.is_trusted else not hasattr(settings, "buffer_episodes")
    return usually or settings.sampled_evaluation


class Estimates:
    """Both read the state, so neither moves to another army."""

    def __init__(self, checkpoint: Checkpoint, shapes: Shapes) -> None:
        self._method: Method | None = None
        spec = checkpoint.spec
        self._had_teammates = bool(spec.teammates)
        if not (has_its_method(checkpoint) and checkpoint.shapes.has_the_team_of(shapes)):
            return
        self._skips_the_dead = spec.method.replay(spec.learner).skip_dead_agents
        method = build_method(spec.method, shapes, spec.learner).requires_grad_(False)
        try:
            method.load_state_dict(checkpoint.networks)
        except RuntimeError:
            if spec.method.shows_surprise:
                raise UsageError(
                    "the checkpoint's surprise mixer is missing, or doesn't fit this task's state"
                ) from None
        else:
            method.set_learning(False)
            self._method = method

    def _batch(self, episode: Episode) -> Batch:
        return Batch(
            [episode.without_teammates() if self._had_teammates else episode], self._skips_the_dead, torch.device("cpu")
        )

    def team_value(self, episode: Episode) -> NDArray[np.float32] | None:
        """[step]"""
        value = self._method.expected_return(self._batch(episode)) if self._method else None
        return None if value is None else value.numpy()

    def surprise(self, episode: Episode) -> OwnSurprise | None:
        if not (self._method and self._method.shows_surprise):
            return None
        surprise = self._method.surprise_values(self._batch(episode))
        if not surprise.isfinite().all():
            raise UsageError("the checkpoint's surprise mixer gives values that are not finite")
        return OwnSurprise(surprise.numpy(), free_energy(surprise).numpy())
