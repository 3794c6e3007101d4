"""Behaviour cloning (Pomerleau, 1988): each agent learns to take the actions in a dataset."""

from torch import Tensor

from emix_cli import Batch, Method, ReplaySettings, log_policy, masked_mean, of_actions


class Bc(Method):
    title = "BC"
    capturable = True
    on_policy = False
    gives_logits = True
    learns_from_play = False
    reads_state = False

    class Settings(ReplaySettings):
        """It needs none of its own."""

    def log_policy(self, batch: Batch) -> Tensor:
        """[step, agent, action]"""
        return log_policy(self.agent.unroll(batch).now, batch.avail)

    def loss(self, batch: Batch) -> Tensor:
        return -masked_mean(batch.weigh(of_actions(self.log_policy(batch), batch.actions)), batch.alive)
