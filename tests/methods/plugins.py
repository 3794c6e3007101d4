"""Methods as a researcher might write them, sound and unsound."""

import random
import time
from typing import Annotated

import torch
from torch import nn

import emix_cli
from emix_cli import Formerly, Qmix, Vdn


class Busy(Qmix):
    """A bit of everything that must be saved."""

    title = "[red]Busy $"
    defaults = {"all": {"grad_clip": 5}, "paper": {"noise": 0.5}}

    class Settings(Qmix.Settings):
        noise: float = 0.25
        sizes: tuple[int, ...] = (4, 2)
        flag: bool | None = None
        learning_rate: float = 1e-3

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.temperature = nn.Parameter(torch.ones(()))
        self.model = nn.Sequential(nn.Linear(shapes.state_size, 4), nn.BatchNorm1d(4), nn.Dropout(0.5))
        self.target_model = emix_cli.frozen_copy(self.model)
        self.fixed = nn.Linear(shapes.state_size, 4).requires_grad_(False)
        self.model_optimiser = torch.optim.SGD(self.model.parameters(), 0.01, momentum=0.9)
        self.losses, self.scale = 0, torch.ones(()) * self.fixed.weight.norm().item()

    def explore(self, turn):
        noisy = turn.outputs + self.settings.noise * torch.randn_like(turn.outputs)
        return noisy.masked_fill(~turn.avail, -torch.inf).argmax(1)

    def record(self, turn, actions):
        return {"was_greedy": actions == turn.epsilon_greedy(0)}

    def loss(self, batch):
        self.losses, self.scale = self.losses + 1, 0.99 * self.scale
        self.model_optimiser.zero_grad()
        (self.model(batch.state) - self.fixed(batch.state)).square().mean().backward()
        self.model_optimiser.step()
        self.log(greedy_share=batch.recorded["was_greedy"], rate=self.losses)
        return super().loss(batch) * self.scale + (self.temperature - 2).square()


class Later(Vdn):
    class Settings(Vdn.Settings):
        bonus: Annotated[float, Formerly(0)] = 0.5


class Idle(Vdn):
    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.unused = nn.Linear(2, 2)


class Stale(Qmix):
    def refresh_targets(self, share=1):
        pass


class Unseeded(Vdn):
    def loss(self, batch):
        return self.td_loss(batch, batch.reward + random.random())


class Timed(Vdn):
    def loss(self, batch):
        return self.td_loss(batch, batch.reward + time.perf_counter() % 1)


class Forgetful(Vdn):
    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        self.seen = []

    def loss(self, batch):
        self.seen.append(len(batch))
        return self.td_loss(batch, batch.reward + 1 / len(self.seen))


class Counting(Vdn):
    turns = 0

    def explore(self, turn):
        self.turns += 1
        return turn.epsilon_greedy(self.turns % 2)


class Diverging(Vdn):
    def loss(self, batch):
        return super().loss(batch) * torch.nan


class Widened(Vdn):
    """It changes the agent without `make_agent`."""

    def __init__(self, shapes, settings):
        super().__init__(shapes, settings)
        for agent in self.agent, self.target_agent:
            agent.fc1 = nn.Sequential(agent.fc1, nn.LayerNorm(settings.hidden_size))


class Reckless(Vdn):
    def explore(self, turn):
        return torch.zeros(len(turn.outputs), dtype=torch.long)


class PerAgentReward(Vdn):
    def loss(self, batch):
        return self.td_loss(batch, batch.alive.float())


class Unmixed(Vdn):
    def make_mixer(self):
        return type("Values", (nn.Module,), {"forward": lambda _, choices: choices.values})()


class LogsAWinRate(Vdn):
    def loss(self, batch):
        self.log(win_rate=1)
        return super().loss(batch)


class Clashing(Vdn):
    class Settings(Vdn.Settings):
        seed: int = 1


class Orphaned(Qmix):
    class Settings(Vdn.Settings):
        pass


class FlatDefaults(Vdn):
    defaults = {"discount": 0.9}


class Demanding(Vdn):
    class Settings(Vdn.Settings):
        bonus: float
