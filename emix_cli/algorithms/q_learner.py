"""Double Q-learning with a shared agent network. Methods differ in how they combine the agents' values."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from emix_cli.algorithms.descent import Descent
from emix_cli.algorithms.learner import Figures, Learner, frozen_copy
from emix_cli.algorithms.settings import QSettings
from emix_cli.algorithms.targets import greedy_actions, lambda_returns, value_of
from emix_cli.envs.base import Shapes
from emix_cli.experience.batch import Batch


class AgentValues(NamedTuple):
    """Both are [moment, agent]."""

    taken: Tensor  # the online network's, of the actions taken
    greedy: Tensor  # the target network's, of the actions that the online network prefers


class QLearner(Learner):
    def __init__(self, shapes: Shapes, settings: QSettings) -> None:
        super().__init__(shapes, settings)
        self.settings = settings
        self.target_agent = frozen_copy(self.agent)
        self.mixer = self.make_mixer(shapes)
        self.target_mixers = nn.ModuleList([frozen_copy(self.mixer)])

    def make_mixer(self, shapes: Shapes) -> nn.Module:
        raise NotImplementedError

    def make_descents(self) -> list[Descent]:
        trained = [child for child in self.children() if any(p.requires_grad for p in child.parameters())]
        return [Descent(trained, self.settings, self.settings.learning_rate)]

    def agent_values(self, batch: Batch) -> AgentValues:
        values = self.agent(batch.inputs, batch.rows_at_time)
        with torch.no_grad():
            greedy = value_of(self.target_agent(batch.inputs, batch.rows_at_time), greedy_actions(values, batch.avail))
        return AgentValues(batch.by_moment(value_of(values, batch.row_actions)), batch.by_moment(greedy))

    def td_errors(self, batch: Batch, values: AgentValues, reward: Tensor) -> Tensor:
        """Target less estimate, [step, column], for `reward` [step, column]."""
        with torch.no_grad():
            ahead = torch.stack([mixer(values.greedy, batch.state) for mixer in self.target_mixers]).amin(0)
            target = lambda_returns(
                batch, reward, ahead[batch.now + 1], self.settings.discount, self.settings.td_lambda
            )
        estimate: Tensor = self.mixer(values.taken, batch.state)
        return target - estimate.index_select(0, batch.now)

    def loss(self, batch: Batch) -> Figures:
        """The loss under "loss", and anything else to log."""
        return {"loss": self.td_errors(batch, self.agent_values(batch), batch.reward.unsqueeze(1)).square().mean()}

    def refresh_targets(self, count: int) -> None:
        """Target mixers take turns, or they would all be equal."""
        self.target_agent.load_state_dict(self.agent.state_dict())
        self.target_mixers[count % len(self.target_mixers)].load_state_dict(self.mixer.state_dict())

    def update(self, batch: Batch, step: int) -> Figures:
        figures = self.loss(batch)
        figures["grad_norm"] = self.descents[0].descend(figures["loss"], step)
        self.target_clock += 1
        if self.target_clock % self.settings.target_every == 0:
            self.refresh_targets(self.target_clock // self.settings.target_every)
        return {name: figure.detach() for name, figure in figures.items()}
