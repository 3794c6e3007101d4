"""Methods of a user's that keep to torch's rules about devices."""

import torch
from torch import nn

from emix_cli import Vdn


class Ucb(Vdn):
    capturable = True

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.register_buffer("counts", torch.ones(shapes.n_actions))

    def explore(self, turn):
        return (turn.outputs + self.counts.rsqrt()).masked_fill(~turn.avail, -torch.inf).argmax(1)

    def loss(self, batch):
        taken = batch.actions[..., None] == torch.arange(self.shapes.n_actions, device=batch.device)
        self.counts += (taken & batch.alive[..., None]).sum((0, 1))
        return super().loss(batch)


class RecordsValue(Vdn):
    capturable = True

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.value = nn.Linear(shapes.obs_size, 1)

    def record(self, turn, actions):
        return {"value": self.value(turn.obs).squeeze(1)}

    def loss(self, batch):
        return super().loss(batch) + batch.mean((self.value(batch.obs).squeeze(2) - batch.reward[:, None]).square())


class PlainTensors(Vdn):
    capturable = True

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.rates = torch.linspace(0.05, 0.5, shapes.n_agents)
        self.mixer.prices = {"death": torch.linspace(0.05, 0.5, shapes.n_agents)}

    def explore(self, turn):
        return turn.epsilon_greedy(self.rates[turn.agent])

    def loss(self, batch):
        self.log(discount=self.settings.discount)
        deaths = batch.alive & ~batch.next_alive
        return self.td_loss(batch, batch.reward - (deaths * self.mixer.prices["death"]).sum(1))


class Undeclared(Vdn):
    def loss(self, batch):
        return self.td_loss(batch, batch.reward / (1 + batch.reward.max().item() + self.step))


class Weighs(Vdn):
    capturable = True

    def pick_episodes(self, stored, random):
        return super().pick_episodes(stored, random)[0], random.uniform(size=self.settings.batch_episodes)
