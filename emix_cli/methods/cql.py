"""Conservative Q-learning (Kumar et al., 2020), on a team's value that is the sum of its agents'."""

import torch
from pydantic import Field
from torch import Tensor

from emix_cli import Batch, Vdn, Weight


class Cql(Vdn):
    title = "CQL"
    capturable = True
    reads_state = False

    class Settings(Vdn.Settings):
        conservative_weight: Weight = Field(
            default=1, description="The weight of the penalty on values of actions that the data lacks"
        )

    settings: Settings

    def loss(self, batch: Batch) -> Tensor:
        taken, greedy = self.choices(batch)
        value, next_value = self.team_values(taken, greedy)
        td_loss = batch.mean((self.returns(batch, batch.reward, next_value) - value).square()) / 2
        # For a sum, the log-sum-exp over all joint actions is exactly the sum of each agent's own.
        soft_maximum = torch.where(batch.avail, taken.action_values, -torch.inf).logsumexp(2).sum(1)
        penalty = batch.mean(soft_maximum - value)
        self.log(conservative_penalty=penalty, team_value=batch.mean(value))
        return td_loss + self.settings.conservative_weight * penalty
