"""What an EMIX checkpoint's surprise mixer makes of an episode."""

import torch

from emix_cli.algorithms.energy import deviation, free_energy
from emix_cli.algorithms.settings import EmixSettings
from emix_cli.algorithms.targets import value_of
from emix_cli.envs.base import Shapes
from emix_cli.errors import UsageError
from emix_cli.experience.batch import pack
from emix_cli.experience.episode import Episode
from emix_cli.networks.surprise import SurpriseMixer
from emix_cli.render.surprise import SurpriseTrace
from emix_cli.run.checkpoint import Checkpoint

CPU = torch.device("cpu")


def has_surprise(checkpoint: Checkpoint) -> bool:
    return checkpoint.spec.algo == "emix" and not checkpoint.imported


class SurpriseTracer:
    def __init__(self, checkpoint: Checkpoint, shapes: Shapes) -> None:
        assert isinstance(checkpoint.spec.learner, EmixSettings)
        self.settings, self.agent = checkpoint.spec.learner, checkpoint.agent(CPU)
        sigma_size = self.settings.sigma_size(shapes.obs_size)
        self.mixer = SurpriseMixer(shapes.state_size, sigma_size, self.settings.surprise_width).requires_grad_(False)
        try:
            self.mixer.load_state_dict(checkpoint.weights_of("surprise_mixers.0"))
        except RuntimeError:
            raise UsageError("the checkpoint's surprise mixer is missing, or doesn't fit this task's state") from None

    def __call__(self, episode: Episode) -> SurpriseTrace:
        """Each V is its mean, not a sample. An agent's share is softmax(V), which is how much F moves with its V."""
        batch = pack([episode], self.settings.skip_dead_agents, CPU)
        taken = batch.by_moment(value_of(self.agent(batch.inputs, batch.rows_at_time), batch.row_actions))
        surprise = self.mixer(batch.state, taken, deviation(batch, self.settings.sigma), torch.zeros_like(taken))
        if not surprise.isfinite().all():
            raise UsageError("the checkpoint's surprise mixer gives values that are not finite")
        return SurpriseTrace(surprise.softmax(1).numpy(), free_energy(surprise).numpy())
