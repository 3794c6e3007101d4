"""Agents that choose in turn."""

from collections.abc import Callable

import torch
from torch import Tensor

from emix_cli.base.errors import UsageError
from emix_cli.experience.batch import Batch, PerAgent
from emix_cli.networks.agent import TeamAgent
from emix_cli.networks.memory import Memory

# Given a seat and its outputs [team, action], it gives the actions [team] that are taken there.
Pick = Callable[[int, Tensor], Tensor]


class SequentialAgent(TeamAgent):
    """Its `forward` gives each agent's code, [team, agent, feature]. The masks and the earlier choices come after that.

    A dead agent's code is made zero, and its action is 0.
    """

    def score(self, codes: Tensor, avail: Tensor, actions: Tensor) -> Tensor:
        """All outputs [team, agent, action] at once, for learning. Each may depend only on earlier seats' actions."""
        raise NotImplementedError

    def choose(self, codes: Tensor, avail: Tensor, pick: Pick) -> None:
        """Call `pick` once for each seat, in acting. Override this to spare scoring the whole team each time."""
        actions = codes.new_zeros(codes.shape[:2], dtype=torch.int64)
        for seat in range(codes.shape[1]):
            actions[:, seat] = pick(seat, self.score(codes, avail, actions)[:, seat])

    def encode(self, batch: Batch) -> PerAgent:
        """The codes of whole episodes. The result's `now` and `next` are [step, agent, feature]."""
        return self._over_teams(batch, lambda codes, _: codes)

    def unroll(self, batch: Batch) -> PerAgent:
        def scored(codes: Tensor, seated: Callable[[Tensor], Tensor]) -> Tensor:
            alive, avail, actions = (
                torch.unflatten(seated(column), 0, self._axes(len(codes)))
                for column in (batch.rows_alive, batch.rows.avail, batch.rows.actions)
            )
            only_the_first = torch.arange(self.shapes.n_actions, device=batch.device) == 0
            avail = torch.where(alive.unsqueeze(2), avail, only_the_first)
            outputs = self.score(codes.view(*alive.shape, -1), avail, actions * alive)
            if outputs.shape != avail.shape:
                raise UsageError(
                    f"{type(self).__name__}.score must give {list(avail.shape)}, not {list(outputs.shape)}"
                )
            return outputs.flatten(0, 1)

        return self._over_teams(batch, scored)

    def _outputs(self, inputs: Tensor, memory: Memory) -> Tensor:
        codes, axes = self._call_forward(inputs, memory), self._axes(len(inputs))
        if codes.shape[:-1] != axes:
            raise UsageError(f"{type(self).__name__} must give [team, agent, feature], not {list(codes.shape)}")
        return codes.flatten(0, 1) * inputs[:, self.shapes.columns.id].any(1, keepdim=True)
