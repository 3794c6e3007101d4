"""COMA (Foerster et al., 2018): policy gradients with a central critic and a counterfactual baseline."""

import itertools

import torch
from torch import Tensor

from emix_cli.algorithms.descent import Descent
from emix_cli.algorithms.learner import Figures, Learner, frozen_copy
from emix_cli.algorithms.settings import ComaSettings
from emix_cli.algorithms.targets import lambda_returns
from emix_cli.envs.base import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.networks.critic import CentralCritic

LEAST_CHANCE = 1e-20


def action_chances(logits: Tensor, avail: Tensor, epsilon: float) -> Tensor:
    """A softmax over available actions, mixed with a uniform choice among them. All are [..., action]."""
    softmax = torch.where(avail, logits, -torch.inf).softmax(-1)
    return (1 - epsilon) * softmax + epsilon * avail / avail.sum(-1, keepdim=True)


def counterfactual_advantage(values: Tensor, chances: Tensor, taken: Tensor) -> Tensor:
    """The taken action's value less the policy's average. All are [..., action], with `taken` one-hot."""
    return (values * (taken - chances)).sum(-1)


class Coma(Learner):
    samples_actions = True

    def __init__(self, shapes: Shapes, settings: ComaSettings) -> None:
        super().__init__(shapes, settings)
        self.settings = settings
        self.critic = CentralCritic(shapes, settings.critic_width)
        self.target_critic = frozen_copy(self.critic)

    def make_descents(self) -> list[Descent]:
        rates = {self.agent: self.settings.learning_rate, self.critic: self.settings.critic_rate}
        return [Descent([network], self.settings, rate) for network, rate in rates.items()]

    def _fit_critic(self, batch: Batch, taken: Tensor, step: int) -> tuple[Tensor, Tensor]:
        """Fit from the episodes' ends backwards. Returns the loss, and values [step, agent, action] from before
        each part was fitted."""
        previous = torch.zeros_like(taken).index_copy(0, batch.now + 1, taken[batch.now])
        inputs = batch.state, batch.by_moment(batch.obs), taken, previous
        with torch.no_grad():
            ahead = (self.target_critic(*inputs) * taken).sum(2)[batch.now + 1]
            targets = lambda_returns(
                batch, batch.reward.unsqueeze(1), ahead, self.settings.discount, self.settings.td_lambda
            )
        by_time = torch.argsort(batch.cell[batch.now] % batch.n_times, descending=True, stable=True)
        parts = torch.split(by_time, self._part_sizes(batch))
        values, total = [], targets.new_zeros(())
        for part in parts:
            moments = batch.now[part]
            estimates = self.critic(*(field[moments] for field in inputs))
            loss = ((estimates * taken[moments]).sum(2) - targets[part]).square().mean()
            self.descents[1].descend(loss, step)
            values.append(estimates.detach())
            total += loss.detach() * len(part)
        self.target_clock += len(parts)
        if self.target_clock >= self.settings.target_every:
            self.target_clock = 0
            self.target_critic.load_state_dict(self.critic.state_dict())
        return total / len(by_time), torch.cat(values)[by_time.argsort()]

    def _part_sizes(self, batch: Batch) -> list[int]:
        """One part for each time, latest first, or `critic_steps` equal parts."""
        if self.settings.critic_steps is None:
            return (batch.rows_at_time[1:] // batch.actions.shape[1]).tolist()[::-1]
        count = min(self.settings.critic_steps, len(batch.now))
        return [end - start for start, end in itertools.pairwise(len(batch.now) * n // count for n in range(count + 1))]

    def update(self, batch: Batch, step: int) -> Figures:
        every_action = torch.arange(batch.avail.shape[1], device=batch.avail.device)
        taken = (batch.actions.unsqueeze(2) == every_action).float()
        critic_loss, values = self._fit_critic(batch, taken, step)
        logits = self.agent(batch.inputs, batch.rows_at_time)
        chances = batch.by_moment(action_chances(logits, batch.avail, self.settings.epsilon(step)))[batch.now]
        advantage = counterfactual_advantage(values, chances.detach(), taken[batch.now])
        actor_loss = -(advantage * (chances * taken[batch.now]).sum(2).clamp(min=LEAST_CHANCE).log()).mean()
        # Of the bare softmax: once that saturates, exploring by epsilon no longer moves it.
        softmax = batch.by_moment(action_chances(logits, batch.avail, 0))[batch.now]
        entropy = -(softmax * softmax.clamp(min=LEAST_CHANCE).log()).sum(2).mean()
        bonus = self.settings.entropy_bonus * max(1 - step / self.settings.steps, 0)
        grad_norm = self.descents[0].descend(actor_loss - bonus * entropy, step)
        return {
            "loss": critic_loss,
            "actor_loss": actor_loss.detach(),
            "entropy": entropy.detach(),
            "grad_norm": grad_norm,
        }
