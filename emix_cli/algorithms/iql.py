"""Independent Q-learning (Tan, 1993): each agent learns the team's return by itself."""

import torch
from torch import nn

from emix_cli.algorithms.learner import Figures
from emix_cli.algorithms.q_learner import QLearner
from emix_cli.envs.base import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.networks.mixers import NoMixer


class Iql(QLearner):
    def make_mixer(self, shapes: Shapes) -> nn.Module:
        return NoMixer()

    def loss(self, batch: Batch) -> Figures:
        values = self.agent_values(batch)
        has_row = batch.by_moment(batch.inputs.new_ones(len(batch.inputs)))
        # The team's return goes on when an agent dies. If its rows are skipped, the living estimate it.
        living_mean = values.greedy.sum(1, keepdim=True) / has_row.sum(1, keepdim=True).clamp(min=1)
        values = values._replace(greedy=torch.where(has_row > 0, values.greedy, living_mean))
        errors, counted = self.td_errors(batch, values, batch.reward.unsqueeze(1)), has_row[batch.now]
        return {"loss": (errors.square() * counted).sum() / counted.sum()}
