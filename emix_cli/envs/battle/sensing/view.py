"""Those of SMAC's and SMACv2's arguments that the simulator honours: what is seen, aimed at and paid for."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from emix_cli.base.validation import Settings

Reward = Annotated[float, Field(ge=0, le=1e6)]


class View(Settings):
    """These are `env_args`. The defaults are those behind SMAC's and SMACv2's published curves."""

    obs_all_health: bool = Field(default=True, description="Agents see the health and shields of others")
    obs_own_health: bool = Field(default=True, description="Agents see their own health even without obs_all_health")
    obs_last_action: bool = Field(default=False, description="Agents see their allies' last actions")
    obs_pathing_grid: bool = Field(default=False, description="Agents see which nearby cells are walkable")
    obs_timestep_number: bool = Field(default=False, description="Agents see how much of the episode has passed")
    obs_instead_of_state: bool = Field(default=False, description="The state is the agents' joined observations")
    state_last_action: bool = Field(default=True, description="The state holds the agents' last actions")
    state_timestep_number: bool = Field(default=False, description="The state holds how much of the episode has passed")

    reward_sparse: bool = Field(default=False, description="Pay only 1 for a win and -1 for a defeat, before scaling")
    reward_only_positive: bool = Field(default=True, description="Don't charge for the agents' own damage and deaths")
    reward_death_value: Reward = Field(default=10, description="The reward for each kill")
    reward_win: Reward = Field(default=200, description="The reward for a win")
    reward_defeat: Annotated[float, Field(ge=-1e6, le=1e6)] = Field(default=0, description="The reward for a defeat")
    reward_negative_scale: Reward = Field(default=0.5, description="The weight of the agents' own damage and deaths")
    reward_scale: bool = Field(default=True, description="Scale rewards so that a win returns reward_scale_rate")
    reward_scale_rate: Annotated[Reward, Field(gt=0)] = Field(default=20, description="The return of a win")

    wipe_enemy_rows: bool = Field(default=False, description="Blank enemies' rows as the installed smacv2 does")
    prob_obs_enemy: Annotated[float, Field(ge=0, le=1)] = Field(
        default=1, description="The chance that an agent may see an enemy that another agent saw first"
    )
    action_mask: bool = Field(default=True, description="Agents may order an attack only on an enemy in range")
    use_unit_ranges: bool = Field(default=True, description="Each kind of unit has its own sight and attack range")
    conic_fov: bool = Field(default=False, description="SMACv2's cone of sight, which is not supported")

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

    @property
    def keeps_layout(self) -> bool:
        """Whether an observation has its usual features."""
        return self.obs_all_health and not (self.obs_last_action or self.obs_pathing_grid or self.obs_timestep_number)

    @property
    def keeps_sizes(self) -> bool:
        """Whether the state has its usual features too."""
        return self.keeps_layout and not (self.obs_instead_of_state or self.state_timestep_number)

    def with_usual_features(self) -> Self:
        seen = {key: field.default for key, field in View.model_fields.items() if key.startswith(("obs_", "state_"))}
        return self.model_copy(update=seen)


SMACV2_ONLY = {"wipe_enemy_rows", "prob_obs_enemy", "action_mask", "use_unit_ranges", "conic_fov"}
