"""SMAC's and SMACv2's own arguments, which are `env_args` on a battle."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.sensing.view import SMACV2_ONLY, View


class SmacArguments(View):
    """The defaults are those of published results. The simulator honours no others, except for those of `View`."""

    difficulty: Literal["1", "2", "3", "4", "5", "6", "7", "8", "9", "A"] = Field(
        default="7", description="The difficulty of the game's own player"
    )
    game_version: Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+){1,2}$|^latest$")] | None = Field(
        default=None, description="The game's version, such as 4.10.0; null means the latest that is installed"
    )
    step_mul: Annotated[int, Field(ge=1, le=128)] = Field(default=8, description="How many game loops one step lasts")
    move_amount: Annotated[float, Field(gt=0, le=32)] = Field(default=2, description="How many cells away a move aims")
    obs_terrain_height: bool = Field(default=False, description="Agents see the height of nearby cells")

    @field_validator("difficulty", mode="before")
    @classmethod
    def _as_text(cls, difficulty: Any) -> str:
        return str(difficulty).upper()

    @field_validator("game_version", mode="before")
    @classmethod
    def _not_a_number(cls, version: Any) -> Any:
        if isinstance(version, float):
            raise ValueError("write all three parts, as in 4.10.0; YAML reads 4.10 as the number 4.1")
        return version

    @property
    def for_the_game_only(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True, exclude=set(View.model_fields))

    def refuse_what_only_the_game_honours(self, remedy: str = "use --backend sc2") -> None:
        defaults = {key: field.default for key, field in type(self).model_fields.items()}
        if faults := [
            f"env_args.{key}={value}" + (f", only {defaults[key]}" if defaults[key] is not None else "")
            for key, value in self.for_the_game_only.items()
        ]:
            raise UsageError(f"the simulator can't honour {'; nor '.join(faults)}; {remedy}")

    def refuse_what_smac_lacks(self) -> None:
        for key in self.model_dump(exclude_defaults=True, include=SMACV2_ONLY):
            raise UsageError(f"on the real game, env_args.{key} works only on SMACv2's scenarios")

    @property
    def keeps_layout(self) -> bool:
        return super().keeps_layout and not self.obs_terrain_height
