"""How much a policy is disturbed. Nothing here imports torch."""

from typing import Annotated

from pydantic import Field

from emix_cli.base.validation import Settings


class Noise(Settings):
    action_noise: Annotated[float, Field(ge=0, le=1)] = 0.0  # the chance that an agent acts at random
    obs_noise: Annotated[float, Field(ge=0, le=1e6)] = 0.0  # the standard deviation added to each feature that it sees
    drop_agents: Annotated[int, Field(ge=0, le=10_000)] = 0  # how many, drawn for each episode, never act

    def __bool__(self) -> bool:
        return bool(self.action_noise or self.obs_noise or self.drop_agents)


NO_NOISE = Noise()
NOISE_TITLES = {"action_noise": "Action noise", "obs_noise": "Observation noise", "drop_agents": "Dropped agents"}
