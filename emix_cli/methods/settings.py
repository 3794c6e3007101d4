"""The settings that methods have in common. Their values are the presets'. Nothing here imports torch."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from emix_cli.settings import Settings

Fraction = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1000)]
Width = Annotated[int, Field(ge=1, le=2048)]
Count = Annotated[int, Field(ge=1, le=10**12)]


@dataclass(frozen=True)
class Formerly:
    """Annotates a setting that was added later, with the value that runs from before it had in effect."""

    value: Any


class MethodSettings(Settings):
    model_config = ConfigDict(validate_default=True)

    steps: Count
    hidden_size: Width
    discount: Fraction
    td_lambda: Fraction
    optimiser: Literal["adam", "rmsprop", "muon"]
    learning_rate: Rate
    final_rate_share: Fraction
    grad_clip: Annotated[float, Field(gt=0)]
    batch_episodes: Annotated[int, Field(ge=1, le=4096)]
    standardise_rewards: Annotated[bool, Formerly(False)] = False
    share_parameters: Annotated[bool, Formerly(True)] = True
    previous_action: Annotated[bool, Formerly(True)] = True

    @classmethod
    def former_values(cls) -> dict[str, Any]:
        """A subclass that declares a setting again keeps its parent's note."""
        return {
            key: note.value
            for parent in reversed(cls.__mro__)
            if issubclass(parent, MethodSettings)
            for key, field in parent.model_fields.items()
            for note in field.metadata
            if isinstance(note, Formerly)
        }

    def rate_share(self, step: int) -> float:
        """Learning rates hold for half the run, then fall in a straight line to `final_rate_share`."""
        return 1 - (1 - self.final_rate_share) * min(max(2 * step / self.steps - 1, 0), 1)


class UncheckedSettings(MethodSettings):
    """Of a stored run whose method has not been imported. The method's own settings are kept as they were read."""

    model_config = ConfigDict(extra="allow")


class EpsilonSettings(MethodSettings):
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_steps: Count

    def epsilon(self, step: int) -> float:
        return self.epsilon_end + (self.epsilon_start - self.epsilon_end) * max(1 - step / self.epsilon_steps, 0)


class ReplaySettings(MethodSettings):
    updates_per_episode: Annotated[float, Field(gt=0, le=100)]
    buffer_episodes: Count
    buffer_gb: Annotated[float, Field(gt=0)] | None
    skip_dead_agents: bool
    play_ahead: Annotated[bool, Formerly(False)]

    @model_validator(mode="after")
    def _batch_fits_in_buffer(self) -> Self:
        if self.batch_episodes > self.buffer_episodes:
            raise ValueError(f"batch_episodes ({self.batch_episodes}) is over buffer_episodes ({self.buffer_episodes})")
        return self
