"""The parts of PPO (Schulman et al., 2017), from which its variants are built."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from emix_cli.methods.method import Method
from emix_cli.methods.settings import Fraction, Weight
from emix_cli.methods.targets import masked_mean
from emix_cli.methods.turn import Turn
from emix_cli.networks.choices import log_policy, of_actions
from emix_cli.play.choosing import Way

HUBER_DELTA = 10.0


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def clipped_huber(value: Tensor, old_value: Tensor, target: Tensor, clip: float) -> Tensor:
    """The larger of two losses: of the value, and of the value held near its old one."""
    held = old_value + (value - old_value).clamp(-clip, clip)
    plain, clipped = (functional.huber_loss(v, target, reduction="none", delta=HUBER_DELTA) for v in (value, held))
    return torch.maximum(plain, clipped)


def entropy_of(log_probabilities: Tensor) -> Tensor:
    """[..., action] to [...]."""
    return -(log_probabilities.exp() * log_probabilities).sum(-1)


def standardised(values: Tensor, counted: Tensor) -> Tensor:
    """To a mean of 0 and a deviation of 1 where `counted` is true. The two have one shape."""
    centred = values - masked_mean(values, counted)
    return centred / (masked_mean(centred.square(), counted).sqrt() + 1e-5)


class Ppo(Method):
    """It samples its actions and records their chances. A subclass brings its critic and its `gradient_step`."""

    defaults = {"all": {"td_lambda": 0.95, "optimiser": "adam"}, "paper": {"envs": 8, "batch_episodes": 64}}

    class Settings(Method.Settings):
        epochs: Annotated[int, Field(ge=1, le=1000)] = Field(
            default=15, description="How many times PPO goes over each batch"
        )
        clip: Fraction = Field(default=0.2, description="PPO's limit on the ratio of probabilities")
        entropy_bonus: Weight = Field(default=0.01, description="The weight of the policy's entropy")

    settings: Settings

    def record(self, turn: Turn, actions: Tensor) -> dict[str, Tensor]:
        return {"log_probability": of_actions(log_policy(turn.outputs, turn.avail), actions)}

    def compiled_way(self) -> Way | None:
        return Way(samples=True, keeps_log_probability=True) if self.acts_as(Ppo) else None

    def actor_loss(self, policy: Tensor, actions: Tensor, old: Tensor, advantage: Tensor, counted: Tensor) -> Tensor:
        """`policy` has log-probabilities [..., action], and `old` those that the `actions` had when chosen."""
        ratio, entropy = (of_actions(policy, actions) - old).exp(), masked_mean(entropy_of(policy), counted)
        loss = (
            -masked_mean(clipped_surrogate(ratio, advantage, self.settings.clip), counted)
            - self.settings.entropy_bonus * entropy
        )
        self.log(actor_loss=loss, entropy=entropy)
        return loss
