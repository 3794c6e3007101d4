"""Each method's settings, and the table of methods. Nothing here imports torch."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from emix_cli.settings import Settings

Fraction = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[int, Field(ge=1, le=2048)]
Count = Annotated[int, Field(ge=1, le=10**12)]


class LearnerSettings(Settings):
    steps: Count
    hidden_size: Width
    discount: Fraction
    td_lambda: Fraction
    optimiser: Literal["adam", "rmsprop"]
    learning_rate: Annotated[float, Field(gt=0, le=1)]
    final_rate_share: Fraction
    grad_clip: Annotated[float, Field(gt=0)]
    target_every: Count
    batch_episodes: Annotated[int, Field(ge=1, le=4096)]
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_steps: Count

    def epsilon(self, step: int) -> float:
        return self.epsilon_end + (self.epsilon_start - self.epsilon_end) * max(1 - step / self.epsilon_steps, 0)

    def rate_share(self, step: int) -> float:
        """Learning rates hold for half the run, then fall in a straight line to `final_rate_share`."""
        return 1 - (1 - self.final_rate_share) * min(max(2 * step / self.steps - 1, 0), 1)

    @property
    def replay(self) -> "Replay":
        """By default a method is on-policy: it learns once from each fresh batch."""
        return Replay(self.batch_episodes, math.inf, 1 / self.batch_episodes, skip_dead_agents=False)


@dataclass(frozen=True)
class Replay:
    """How a method is fed."""

    max_episodes: int
    max_bytes: float
    updates_per_episode: float
    skip_dead_agents: bool


class QSettings(LearnerSettings):
    updates_per_episode: Annotated[float, Field(gt=0, le=100)]
    buffer_episodes: Count
    buffer_gb: Annotated[float, Field(gt=0)] | None
    skip_dead_agents: bool

    @model_validator(mode="after")
    def _batch_fits_in_buffer(self) -> Self:
        if self.batch_episodes > self.buffer_episodes:
            raise ValueError(f"batch_episodes ({self.batch_episodes}) is over buffer_episodes ({self.buffer_episodes})")
        return self

    @property
    def replay(self) -> Replay:
        max_bytes = self.buffer_gb * 1e9 if self.buffer_gb else math.inf
        return Replay(self.buffer_episodes, max_bytes, self.updates_per_episode, self.skip_dead_agents)


class QmixSettings(QSettings):
    mixer_embedding: Annotated[int, Field(ge=1, le=512)]
    hypernet_width: Width


class EmixSettings(QmixSettings):
    beta: Annotated[float, Field(ge=0, le=1000)]
    target_mixers: Annotated[int, Field(ge=1, le=16)]
    surprise_width: Width
    sigma: Literal["features", "history"]

    def sigma_size(self, obs_size: int) -> int:
        return obs_size if self.sigma == "history" else 1


class SmirlSettings(QmixSettings):
    alpha: Annotated[float, Field(ge=0, le=1000)]
    density_floor: Annotated[float, Field(ge=1e-6, le=1e6)]
    density_memory: Count


class ComaSettings(LearnerSettings):
    critic_width: Width
    critic_rate: Annotated[float, Field(gt=0, le=1)]
    critic_steps: Count | None
    entropy_bonus: Annotated[float, Field(ge=0, le=1000)]


@dataclass(frozen=True)
class Method:
    title: str
    settings: type[LearnerSettings]
    learner: str  # "module:class", imported only when it is needed


METHODS = {
    "emix": Method("EMIX", EmixSettings, "emix_cli.algorithms.emix:Emix"),
    "twinqmix": Method("TwinQMIX", EmixSettings, "emix_cli.algorithms.twinqmix:TwinQmix"),
    "smirl-qmix": Method("SMiRL-QMIX", SmirlSettings, "emix_cli.algorithms.smirl_qmix:SmirlQmix"),
    "qmix": Method("QMIX", QmixSettings, "emix_cli.algorithms.qmix:Qmix"),
    "vdn": Method("VDN", QSettings, "emix_cli.algorithms.vdn:Vdn"),
    "iql": Method("IQL", QSettings, "emix_cli.algorithms.iql:Iql"),
    "coma": Method("COMA", ComaSettings, "emix_cli.algorithms.coma:Coma"),
}
