"""The settings that methods have in common. Their values are the presets'. Nothing here imports torch."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from emix_cli.base.validation import Settings
from emix_cli.networks.agent_names import agent_name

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

    steps: Annotated[int, Field(ge=0, le=10**12)] = Field(
        description="The budget, in environment steps; a run on datasets has none by default"
    )
    warm_up_map: Annotated[str | None, Formerly(None)] = Field(
        default=None, description="A smaller battle on which the run's first steps are trained"
    )
    warm_up_map_steps: Annotated[int, Field(ge=0, le=10**12), Formerly(0)] = Field(
        default=0, description="How many of the run's steps are trained on warm_up_map"
    )
    agent: Annotated[str, BeforeValidator(agent_name), Formerly("gru")] = Field(
        default="gru", description="The agent network: gru, mlp, set, general or MODULE:CLASS"
    )
    hidden_size: Width = Field(description="Units in each of the agent's layers")
    discount: Fraction = Field(description="The discount of future rewards, gamma")
    td_lambda: Fraction = Field(description="The lambda of the targets' returns; 0 gives one-step targets")
    optimiser: Literal["adam", "rmsprop", "muon"] = Field(
        description="The optimiser; muon moves the large matrices, and leaves the rest to Adam"
    )
    learning_rate: Rate = Field(description="The optimiser's learning rate")
    final_rate_share: Fraction = Field(
        description="Learning rates hold for half the run, and then fall in a straight line to this share"
    )
    grad_clip: Annotated[float, Field(gt=0)] = Field(
        description="A gradient with a larger norm is scaled down to this one"
    )
    batch_episodes: Annotated[int, Field(ge=1, le=4096)] = Field(
        description="How many episodes each update learns from"
    )
    own_sizes: Annotated[bool, Formerly(False)] = Field(
        default=False, description="Each battle of a set is trained at its own size, and not filled up to the largest"
    )
    window_steps: Annotated[Annotated[int, Field(ge=2, le=1024)] | None, Formerly(None)] = Field(
        default=None, description="Train wide, on windows of this many steps in place of whole episodes"
    )
    window_passes: Annotated[int, Field(ge=1, le=100), Formerly(1)] = Field(
        default=1, description="How many times an on-policy method goes over each round of windows"
    )
    agent_averaging: Annotated[Fraction, Formerly(0)] = Field(
        default=0,
        description="The agent that is scored and saved is its average over about this share of the steps so far",
    )
    imitation_steps: Annotated[int, Field(ge=0, le=10**6), Formerly(0)] = Field(
        default=0, description="The policy from init plays this many steps, and the agent is fitted to its choices"
    )
    agent_hold_steps: Annotated[int, Field(ge=0, le=10**12), Formerly(0)] = Field(
        default=0,
        description="For this many steps after any warm-up or imitation, all but the agent learns",
    )
    agent_rate_share: Annotated[Fraction, Formerly(1)] = Field(
        default=1, description="The agent's learning rate, as a share of learning_rate"
    )
    standardise_rewards: Annotated[bool, Formerly(False)] = Field(
        default=False, description="Standardise rewards by their running mean and deviation before learning"
    )
    share_parameters: Annotated[bool, Formerly(True)] = Field(
        default=True, description="False gives each agent a network of its own"
    )
    normalised_agent: Annotated[bool, Formerly(False)] = Field(
        default=False, description="Normalise the agent's hidden layers"
    )
    previous_action: Annotated[bool, Formerly(True)] = Field(
        default=True, description="Whether an agent sees its last action"
    )
    agent_id: Annotated[bool, Formerly(True)] = Field(default=True, description="Whether an agent sees its own number")
    sampled_evaluation: Annotated[bool, Formerly(False)] = Field(
        default=False, description="Evaluations draw each action from the policy's softmax, and don't take the best"
    )

    @classmethod
    def field_defaults(cls) -> dict[str, Any]:
        return {key: field.default for key, field in cls.model_fields.items() if not field.is_required()}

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

    @model_validator(mode="after")
    def _warm_up_is_part_of_the_run(self) -> Self:
        if bool(self.warm_up_map) != bool(self.warm_up_map_steps):
            raise ValueError("give warm_up_map and warm_up_map_steps together")
        if self.warm_up_map and self.warm_up_map_steps >= self.steps:
            raise ValueError(f"warm_up_map_steps ({self.warm_up_map_steps:,}) must be under steps ({self.steps:,})")
        return self

    @property
    def of_the_team(self) -> dict[str, bool]:
        """The arguments of `make_team`."""
        return {
            key: getattr(self, key) for key in ("share_parameters", "previous_action", "agent_id", "normalised_agent")
        }

    @property
    def own_steps(self) -> int:
        """The budget on the run's own task."""
        return self.steps - self.warm_up_map_steps

    @property
    def end_of_the_hold(self) -> int:
        return self.warm_up_map_steps + self.imitation_steps + self.agent_hold_steps

    def agent_share(self, step: int) -> float:
        """Of the learning rate. The agent waits while a new mixer or critic learns."""
        return self.agent_rate_share if step >= self.end_of_the_hold else 0

    def rate_share(self, step: int) -> float:
        """Learning rates hold for half the run, then fall in a straight line to `final_rate_share`.

        They start again after a warm-up.
        """
        return 1 - (1 - self.final_rate_share) * min(
            max(2 * (step - self.warm_up_map_steps) / self.own_steps - 1, 0), 1
        )


class UncheckedSettings(MethodSettings):
    """Of a stored run whose method has not been imported. The method's own settings are kept as they were read."""

    model_config = ConfigDict(extra="allow")


class EpsilonSettings(MethodSettings):
    epsilon_start: Fraction = Field(description="The chance of a random action at the start of training")
    epsilon_end: Fraction = Field(description="The chance of a random action once it has stopped falling")
    epsilon_steps: Count = Field(description="The number of steps over which the chance of a random action falls")

    def epsilon(self, step: int) -> float:
        return self.epsilon_end + (self.epsilon_start - self.epsilon_end) * max(1 - step / self.epsilon_steps, 0)


class ReplaySettings(MethodSettings):
    updates_per_episode: Annotated[float, Field(gt=0, le=100)] = Field(
        description="How many updates follow each episode; it may be a fraction"
    )
    buffer_episodes: Count = Field(description="The most episodes in the replay store")
    buffer_gb: Annotated[float, Field(gt=0)] | None = Field(description="The most gigabytes in the replay store")
    skip_dead_agents: bool = Field(description="A dead agent's value is 0, and is never computed")
    play_ahead: Annotated[bool, Formerly(False)] = Field(
        description="Play each round of episodes while the updates from the round before are made"
    )

    @model_validator(mode="after")
    def _batch_fits_in_buffer(self) -> Self:
        if self.batch_episodes > self.buffer_episodes:
            raise ValueError(f"batch_episodes ({self.batch_episodes}) is over buffer_episodes ({self.buffer_episodes})")
        return self
