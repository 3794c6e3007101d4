"""Switches over what is seen and may be aimed at. All but the last are SMACv2's. They are `env_args`."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from emix_cli.validation import Settings


class View(Settings):
    """The defaults are those behind SMACv2's official curves."""

    wipe_enemy_rows: bool = Field(default=False, description="Blank enemies' rows as the installed smacv2 does")
    prob_obs_enemy: Annotated[float, Field(ge=0, le=1)] = Field(
        default=1, description="The chance that an agent may see an enemy that another saw first"
    )
    action_mask: bool = Field(default=True, description="False lets agents order attacks out of range")
    use_unit_ranges: bool = Field(default=True, description="Use the scenario's sight and attack ranges by unit")
    conic_fov: bool = Field(default=False, description="Not supported")
    state_last_action: bool = Field(default=True, description="Whether the state holds the agents' last actions")

    @model_validator(mode="before")
    @classmethod
    def _not_conic(cls, values: Any) -> Any:
        """Before any other fault, since a conic config has more keys that would be called unknown."""
        if isinstance(values, dict) and values.get("conic_fov", False) is not False:
            raise ValueError("conic_fov: SMACv2's conic field of view is not supported")
        return values

    @property
    def hides_enemies(self) -> bool:
        return self.wipe_enemy_rows or self.prob_obs_enemy < 1


SMACV2_ONLY = set(View.model_fields) - {"state_last_action"}
