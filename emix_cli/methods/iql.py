"""Independent Q-learning (Tan, 1993): each agent learns the team's return by itself."""

from torch import Tensor, nn

from emix_cli import Batch, QLearning, living_mean, living_mean_for_the_dead, masked_mean


class Iql(QLearning):
    title = "IQL"
    capturable = True
    reads_state = False

    def make_mixer(self) -> nn.Module:
        return nn.Identity()

    def expected_return(self, batch: Batch) -> Tensor:
        return living_mean(self.choices(batch)[0].values, batch.alive)

    def loss(self, batch: Batch) -> Tensor:
        taken, greedy = self.choices(batch)
        if not self.settings.skip_dead_agents:
            return batch.mean((self.returns(batch, batch.reward, greedy.values) - taken.values).square())
        next_values = living_mean_for_the_dead(greedy.values, greedy.alive)
        errors = self.returns(batch, batch.reward, next_values) - taken.values
        return masked_mean(batch.weigh(errors.square()), taken.alive)
