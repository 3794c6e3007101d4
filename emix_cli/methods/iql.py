"""Independent Q-learning (Tan, 1993): each agent learns the team's return by itself."""

from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from emix_cli import Batch, Formerly, QLearning, living_mean, living_mean_for_the_dead, masked_mean


class Iql(QLearning):
    title = "IQL"
    capturable = True
    reads_state = False

    class Settings(QLearning.Settings):
        own_rewards: Annotated[bool, Formerly(False)] = Field(
            default=False, description="Each agent learns from its own reward, and not from the team's"
        )

    settings: Settings

    @property
    def reads_rewards(self) -> bool:
        return self.settings.own_rewards

    def make_mixer(self) -> nn.Module:
        return nn.Identity()

    def expected_return(self, batch: Batch) -> Tensor:
        return living_mean(self.choices(batch)[0].values, batch.alive)

    def loss(self, batch: Batch) -> Tensor:
        taken, greedy = self.choices(batch)
        reward = batch.rewards if self.reads_rewards else batch.reward
        if not self.settings.skip_dead_agents:
            return batch.mean((self.returns(batch, reward, greedy.values) - taken.values).square())
        next_values = greedy.values if self.reads_rewards else living_mean_for_the_dead(greedy.values, greedy.alive)
        errors = self.returns(batch, reward, next_values) - taken.values
        return masked_mean(batch.weigh(errors.square()), taken.alive)
