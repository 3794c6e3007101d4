"""How much a policy is disturbed. Nothing here imports torch."""

from typing import Annotated

from pydantic import Field

from emix_cli.validation import Settings


class Noise(Settings):
    action_noise: Annotated[float, Field(ge=0, le=1)] = 0.0  # the chance that an agent acts at random
    obs_noise: Annotated[float, Field(ge=0, le=1e6)] = 0.0  # the standard deviation added to each feature that it sees

    def __bool__(self) -> bool:
        return bool(self.action_noise or self.obs_noise)


NO_NOISE = Noise()
