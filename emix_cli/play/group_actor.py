"""Acting for a group of environments at once, on the agent's device and with tensors of fixed shapes."""

from collections.abc import Callable

import torch
from torch import Tensor

from emix_cli.experience.windows import Moments, WindowStore
from emix_cli.networks.agent import Agent, TeamAgent
from emix_cli.networks.choices import best_available, log_policy, of_actions
from emix_cli.play.choosing import Way


class GroupActor:
    """`begin` only queues its work on a GPU, so the cores can step another group until `wait`."""

    def __init__(self, agent: Agent, way: Way, store: WindowStore, group: slice, rows: Tensor, actions: Tensor) -> None:
        """It reads its `group` of the host's `rows`, and answers in the host's `actions`."""
        self.group, self._agent, self._way, self._store = group, agent, way, store
        self._host_rows, self._host_actions = rows[group], actions[group]
        self._rows, self._recorded, self.actions, self.memory = (
            torch.zeros_like(column[0, group]) for column in (store.rows, store.recorded, store.actions, store.memories)
        )
        self._epsilon, self._temperature = (torch.zeros((), device=store.device) for _ in range(2))
        self._done = torch.cuda.Event() if store.device.type == "cuda" else None  # type: ignore[no-untyped-call]
        self._run: Callable[[], None] = self._act

    def capture(self, capture: Callable[[Callable[[], None]], Callable[[], None]]) -> None:
        """Before the first tick, which forgets whatever the capture leaves behind."""
        self._run = capture(self._act)

    def explore(self, way: Way) -> None:
        self._epsilon.fill_(way.epsilon)
        self._temperature.fill_(way.samples)

    @torch.no_grad()
    def _act(self) -> None:
        seen, agent = Moments.of(self._rows, self._store.shapes), self._agent
        inputs, avail = seen.inputs(self.actions), seen.avail.flatten(0, 1)
        if isinstance(agent, TeamAgent):
            inputs = inputs * seen.alive.view(-1, 1)
        was_training = agent.training
        outputs, memory = agent.eval().step(
            inputs, torch.where(seen.starts.view(-1, 1, 1), 0, self.memory).flatten(0, 1)
        )
        agent.train(was_training)
        luck = torch.rand_like(outputs)
        # The largest of logits plus Gumbel noise is a draw from their softmax.
        scores = outputs - self._temperature * luck.log().neg().log() if self._way.samples else outputs
        chosen = best_available(torch.where(torch.rand_like(luck[:, :1]) < self._epsilon, luck, scores), avail)
        if self._way.keeps_log_probability:
            self._recorded.copy_(of_actions(log_policy(outputs, avail), chosen).view_as(self.actions))
        elif self._way.keeps_best_value:
            self._recorded.copy_(torch.where(avail, outputs, -torch.inf).amax(1).view_as(self.actions))
        self.memory.copy_(memory.view_as(self.memory))
        self.actions.copy_(chosen.view_as(self.actions))

    def begin(self, tick: int) -> None:
        """Choose for the host's rows, and keep them as this tick."""
        store, cell, is_queued = self._store, (tick % self._store.ticks, self.group), self._done is not None
        self._rows.copy_(self._host_rows, non_blocking=is_queued)
        if tick % store.length == 0:
            store.memories[tick // store.length % len(store.memories), self.group].copy_(self.memory)
        self._run()
        self._host_actions.copy_(self.actions, non_blocking=is_queued)
        if self._done:
            self._done.record()
        store.rows[cell].copy_(self._rows)
        store.actions[cell].copy_(self.actions)
        if store.record:
            store.recorded[cell].copy_(self._recorded)

    def wait(self) -> None:
        """Until the host has the actions, and may overwrite the rows."""
        if self._done:
            self._done.synchronize()
