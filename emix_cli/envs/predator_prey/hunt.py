"""The settings of a predator-prey task."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from emix_cli.base.validation import Settings
from emix_cli.envs.shapes import Shapes

ACTIONS = "stay", "move north", "move south", "move east", "move west", "catch"
WINDOW = 5

VARIANTS: dict[str, dict[str, float]] = {
    "predator_prey_easy": {"prey": 12, "penalty": 0},
    "predator_prey": {"prey": 8, "penalty": 0},
    "predator_prey_punish": {"prey": 8, "penalty": -1},
    "predator_prey_hard": {"prey": 6, "penalty": -1.5},
}


class Hunt(Settings):
    grid_size: Annotated[int, Field(ge=2, le=64)] = Field(
        default=10, description="The number of cells along each side of the grid"
    )
    predators: Annotated[int, Field(ge=2, le=128)] = Field(
        default=8, description="The number of predators, which are the agents"
    )
    prey: Annotated[int, Field(ge=1, le=128)] = Field(description="The number of prey")
    penalty: Annotated[float, Field(ge=-1000, le=0)] = Field(
        description="The reward of a predator that tries a catch alone"
    )
    limit: Annotated[int, Field(ge=1, le=2000)] = Field(default=200, description="The most steps in an episode")

    @model_validator(mode="after")
    def _everyone_fits(self) -> Self:
        if self.predators + self.prey > self.grid_size**2:
            raise ValueError(f"{self.predators + self.prey} bodies don't fit on {self.grid_size**2} cells")
        return self

    @property
    def shapes(self) -> Shapes:
        return Shapes(self.predators, len(ACTIONS), 2 * WINDOW**2, 2 * self.grid_size**2, self.limit)
