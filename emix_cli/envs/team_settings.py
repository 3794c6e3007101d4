"""The settings that put others into a policy's team."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from emix_cli.base.validation import Settings
from emix_cli.envs.team_names import AMOUNTS, attack_name, is_none, teammate_names, teammates_title


class TeamSettings(Settings):
    teammates: Annotated[list[str], BeforeValidator(teammate_names)] = Field(
        default=[], description="Who takes some of the seats: a script, a checkpoint, MODULE:CLASS, or a pool as A+B"
    )
    seats: Annotated[int, Field(ge=1, le=10_000)] | None = Field(
        default=None, description="How many seats, drawn for each episode, go to the teammates; null means 1"
    )
    attack: Annotated[str | None, BeforeValidator(attack_name)] = Field(
        default=None, description="Who replaces some of the policy's actions: random, worst or MODULE:CLASS"
    )
    attack_budget: Annotated[int, Field(ge=1, le=100_000)] | None = Field(
        default=None, description="The most actions that the attack replaces in an episode; null means 8"
    )

    @model_validator(mode="before")
    @classmethod
    def _with_amounts(cls, values: Any) -> Any:
        """The word none also takes the amount away, so that a sweep can have runs with others and without."""
        for key, (amount, usual) in AMOUNTS.items() if isinstance(values, dict) else ():
            if is_none(values.get(key)):
                values = values | {amount: None}
            elif values.get(key) and values.get(amount) is None:
                values = values | {amount: usual}
        return values

    @model_validator(mode="after")
    def _amounts_are_of_something(self) -> Self:
        for key, (amount, _) in AMOUNTS.items():
            if getattr(self, amount) and not getattr(self, key):
                raise ValueError(f"{amount} needs {key}; name that with --{key}")
        return self

    @property
    def phrases(self) -> list[str]:
        """For titles."""
        beside = [f"with {self.seats} of {teammates_title(self.teammates)}"] if self.teammates else []
        return beside + ([f"under {self.attack_budget} {self.attack} attacks"] if self.attack else [])
