"""Double Q-learning. Methods differ in how they combine the agents' values, and in what they add to the reward."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from emix_cli.base.errors import UsageError
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.methods.method import Method, copy_weights, frozen_copy
from emix_cli.methods.settings import Count, EpsilonSettings, ReplaySettings
from emix_cli.methods.targets import lambda_returns
from emix_cli.methods.turn import Turn
from emix_cli.networks.choices import Choices, best_available
from emix_cli.play.choosing import Way


class QLearning(Method):
    class Settings(ReplaySettings, EpsilonSettings):
        target_every: Count = Field(description="The target networks are refreshed once in this many updates")

    settings: Settings
    on_policy: ClassVar[bool] = False

    def __init__(self, shapes: Shapes, settings: Settings) -> None:
        super().__init__(shapes, settings)
        self.target_agent = frozen_copy(self.agent)
        self.mixer = self.make_mixer()
        self.target_mixers = nn.ModuleList([frozen_copy(self.mixer)])
        self.target_clock = 0

    def make_mixer(self) -> nn.Module:
        """A network from `Choices` to the team's value, [step]."""
        raise UsageError(f"{type(self).__name__} needs a make_mixer of its own")

    def explore(self, turn: Turn) -> Tensor:
        return turn.epsilon_greedy(self.settings.epsilon(self.step))

    def compiled_way(self) -> Way | None:
        return Way(self.settings.epsilon(self.step)) if self.acts_as(QLearning) else None

    def schedules(self) -> dict[str, float]:
        return {"epsilon": self.settings.epsilon(self.step)}

    def choices(self, batch: Batch) -> tuple[Choices, Choices]:
        """The actions taken, valued by the online agent; and its best next actions, valued by the target agent."""
        online = self.agent.unroll(batch)
        with torch.no_grad():
            best = best_available(online.per_row, batch.rows.avail)
            target = self.target_agent.unroll(batch)
        return Choices(batch, online, batch.rows.actions, is_next=False), Choices(batch, target, best, is_next=True)

    def returns(self, batch: Batch, reward: Tensor, next_value: Tensor) -> Tensor:
        """Lambda-returns under the run's settings, with no gradient."""
        discount, td_lambda = self.settings.discount, self.settings.td_lambda
        return lambda_returns(reward.detach(), next_value.detach(), batch.terminal, batch.last, discount, td_lambda)

    def team_values(self, taken: Choices, greedy: Choices) -> tuple[Tensor, Tensor]:
        """The mixer's value of `taken`, and the least of the target mixers' values of `greedy`. Both are [step]."""
        with torch.no_grad():
            next_value = torch.stack([mixer(greedy) for mixer in self.target_mixers]).amin(0)
        steps = len(taken.values)
        return _per_step(self.mixer(taken), steps, "a mixer's result"), next_value.view(steps)

    def expected_return(self, batch: Batch) -> Tensor | None:
        return _per_step(self.mixer(self.choices(batch)[0]), len(batch), "a mixer's result")

    def td_loss(self, batch: Batch, reward: Tensor) -> Tensor:
        """The mean squared error of the team's value, for `reward` [step]."""
        value, next_value = self.team_values(*self.choices(batch))
        target = self.returns(batch, _per_step(reward, len(batch), "the reward"), next_value)
        return batch.mean((target - value).square())

    def loss(self, batch: Batch) -> Tensor:
        return self.td_loss(batch, batch.reward)

    def refresh_targets(self, share: float = 1) -> None:
        """Target mixers take turns, or they would all be equal."""
        super().refresh_targets(share)
        turn = self.target_clock // self.settings.target_every % len(self.target_mixers)
        copy_weights(self.mixer, self.target_mixers[turn], share)

    def reset_targets(self) -> None:
        super().reset_targets()
        for target in self.target_mixers:
            copy_weights(self.mixer, target)

    def update(self, batch: Batch) -> None:
        super().update(batch)
        self.target_clock += 1
        if self.target_clock % self.settings.target_every == 0:
            self.refresh_targets()


def _per_step(values: Tensor, steps: int, what: str) -> Tensor:
    """Any other shape would broadcast into a wrong loss, without an error."""
    if values.shape not in ((steps,), (steps, 1)):
        raise UsageError(f"{what} must have one number for each step, [{steps}], not {list(values.shape)}")
    return values.view(steps)
