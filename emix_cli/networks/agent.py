"""Agent networks: from what the agents see to one output for each of their actions."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from emix_cli.base.errors import UsageError
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.batch import Batch, PerAgent
from emix_cli.experience.devices import to_device
from emix_cli.experience.window_batch import WindowBatch
from emix_cli.networks.memory import (
    EpisodeMemory,
    EpisodeState,
    Memory,
    MomentMemory,
    NeedsSteps,
    WindowMemory,
    state_size,
)
from emix_cli.networks.operations import kernels_run


def _at(episode: EpisodeState, rows: Tensor | slice) -> EpisodeState:
    return {name: values[rows] for name, values in episode.items()}


class Agent(nn.Module):
    """Write one `forward`, which serves both acting and learning. Each agent runs it alone, on what it sees."""

    # Set this if no weight's size depends on how many allies and enemies there are.
    fits_any_army: ClassVar[bool] = False
    # Set this too if none depends on the kinds of unit, or on which features a battle shows.
    reads_any_battle: ClassVar[bool] = False

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.shapes = shapes
        self.sees_previous_action = self.sees_id = True

    def forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        """Map [row, feature] to [row, action]. A row is one agent at one moment, and must not depend on other rows.

        `Inputs(inputs, self.shapes)` names the features. Run a recurrent layer as `memory(self.rnn, x)`.
        """
        raise NotImplementedError

    def start_episode(self, obs: Tensor) -> dict[str, Tensor]:
        """Give an episode a state of its own, such as a latent, from its first observations [agent, feature].

        Random draws in here follow the episode's seed. The result comes back in `memory.episode`.
        """
        return {}

    def id_weights(self) -> list[Tensor]:
        """Detached views of the weights that read the agent's id, where a network knows them."""
        return []

    def normalise_layers(self) -> None:
        """Called once it is made, where the setting `normalised_agent` is true."""
        raise UsageError(f"{type(self).__name__} has no normalise_layers, so it needs --set normalised_agent=false")

    def unroll(self, batch: Batch) -> PerAgent:
        """Run whole episodes. The result's `now` and `next` are [step, agent, action]."""
        if isinstance(batch, WindowBatch):
            return PerAgent(batch, self._over_windows(batch.rows.inputs, batch))
        return PerAgent(batch, self._over_sequences(batch.rows.inputs, batch.rows.at_time, batch.rows_episode_state))

    def network_of(self, seat: int) -> "Agent":
        """The network that plays this agent. Where they all share one, it is this."""
        return self

    def unroll_seat(self, batch: Batch, seat: int) -> Tensor:
        """One agent's outputs [step, action]. Where each has a network of its own, the others don't run."""
        return self.unroll(batch).now[:, seat]

    def step(self, inputs: Tensor, hidden: Tensor, episode: EpisodeState | None = None) -> tuple[Tensor, Tensor]:
        """Run one moment. Returns the outputs [row, action], and the next hidden state [row, `memory_size`]."""
        memory = MomentMemory(self._recurrent_layers(), hidden, self._grouped(episode or {}), self._axes(len(inputs)))
        return self._outputs(inputs, memory), memory.after()

    def imagine(
        self, obs: Tensor, last_action: Tensor, memory: Tensor, alive: Tensor, episode: EpisodeState | None = None
    ) -> tuple[Tensor, Tensor]:
        """Run one moment of some teams, with gradients. Returns the outputs, and the memory after that moment.

        Every tensor is [team, agent, ...], but for those of `episode`, which are [team, ...]. A `last_action` of -1
        stands for an episode's start.
        """
        (teams, agents), device = last_action.shape, obs.device
        previous = last_action.unsqueeze(2) == torch.arange(self.shapes.n_actions, device=device)
        inputs = torch.cat([obs, previous, torch.eye(agents, device=device).expand(teams, -1, -1)], 2)
        by_row = {name: values.repeat_interleave(agents, 0) for name, values in (episode or {}).items()}
        outputs, after = self.step((inputs * alive.unsqueeze(2)).flatten(0, 1), memory.flatten(0, 1), by_row)
        return torch.where(alive.unsqueeze(2), outputs.view(teams, agents, -1), 0), after.view(memory.shape)

    def memories(self, batch: Batch) -> Tensor:
        """[step, agent, `memory_size`]: what it remembers once it has seen `batch.obs`, for `imagine` to go on from."""
        steps = batch.first.nonzero()[:, 0]
        last_action, seen, memories = torch.full_like(batch.actions[steps], -1), [], []
        memory = batch.obs.new_zeros((*last_action.shape, self.memory_size))
        while len(steps):
            episode = _at(batch.episode_state, steps)
            _, memory = self.imagine(batch.obs[steps], last_action, memory, batch.alive[steps], episode)
            seen.append(steps)
            memories.append(memory)
            goes_on = ~batch.last[steps]
            last_action, memory, steps = batch.played_actions[steps][goes_on], memory[goes_on], steps[goes_on] + 1
        return torch.cat(memories)[torch.cat(seen).argsort()]

    @property
    def memory_size(self) -> int:
        return sum(map(state_size, self._recurrent_layers()))

    def _recurrent_layers(self) -> list[nn.RNNBase]:
        return [module for module in self.modules() if isinstance(module, nn.RNNBase)]

    def _axes(self, rows: int) -> tuple[int, ...]:
        """How `forward` sees this many rows."""
        return (rows,)

    def _grouped(self, episode: EpisodeState) -> EpisodeState:
        return {name: torch.unflatten(values, 0, self._axes(len(values))) for name, values in episode.items()}

    def _seen(self, inputs: Tensor) -> Tensor:
        columns = self.shapes.columns
        for is_seen, part in (self.sees_previous_action, columns.last_action), (self.sees_id, columns.id):
            if not is_seen:
                inputs = inputs.clone()
                inputs[..., part] = 0
        return inputs

    def _call_forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        outputs: Tensor = self(self._seen(inputs), memory)
        return outputs

    def _outputs(self, inputs: Tensor, memory: Memory) -> Tensor:
        outputs, axes = self._call_forward(inputs, memory), self._axes(len(inputs))
        if outputs.shape != (wanted := (*axes, self.shapes.n_actions)):
            names = "team, agent" if axes[1:] else "row"
            raise UsageError(
                f"{type(self).__name__} must give [{names}, action], {list(wanted)}, not {list(outputs.shape)}"
            )
        return outputs.flatten(0, -2)

    def _over_windows(self, inputs: Tensor, batch: WindowBatch) -> Tensor:
        if not isinstance(self, TeamAgent) and kernels_run(self._recurrent_layers(), inputs):
            rows, at_time, memories = batch.sequences
            packed = self._over_sequences(inputs.index_select(0, rows), at_time, {}, memories)
            return packed.new_zeros((len(inputs), packed.shape[1])).index_copy_(0, rows, packed)
        try:
            return self._outputs(inputs, WindowMemory(self._recurrent_layers(), batch.memories, batch.goes_on))
        except NeedsSteps:
            hidden, outputs = batch.memories, []
        for now, goes_on in zip(inputs.chunk(len(batch.goes_on)), batch.goes_on.unbind(), strict=True):
            latest, hidden = self.step(now, hidden * goes_on)
            outputs.append(latest)
        return torch.cat(outputs)

    def _over_sequences(
        self, inputs: Tensor, rows_at_time: NDArray[np.int64], episode: EpisodeState, initial: Tensor | None = None
    ) -> Tensor:
        """The sequences start from zeros. Where `kernels_run` its layers, they may start from `initial` memories."""
        try:
            return self._outputs(inputs, EpisodeMemory(rows_at_time, self._grouped(episode), initial))
        except NeedsSteps:
            hidden = inputs.new_zeros((int(rows_at_time[0]), self.memory_size)) if initial is None else initial
            outputs, start = [], 0
        for count in rows_at_time.tolist():
            now, start = slice(start, start + count), start + count
            latest, hidden = self.step(inputs[now], hidden[:count], _at(episode, now))
            outputs.append(latest)
        return torch.cat(outputs)


class TeamAgent(Agent):
    """A network that sees a whole team at once, so that its members can exchange messages.

    Its `step` takes whole teams, one after another, with rows of zeros for the dead.
    """

    def forward(self, inputs: Tensor, alive: Tensor, memory: Memory) -> Tensor:  # type: ignore[override]
        """Map [team, agent, feature] to [team, agent, action]. A team is one episode at one moment.

        `alive` is [team, agent], and is true for at least one agent of each team. The dead have zeros for inputs.
        """
        raise NotImplementedError

    def _axes(self, rows: int) -> tuple[int, ...]:
        return rows // self.shapes.n_agents, self.shapes.n_agents

    def _call_forward(self, inputs: Tensor, memory: Memory) -> Tensor:
        teams = torch.unflatten(inputs, 0, self._axes(len(inputs)))
        alive = teams[..., self.shapes.columns.id].any(2)
        # A softmax over nobody would be NaN. What a team of the dead gives is never used.
        alive = alive | ~alive.any(1, keepdim=True)
        outputs: Tensor = self(self._seen(teams), alive, memory)
        return outputs

    def unroll(self, batch: Batch) -> PerAgent:
        return self._over_teams(batch, lambda outputs, _: outputs)

    def _over_teams(self, batch: Batch, finish: Callable[[Tensor, Callable[[Tensor], Tensor]], Tensor]) -> PerAgent:
        """`finish` gets the outputs of whole teams, and what seats any column of the batch's rows alike."""
        rows, inputs = batch.rows, batch.rows.inputs * batch.rows_alive.unsqueeze(1)
        if isinstance(batch, WindowBatch):
            return PerAgent(batch, finish(self._over_windows(inputs, batch), lambda column: column))
        if rows.is_grid or rows.has_the_dead:
            outputs = self._over_sequences(inputs, rows.at_time, batch.rows_episode_state)
            return PerAgent(batch, finish(outputs, lambda column: column))
        seats, first_rows, at_time = batch.whole_teams()
        # A dead agent has no row, so it borrows one of its own episode, whose inputs are then blanked.
        borrowed = np.where(seats < 0, first_rows[:, None], seats).ravel()
        taken, is_there, back = (
            to_device(torch.from_numpy(index), batch.device)
            for index in (borrowed, seats.ravel() >= 0, np.argsort(seats.ravel())[np.count_nonzero(seats < 0) :])
        )

        def seated(column: Tensor) -> Tensor:
            return column[taken] * is_there.view(-1, *[1] * (column.dim() - 1))

        outputs = self._over_sequences(seated(inputs), at_time, _at(batch.rows_episode_state, taken))
        return PerAgent(batch, finish(outputs, seated)[back])


class SeparateAgents(Agent):
    """A network for each agent. The first one starts each episode."""

    def __init__(self, members: list[Agent]) -> None:
        super().__init__(members[0].shapes)
        self.members = nn.ModuleList(members)
        self._members = members

    @property
    def memory_size(self) -> int:
        return self._members[0].memory_size

    def start_episode(self, obs: Tensor) -> dict[str, Tensor]:
        return self._members[0].start_episode(obs)

    def network_of(self, seat: int) -> Agent:
        return self._members[seat]

    def unroll_seat(self, batch: Batch, seat: int) -> Tensor:
        rows = batch.rows
        if rows.is_grid or not len((packed := rows.of_agent(seat))[0]):
            return super().unroll_seat(batch, seat)
        own = to_device(torch.from_numpy(packed[0]), batch.device)
        outputs = self._members[seat]._over_sequences(rows.inputs[own], packed[1], _at(batch.rows_episode_state, own))
        return PerAgent(batch, outputs.new_zeros(rows.avail.shape).index_copy(0, own, outputs)).now[:, seat]

    def step(self, inputs: Tensor, hidden: Tensor, episode: EpisodeState | None = None) -> tuple[Tensor, Tensor]:
        outputs, hidden = inputs.new_empty((len(inputs), self.shapes.n_actions)), hidden.clone()
        for member, is_own in zip(self._members, inputs[:, self.shapes.columns.id].unbind(1), strict=True):
            if len(rows := is_own.nonzero()[:, 0]):
                outputs[rows], hidden[rows] = member.step(inputs[rows], hidden[rows], _at(episode or {}, rows))
        return outputs, hidden

    def unroll(self, batch: Batch) -> PerAgent:
        rows, episode, team = batch.rows, batch.rows_episode_state, len(self._members)
        if rows.is_grid:
            each = [
                member._over_sequences(rows.inputs[n::team], rows.at_time // team, _at(episode, slice(n, None, team)))
                for n, member in enumerate(self._members)
            ]
            return PerAgent(batch, torch.stack(each, 1).flatten(0, 1))
        parts = [rows.of_agent(agent) for agent in range(team)]
        order = to_device(torch.from_numpy(np.concatenate([own for own, _ in parts])), batch.device)
        shares = zip(self._members, torch.split(order, [len(own) for own, _ in parts]), parts, strict=True)
        outputs = torch.cat(
            [
                m._over_sequences(rows.inputs[own], at_time, _at(episode, own))
                for m, own, (_, at_time) in shares
                if len(own)
            ]
        )
        return PerAgent(batch, torch.empty_like(outputs).index_copy(0, order, outputs))


def starts_episodes(agent: Agent) -> bool:
    first = agent._members[0] if isinstance(agent, SeparateAgents) else agent
    return getattr(first.start_episode, "__func__", None) is not Agent.start_episode


def make_team(
    make_agent: Callable[[], Agent],
    share_parameters: bool,
    previous_action: bool,
    agent_id: bool = True,
    normalised_agent: bool = False,
) -> Agent:
    """The one network that plays every agent."""
    first = make_agent()
    if not isinstance(first, Agent):
        raise UsageError(f"make_agent must give a subclass of emix_cli.Agent, not {type(first).__name__}")
    if isinstance(first, TeamAgent) and not share_parameters:
        raise UsageError(f"{type(first).__name__} is one network for the whole team, so it needs share_parameters=true")
    members = [first, *(make_agent() for _ in range(0 if share_parameters else first.shapes.n_agents - 1))]
    for member in members:
        member.sees_previous_action, member.sees_id = previous_action, agent_id
        if normalised_agent:
            member.normalise_layers()
    return first if share_parameters else SeparateAgents(members)
