"""Agent networks: from what one agent sees to one output for each of its actions."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from emix_cli.envs.shapes import Shapes
from emix_cli.errors import UsageError
from emix_cli.experience.batch import Batch, PerAgent
from emix_cli.experience.resident import to_device
from emix_cli.networks.fused.recurrence import fused_recurrence, fused_step
from emix_cli.networks.memory import EpisodeMemory, Memory, MomentMemory, state_size
from emix_cli.networks.operations import is_stock, recurrent_weights, takes_whole


class Agent(nn.Module):
    """A subclass writes one `forward`, which serves both acting and learning."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.shapes = shapes
        self.sees_previous_action = self.sees_id = True

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        """[row, feature] to [row, action]. A row is one agent's observation, previous action and id at one moment.

        Run a recurrent layer as `memory(self.rnn, x)`.
        """
        raise NotImplementedError

    def id_weights(self) -> list[Tensor]:
        """Detached views of the weights that read the agent's id, where a network knows them."""
        return []

    @property
    def memory_size(self) -> int:
        return sum(state_size(module) for module in self.modules() if isinstance(module, nn.RNNBase))

    def kernel_weights(self) -> list[Tensor] | None:
        """Each layer's weight and bias, if the fused twin of the stock agent computes what `forward` does."""
        return None

    def _seen(self, inputs: Tensor) -> Tensor:
        if not self.sees_previous_action:
            inputs = inputs.clone()
            inputs[:, self.shapes.previous_action_columns] = 0
        if not self.sees_id:
            inputs = inputs.clone()
            inputs[:, -self.shapes.n_agents :] = 0
        return inputs

    def _outputs(self, inputs: Tensor, memory: Memory) -> Tensor:
        outputs: Tensor = self(self._seen(inputs), memory)
        if outputs.shape != (wanted := (len(inputs), self.shapes.n_actions)):
            raise UsageError(
                f"{type(self).__name__} must give [row, action], {list(wanted)}, not {list(outputs.shape)}"
            )
        return outputs

    def step(self, inputs: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """One moment: the outputs [row, action], and the next hidden state [row, `memory_size`]."""
        if not torch.is_grad_enabled() and (weights := self.kernel_weights()) and takes_whole(weights, inputs, hidden):
            return fused_step(weights, self._seen(inputs), hidden)
        memory = MomentMemory(hidden)
        return self._outputs(inputs, memory), memory.after()

    def _over_sequences(self, inputs: Tensor, rows_at_time: NDArray[np.int64]) -> Tensor:
        if (weights := self.kernel_weights()) and takes_whole(weights, inputs):
            return fused_recurrence(weights, self._seen(inputs), rows_at_time)
        return self._outputs(inputs, EpisodeMemory(rows_at_time))

    def unroll(self, batch: Batch) -> PerAgent:
        """Whole episodes. The result's `now` and `next` are [step, agent, action]."""
        return PerAgent(batch, self._over_sequences(batch.rows.inputs, batch.rows.at_time))


class RecurrentAgent(Agent):
    """Linear, ReLU, GRU, linear, as in PyMARL."""

    def __init__(self, shapes: Shapes, hidden_size: int) -> None:
        super().__init__(shapes)
        self.fc1 = nn.Linear(shapes.input_size, hidden_size)
        self.rnn = nn.GRU(hidden_size, hidden_size)
        self.fc2 = nn.Linear(hidden_size, shapes.n_actions)

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        outputs: Tensor = self.fc2(memory(self.rnn, self.fc1(inputs).relu_()))
        return outputs

    def id_weights(self) -> list[Tensor]:
        return [self.fc1.weight.detach()[:, -self.shapes.n_agents :]]

    def kernel_weights(self) -> list[Tensor] | None:
        if not (is_stock(self, RecurrentAgent) and _is_the_twins(RecurrentAgent.forward)):
            return None
        weights = recurrent_weights(self.fc1, self.rnn, self.fc2)
        sizes = weights and (weights[0].shape[1], len(weights[-1]))
        return weights if sizes == (self.shapes.input_size, self.shapes.n_actions) else None


@cache
def _is_the_twins(forward: Callable[[RecurrentAgent, Tensor, Memory], Tensor]) -> bool:
    """Tried on a small agent, so that an edit to `RecurrentAgent.forward` is never passed over."""

    def memory(_: nn.RNNBase, x: Tensor) -> Tensor:
        return x.cos()

    with torch.random.fork_rng(devices=[]), torch.device("cpu"), torch.no_grad():
        agent = RecurrentAgent(Shapes(n_agents=2, n_actions=3, obs_size=4, state_size=1, episode_limit=1), 16)
        inputs = 10 * torch.randn(8, agent.shapes.input_size)
        return torch.equal(forward(agent, inputs, memory), agent.fc2(agent.fc1(inputs).relu().cos()))


class FeedForwardAgent(Agent):
    """Three linear layers with ReLUs between them, as EPyMARL's without `use_rnn`."""

    def __init__(self, shapes: Shapes, hidden_size: int) -> None:
        super().__init__(shapes)
        self.fc1 = nn.Linear(shapes.input_size, hidden_size)
        self.middle = nn.Linear(hidden_size, hidden_size)
        self.fc2 = nn.Linear(hidden_size, shapes.n_actions)

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        outputs: Tensor = self.fc2(self.middle(self.fc1(inputs).relu_()).relu_())
        return outputs

    def id_weights(self) -> list[Tensor]:
        return [self.fc1.weight.detach()[:, -self.shapes.n_agents :]]


class SeparateAgents(Agent):
    """A network for each agent."""

    def __init__(self, members: list[Agent]) -> None:
        super().__init__(members[0].shapes)
        self.members = nn.ModuleList(members)
        self._members = members

    @property
    def memory_size(self) -> int:
        return self._members[0].memory_size

    def step(self, inputs: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        outputs, hidden = inputs.new_empty((len(inputs), self.shapes.n_actions)), hidden.clone()
        for member, is_own in zip(self._members, inputs[:, -len(self._members) :].unbind(1), strict=True):
            if len(rows := is_own.nonzero()[:, 0]):
                outputs[rows], hidden[rows] = member.step(inputs[rows], hidden[rows])
        return outputs, hidden

    def unroll(self, batch: Batch) -> PerAgent:
        if batch.rows.is_grid:
            team, grid = len(self._members), torch.unflatten(batch.rows.inputs, 0, (-1, len(self._members)))
            each = [m._over_sequences(grid[:, n], batch.rows.at_time // team) for n, m in enumerate(self._members)]
            return PerAgent(batch, torch.stack(each, 1).flatten(0, 1))
        parts = [batch.rows.of_agent(agent) for agent in range(len(self._members))]
        order = to_device(torch.from_numpy(np.concatenate([rows for rows, _ in parts])), batch.device)
        inputs = torch.split(batch.rows.inputs.index_select(0, order), [len(rows) for rows, _ in parts])
        outputs = torch.cat(
            [
                member._over_sequences(own, at_time)
                for member, own, (_, at_time) in zip(self._members, inputs, parts, strict=True)
            ]
        )
        return PerAgent(batch, torch.empty_like(outputs).index_copy(0, order, outputs))


def make_team(
    make_agent: Callable[[], Agent], share_parameters: bool, previous_action: bool, agent_id: bool = True
) -> Agent:
    """The one network that plays every agent."""
    first = make_agent()
    if not isinstance(first, Agent):
        raise UsageError(f"make_agent must give a subclass of emix_cli.Agent, not {type(first).__name__}")
    members = [first, *(make_agent() for _ in range(0 if share_parameters else first.shapes.n_agents - 1))]
    for member in members:
        member.sees_previous_action, member.sees_id = previous_action, agent_id
    return first if share_parameters else SeparateAgents(members)
