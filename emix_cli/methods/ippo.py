"""IPPO (de Witt et al., 2020): MAPPO with a critic that sees only the agent's own observation."""

from typing import Annotated

from pydantic import Field

from emix_cli import Formerly, Mappo


class Ippo(Mappo):
    title = "IPPO"
    capturable = True
    reads_state = False
    critic_sees_state = False
    # Its advantages are noisier than MAPPO's, and on small batches its policy settles too early.
    defaults = {
        "fast": {
            **{"envs": 64, "batch_episodes": 64, "epochs": 20, "entropy_bonus": 0},
            **{"learning_rate": 1.5e-3, "critic_rate": 2e-3, "final_rate_share": 0.2},
        }
    }

    class Settings(Mappo.Settings):
        own_rewards: Annotated[bool, Formerly(False)] = Field(
            default=False, description="Each agent learns from its own reward, and not from the team's"
        )

    settings: Settings

    @property
    def reads_rewards(self) -> bool:
        return self.settings.own_rewards
